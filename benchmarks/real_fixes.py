"""The real fixes by which `recall.py` measures, what it has found, and the pages that show it."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import figures

FOLDER = Path(__file__).resolve().parent / "fixes"
RESULTS = FOLDER / "results.json"
PAGE = figures.ROOT / "docs/appendix/fixes.md"

Outcome = dict[str, str]  # the cases that a fix has turned from violated to passed, with their levels
Results = dict[str, dict[str, Outcome]]  # "first" and "current", each by the fix's key


@dataclass(frozen=True)
class Fix:
    number: int  # of its pull request
    between: Sequence[str]  # the releases before and after it
    bug: str
    configuration: str = ""
    about: Sequence[str] = ()  # the contracts and cases that are about this bug. With none it is missed


@dataclass(frozen=True)
class Framework:
    name: str
    title: str
    repository: str
    package: str
    released: Mapping[str, date]
    fixes: Sequence[Fix]
    beside: Sequence[str] = ()  # further requirements
    is_blind: bool = False  # nobody who wrote a contract had seen its list

    @property
    def adapter(self) -> Path:
        return FOLDER / f"{self.name}_adapter.py"

    def key(self, fix: Fix) -> str:
        return f"{self.name} {fix.number}"

    def day_after(self, fix: Fix) -> date:
        return self.released[fix.between[1]] + timedelta(days=1)


def frameworks() -> Iterator[Framework]:
    for path in sorted(FOLDER.glob("*.toml")):
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        yield Framework(path.stem, fixes=[Fix(**one) for one in fields.pop("fixes")], **fields)


def read_results() -> Results:
    return json.loads(RESULTS.read_text(encoding="utf-8"))


def headlines(results: Results) -> dict[str, str]:
    """The blind figure is that of the first run, whatever has been added since."""

    def figure(outcomes: dict[str, Outcome], *, is_blind: bool) -> str:
        chosen = [one for one in frameworks() if one.is_blind == is_blind]
        found = [outcomes.get(one.key(fix), {}) for one in chosen for fix in one.fixes]
        musts = sum("must" in one.values() for one in found)
        return f"{sum(map(bool, found))} of {len(found)} ({musts} at `must`)"

    return {
        "blind_recall": figure(results["first"], is_blind=True),
        "seen_recall": figure(results["current"], is_blind=False),
    }


def page(results: Results) -> str:
    parts = [
        "# The real fixes\n",
        "`python benchmarks/recall.py` writes this page. See [the method](../trust.md#recall).\n",
    ]
    for framework in frameworks():
        rows = [_row(framework, fix, results["current"].get(framework.key(fix))) for fix in framework.fixes]
        header = ["fix", "released in", "the bug", "configuration", "caught by"]
        parts += [f"## {framework.title}\n", figures.table(header, rows)]
    return "\n".join(parts)


def _row(framework: Framework, fix: Fix, outcome: Outcome | None) -> list[str]:
    link = f"[{fix.number}](https://github.com/{framework.repository}/pull/{fix.number})"
    caught = "<br>".join(f"`{case}` ({level})" for case, level in (outcome or {}).items())
    missed = "Missed" if fix.about else "Missed: no case is about it"
    return [link, fix.between[1], fix.bug, fix.configuration if fix.about else "", caught or missed]


def write_pages(results: Results) -> None:
    PAGE.write_text(page(results), encoding="utf-8")
    for name, text in headlines(results).items():
        figures.publish(name, text)
