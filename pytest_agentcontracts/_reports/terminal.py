"""The summary that ends a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._engine.result import baseline_state, gist
from .._kernel.text import clip, plural, printable
from .causes import by_cause
from .report import Report, full_title


def columns(rows: Sequence[Sequence[str]], *, left: int) -> Iterator[str]:
    """A table whose first ``left`` columns are words, and the rest numbers."""
    table = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width) for index, (cell, width) in cells
        ).rstrip()


def summarise(report: Report) -> Iterator[str]:
    verdicts = report.verdicts
    rows = [[*key, *(str(count[one] or "-") for one in verdicts)] for key, count in report.counts().items()]
    if rows:
        yield from columns([["driver", "suite", "level", *verdicts], *rows], left=3)
    for name, bounds in report.changed_bounds().items():
        yield f"{name} sets {bounds}"
    yield from _explorations(report)
    yield from by_cause(report)
    yield from _tolerated(report)
    if known := sum(baseline_state(result) == "known" for result in report.results):
        yield f"The baseline excuses {plural(known, 'known violation')}. --runxfail explains them."
    yield from report.remarks


def _explorations(report: Report) -> Iterator[str]:
    for result in report.results:
        if "seed" in (explored := result.get("exploration", {})):
            aside = f", {explored['set_aside']:,} not judged" if explored["set_aside"] else ""
            yield (
                f"{full_title(result)}: {result['scenarios']:,} scenarios, "
                f"{explored['distinct']:,} distinct schedules{aside} (--agent-seed {explored['seed']})"
            )


def _tolerated(report: Report) -> Iterator[str]:
    tolerated = [
        result
        for result in report.results
        if result["verdict"] == "violated"
        and baseline_state(result) != "known"
        and not report.is_pressing(result)
    ]
    if tolerated and not report.run.get("baseline_update"):
        yield ""
        yield "Violated at the level should. --agent-level should explains these, and fails on them:"
        for result in tolerated:
            yield f"  {full_title(result)}: {clip(gist(result), 90)}"
