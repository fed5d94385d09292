"""The summary that ends a run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from .._engine.result import Result, baseline_state, gist
from .._kernel.text import clip, plural, printable
from .causes import by_cause
from .report import Report, full_title
from .unjudged import not_judged, not_judged_in_short

_MILD = "violated (should)"
_HEADINGS = ("passed", "violated", _MILD, "inconclusive", "error", "unsupported")


def columns(rows: Sequence[Sequence[str]], *, left: int) -> Iterator[str]:
    """A table whose first ``left`` columns are words, and the rest numbers."""
    table = [[printable(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width) for index, (cell, width) in cells
        ).rstrip()


def in_short(report: Report) -> Iterator[str]:
    """The counts, all that has made the run judge less, and the one step that would judge the most."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for result in report.results:
        is_mild = result["verdict"] == "violated" and result["level"] == "should"
        counts[result["driver"]][_MILD if is_mild else result["verdict"]] += 1
    headings = [one for one in _HEADINGS if any(count[one] for count in counts.values())]
    rows = [[name, *(str(count[one] or "-") for one in headings)] for name, count in sorted(counts.items())]
    if rows:
        yield from columns([["driver", *headings], *rows], left=1)
    if tolerated := _tolerated(report):
        count = plural(len(tolerated), "violation")
        yield f"Tolerated: {count} at the level should (-v lists them; --agent-level should fails on them)."
    yield from _notes(report)
    features = {one["name"]: one["features"] for one in report.drivers}
    yield from map(printable, not_judged_in_short(report.results, features))


def in_full(report: Report) -> Iterator[str]:
    verdicts = report.verdicts
    rows = [[*key, *(str(count[one] or "-") for one in verdicts)] for key, count in report.counts().items()]
    if rows:
        yield from columns([["driver", "suite", "level", *verdicts], *rows], left=3)
    yield from by_cause(report)
    if tolerated := _tolerated(report):
        yield "Violated at the level should. --agent-level should explains these, and fails on them:"
        yield from (f"  {full_title(result)}: {clip(gist(result), 90)}" for result in tolerated)
    yield from _notes(report)
    yield from map(printable, not_judged(report.results))


def _notes(report: Report) -> Iterator[str]:
    for name, bounds in report.changed_bounds().items():
        yield f"{name} sets {bounds}"
    yield from _explorations(report)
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


def _tolerated(report: Report) -> list[Result]:
    """Violations of a ``should`` that neither fail the run nor are in its baseline."""
    violated = [one for one in report.results if one["verdict"] == "violated"]
    unlisted = [one for one in violated if baseline_state(one) != "known" and not report.is_pressing(one)]
    return [] if report.run.get("baseline_update") else unlisted
