"""The results of one run, and the facts about them that every format shows."""

from __future__ import annotations

import platform
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypedDict, get_args

from .._engine.contract import EDITION
from .._engine.result import Result, baseline_state, change_of, suite_of, title
from .._kernel.text import printable, show
from .._kernel.verdicts import Level, Verdict
from .._runtimes.driver import changed_constants, kind_of
from .._runtimes.profile import Profile
from .unjudged import not_judged

if TYPE_CHECKING:
    from .._engine.judge import Judge

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
WORST_FIRST: tuple[Verdict, ...] = ("violated", "error", "inconclusive", "passed", "unsupported")


class DriverInfo(TypedDict):
    id: str
    name: str
    kind: str
    wire: str | None
    features: list[str]
    changed: dict[str, Any]


class RunInfo(TypedDict, total=False):
    version: str
    python: str
    level: Level
    edition: int
    baseline_update: bool
    interrupted: bool
    passed: bool
    failed: bool


def describe_driver(judge: Judge, id: str) -> DriverInfo:
    driver = judge.driver
    return DriverInfo(
        id=id,
        name=judge.name,
        kind=kind_of(driver).__name__,
        wire=Profile(driver).wire,
        features=sorted(judge.features),
        changed={
            name: value if isinstance(value, int | float | None) else show(value)
            for name, value in changed_constants(driver).items()
            if name != "upstreams"  # a URL may hold a password
        },
    )


def describe_run(level: Level, edition: int | None) -> RunInfo:
    return RunInfo(
        version=version("pytest-agentcontracts"),
        python=platform.python_version(),
        level=level,
        edition=edition or EDITION,
    )


def full_title(result: Result) -> str:
    return f"{result['driver']}::{title(result)}"


@dataclass
class Report:
    """``problems`` fail the run and belong to no one result. ``commands`` go by ``full_title``."""

    run: RunInfo
    drivers: list[DriverInfo]
    results: list[Result]
    commands: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    partial: str = ""
    """The run's last line, if it has left cases out to save time."""

    @property
    def judged(self) -> bool:
        return any(result["verdict"] in ("passed", "violated") for result in self.results)

    @property
    def all_remarks(self) -> list[str]:
        """They end with what was not judged."""
        return [*self.remarks, *map(printable, not_judged(self.results)), *filter(None, [self.partial])]

    @property
    def outcome(self) -> str:
        if self.run.get("interrupted"):
            return "stopped early"
        if self.run.get("passed"):
            return "passed"
        return "failed" if self.run.get("failed", True) else "nothing was judged"

    @property
    def totals(self) -> str:
        verdicts = Counter(result["verdict"] for result in self.results)
        known = sum(baseline_state(result) == "known" for result in self.results)
        aside = {"violated": f" ({known} in the baseline)"} if known else {}
        parts = [f"{verdicts[one]} {one}{aside.get(one, '')}" for one in VERDICTS if verdicts[one]]
        return ", ".join(parts) or "no results"

    def counts(self) -> dict[tuple[str, str, str], Counter[str]]:
        """The verdicts for each driver, suite and level, but for those where all are unsupported."""
        counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        for result in self.results:
            counts[result["driver"], suite_of(result), result["level"]][result["verdict"]] += 1
        return {key: count for key, count in sorted(counts.items()) if count.keys() != {"unsupported"}}

    @property
    def verdicts(self) -> list[Verdict]:
        """The columns of ``counts`` that are not empty."""
        counts = self.counts().values()
        return [one for one in VERDICTS if any(count[one] for count in counts)]

    def urgency(self, result: Result) -> tuple[bool, int, bool, str]:
        """A sort key that puts first the results that a reader must act on."""
        known = baseline_state(result) == "known"
        rank = WORST_FIRST.index(result["verdict"])
        return not self.is_pressing(result), rank, known, result["level"]

    def is_pressing(self, result: Result) -> bool:
        """Whether it fails the run."""
        state = baseline_state(result)
        if state and self.run.get("baseline_update"):
            return False
        if result["verdict"] == "violated":
            is_in_level = result["level"] in ("must", self.run.get("level"))
            return bool(change_of(result)) or (state != "known" and is_in_level)
        return state == "stale" or result["verdict"] in ("error", "inconclusive")

    def changed_bounds(self) -> dict[str, str]:
        return {
            driver["name"]: ", ".join(f"{key} = {value}" for key, value in driver["changed"].items())
            for driver in self.drivers
            if driver["changed"]
        }


def unfinished_report() -> Report:
    """What stands in a report's place while the run is going on, and stays there if the run dies."""
    run = describe_run("must", None) | {"interrupted": True, "passed": False, "failed": True}
    return Report(
        run, [], [], problems=["The run has not finished. If it is over, see pytest's output for why."]
    )
