"""Lays out as a grid each suite whose contracts share their cases, as crossed pairs do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from .._engine.result import Result, is_exploration, suite_of


@dataclass(frozen=True)
class Grid:
    """``rows`` has each contract's results, by their case."""

    driver: str
    suite: str
    cases: list[str]
    rows: dict[str, dict[str, Result]]


def grids(results: list[Result]) -> Iterator[Grid]:
    suites: dict[tuple[str, str], dict[str, dict[str, Result]]] = defaultdict(lambda: defaultdict(dict))
    for one in results:
        if not is_exploration(one):
            suites[one["driver"], suite_of(one)][one["id"].partition(".")[2]][one["case"] or ""] = one
    for (driver, suite), rows in sorted(suites.items()):
        cases = max(rows.values(), key=len).keys()
        is_judged = any(one["verdict"] != "unsupported" for row in rows.values() for one in row.values())
        if is_judged and min(len(rows), len(cases)) > 1 and all(row.keys() <= cases for row in rows.values()):
            yield Grid(driver, suite, list(cases), rows)
