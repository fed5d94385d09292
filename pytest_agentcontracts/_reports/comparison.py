"""Stored reports side by side: a column for each driver of each report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .._engine.result import Result, suite_of, title
from .._kernel.text import plural, printable
from .html import render
from .markdown import code, table
from .report import VERDICTS, Report
from .terminal import columns


@dataclass(frozen=True)
class Column:
    name: str
    results: dict[str, Result]

    @property
    def counts(self) -> Counter[str]:
        return Counter(result["verdict"] for result in self.results.values())


@dataclass(frozen=True)
class Row:
    title: str
    level: str
    rule: str
    cells: list[Result | None]

    @property
    def verdicts(self) -> list[str]:
        return [cell["verdict"] if cell else "not run" for cell in self.cells]


@dataclass(frozen=True)
class Grid:
    suite: str
    names: list[str]
    rows: list[Row]


class Comparison:
    def __init__(self, reports: Mapping[str, Report], *, everything: bool) -> None:
        self.columns = [column for label, report in reports.items() for column in _columns(label, report)]
        self.warnings = [f"{label} {flaw}" for label, report in reports.items() for flaw in _flaws(report)]
        self.grids: list[Grid] = []
        self._alike = 0
        for suite in sorted({suite_of(one) for report in reports.values() for one in report.results}):
            judged = [one for one in self.columns if suite in map(suite_of, one.results.values())]
            rows = _rows(suite, judged)
            # A suite that only one column ran has nothing to agree with, so none of it is left out.
            shown = [row for row in rows if everything or len(judged) == 1 or len(set(row.verdicts)) > 1]
            self._alike += len(rows) - len(shown)
            if shown:
                self.grids.append(Grid(suite, [column.name for column in judged], shown))

    @property
    def footnote(self) -> str:
        alike = plural(self._alike, "case")
        return f"Left out: {alike} on which all agree. --all shows every case." if self._alike else ""


def _columns(label: str, report: Report) -> Iterator[Column]:
    drivers = sorted({result["driver"] for result in report.results})
    for driver in drivers:
        results = {title(one): one for one in report.results if one["driver"] == driver}
        yield Column(f"{label}: {driver}", results)


def _flaws(report: Report) -> Iterator[str]:
    if not report.results:
        yield "holds no results."
    elif report.run.get("interrupted"):
        yield "is of a run that stopped early."


def _rows(suite: str, judged: list[Column]) -> list[Row]:
    latest = {
        name: one for column in judged for name, one in column.results.items() if suite_of(one) == suite
    }
    return [
        Row(name, result["level"], result["rule"], [column.results.get(name) for column in judged])
        for name, result in sorted(latest.items())
    ]


def _counts(column: Column) -> list[str]:
    return [str(column.counts[verdict] or "-") for verdict in VERDICTS]


def as_text(comparison: Comparison) -> str:
    summary = [["runtime", *VERDICTS], *([one.name, *_counts(one)] for one in comparison.columns)]
    parts = [*map(printable, comparison.warnings), "\n".join(columns(summary, left=1))]
    for grid in comparison.grids:
        header = ["contract", "level", *grid.names]
        rows = [[row.title, row.level, *row.verdicts] for row in grid.rows]
        parts.append("\n".join(columns([header, *rows], left=len(header))))
    return "\n\n".join(filter(None, [*parts, comparison.footnote])) + "\n"


def as_markdown(comparison: Comparison) -> str:
    summary = table(["runtime", *VERDICTS], ([code(one.name), *_counts(one)] for one in comparison.columns))
    parts = ["## Agent contracts compared", *map(code, comparison.warnings), summary]
    for grid in comparison.grids:
        rows = ([code(row.title), row.level, *map(_stressed, row.verdicts)] for row in grid.rows)
        parts += [f"### {code(grid.suite)}", table(["contract", "level", *map(code, grid.names)], rows)]
    return "\n\n".join(filter(None, [*parts, comparison.footnote])) + "\n"


def _stressed(verdict: str) -> str:
    return f"**{verdict}**" if verdict in ("violated", "inconclusive", "error") else verdict


def as_html(comparison: Comparison) -> str:
    return render("comparison.html", comparison=comparison)
