"""The results of one run. Its JSON form is what users store."""

from __future__ import annotations

import json
import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypedDict

from .._driver import changed_constants, kind_of
from .._result import Result, sort_key
from .._text import show
from .._verdicts import Level

if TYPE_CHECKING:
    from .._judge import Judge

SCHEMA = 1


class DriverInfo(TypedDict):
    name: str
    kind: str
    wire: str | None
    features: list[str]
    changed: dict[str, Any]


def describe_driver(judge: Judge) -> DriverInfo:
    driver = judge.driver
    return DriverInfo(
        name=judge.name,
        kind=kind_of(driver).__name__,
        wire=getattr(driver, "wire", None),
        features=sorted(driver.features),
        changed={
            name: value if isinstance(value, int | float | None) else show(value)
            for name, value in changed_constants(driver).items()
        },
    )


@dataclass
class Report:
    level: Level = "must"
    interrupted: bool = False
    drivers: dict[str, DriverInfo] = field(default_factory=dict)
    _results: list[Result] = field(default_factory=list)

    _shards: dict[tuple[str, str], list[Result]] = field(default_factory=dict)

    def add(self, result: Result, driver: DriverInfo) -> None:
        self.drivers[driver["name"]] = driver
        if result["id"].endswith(".explore"):
            self._shards.setdefault((result["driver"], result["id"]), []).append(result)
        else:
            self._results.append(result)

    @property
    def results(self) -> list[Result]:
        return sorted([*self._results, *map(_merged, self._shards.values())], key=sort_key)

    @property
    def judged(self) -> bool:
        return any(result["verdict"] in ("passed", "violated") for result in self.results)

    def to_json(self) -> str:
        document = {
            "schema": SCHEMA,
            "run": {
                "version": version("pytest-agentcontracts"),
                "python": platform.python_version(),
                "level": self.level,
                "interrupted": self.interrupted,
            },
            "drivers": [self.drivers[name] for name in sorted(self.drivers)],
            "results": self.results,
        }
        return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


_WORST_FIRST = ("violated", "error", "inconclusive", "passed", "unsupported")


def _merged(shards: list[Result]) -> Result:
    """One result for an exploration: its worst shard's, with the totals, whatever order they ended in."""

    def badness(result: Result) -> tuple[int, int, str, str]:
        explored = result.get("exploration", {})
        rank = _WORST_FIRST.index(result["verdict"])
        return rank, explored.get("faults", 0), explored.get("token", ""), result["message"]

    worst = min(shards, key=badness).copy()
    worst["scenarios"] = sum(shard["scenarios"] for shard in shards)
    parts = [shard["exploration"] for shard in shards if "exploration" in shard]
    if "exploration" in worst:
        explored = worst["exploration"] = worst["exploration"].copy()
        explored["set_aside"] = sum(part["set_aside"] for part in parts)
        if explored.pop("schedules", None) is not None:
            explored["distinct"] = len({one for part in parts for one in part["schedules"]})
    return worst
