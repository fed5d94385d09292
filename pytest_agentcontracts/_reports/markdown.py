"""The report for a pull request or a job summary.

A runtime's text goes only into code spans and fences. Escaping would not do: GitHub links an address, and
notifies an @name, even where it is escaped.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from .._engine.result import Result, baseline_state, gist, incident_note
from .._kernel.text import clip, plural, printable
from .causes import by_cause
from .report import Report, full_title

NOTES_BUDGET, LIST_BUDGET = 35_000, 9_000
"""In characters. With these, a report stays within the 65,536 of a GitHub comment."""


def code(text: str) -> str:
    text = printable(text).replace("\n", "\\n")
    ticks = _ticks(text, at_least=1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def fenced(text: str) -> str:
    ticks = _ticks(text, at_least=3)
    return f"{ticks}text\n{printable(text)}\n{ticks}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in lines)


def _ticks(text: str, *, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def report_markdown(report: Report) -> str:
    ranked = sorted(report.results, key=report.urgency)
    pressing = [result for result in ranked if report.is_pressing(result)]
    tolerated = [one for one in ranked if one["verdict"] == "violated" and not report.is_pressing(one)]
    parts = [
        f"## Agent contracts: {report.outcome}",
        f"{report.totals}.",
        *([fenced("\n".join(report.problems))] if report.problems else []),
        *_summary(report),
        *_pressing(report, pressing),
        *(["### Violations that do not fail the run", _listed(tolerated)] if tolerated else []),
        *([fenced("\n".join(report.all_remarks))] if report.all_remarks else []),
    ]
    return "\n\n".join(parts) + "\n"


def _summary(report: Report) -> Iterator[str]:
    verdicts = report.verdicts
    rows = [
        [code(driver), suite, level, *(str(count[verdict] or "") for verdict in verdicts)]
        for (driver, suite, level), count in report.counts().items()
    ]
    if rows:
        yield table(["driver", "suite", "level", *verdicts], rows)
    for name, bounds in report.changed_bounds().items():
        yield f"{code(name)} sets {code(bounds)}."


def _pressing(report: Report, results: list[Result]) -> Iterator[str]:
    if results:
        yield "### To act on"
        if grouped := "\n".join(_within(LIST_BUDGET // 2, list(by_cause(report)), "line")):
            yield fenced(grouped)
        yield _listed(results)
    explained = {(result["driver"], result["id"]): result for result in reversed(results)}  # one case of each
    notes = [_note(report, one) for one in reversed(explained.values()) if baseline_state(one) != "stale"]
    yield from _within(NOTES_BUDGET, notes, "note")


def _note(report: Report, result: Result) -> str:
    note = fenced(incident_note(result, report.commands.get(full_title(result))))
    return f"<details><summary>\n\n{code(full_title(result))}\n\n</summary>\n\n{note}\n\n</details>"


def _listed(results: list[Result]) -> str:
    return "\n".join(_within(LIST_BUDGET, [f"- {_entry(result)}" for result in results], "result"))


def _entry(result: Result) -> str:
    state = baseline_state(result)
    if state == "stale":
        return f"{code(full_title(result))} is in the baseline, but is now **{result['verdict']}**"
    reason = result["baseline"]["reason"] if state == "known" else ""
    labels = ", ".join(filter(None, [result["level"], state]))
    detail = code(clip(reason or gist(result), 140))
    return f"{code(full_title(result))} **{result['verdict']}** ({labels}): {detail}"


def _within(budget: int, parts: list[str], noun: str) -> Iterator[str]:
    for index, part in enumerate(parts):
        budget -= len(part)
        if budget < 0:
            yield f"\nThe HTML and JSON reports hold {plural(len(parts) - index, f'more {noun}')}."
            return
        yield part
