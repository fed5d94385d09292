"""The summary that ends a run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import get_args

from .._result import Result, title
from .._text import clip
from .._verdicts import Verdict
from .report import Report

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def tally(results: list[Result]) -> dict[tuple[str, str, str], Counter[str]]:
    """The verdicts for each driver, suite and level."""
    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for result in results:
        counts[result["driver"], result["id"].partition(".")[0], result["level"]][result["verdict"]] += 1
    return dict(sorted(counts.items()))


def summarise(report: Report) -> Iterator[str]:
    results = report.results
    counts = tally(results)
    rows = [
        [*key, *(str(verdicts[verdict] or "-") for verdict in VERDICTS)] for key, verdicts in counts.items()
    ]
    table = [["driver", "suite", "level", *VERDICTS], *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(
            cell.ljust(width) if index < 3 else cell.rjust(width) for index, (cell, width) in cells
        )
    for name, driver in sorted(report.drivers.items()):
        if driver["changed"]:
            yield f"{name} sets {', '.join(f'{key} = {value}' for key, value in driver['changed'].items())}"
    for result in results:
        if "seed" in (explored := result.get("exploration", {})):
            aside = f", {explored['set_aside']:,} not judged" if explored["set_aside"] else ""
            yield (
                f"{result['driver']}::{result['id']}: {result['scenarios']:,} scenarios, "
                f"{explored['distinct']:,} distinct schedules{aside} (--agent-seed {explored['seed']})"
            )
    tolerated = [one for one in results if (one["verdict"], one["level"]) == ("violated", "should")]
    if tolerated and report.level == "must":
        yield ""
        yield "Violated at the level should. --agent-level should explains these, and fails on them:"
        for result in tolerated:
            observed = result["message"].partition("Observed: ")[2]
            yield f"  {result['driver']}::{title(result)}: {clip(observed, 90)}"
