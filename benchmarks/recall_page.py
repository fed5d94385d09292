"""Writes docs/recall.md from the results of the recall study."""

from __future__ import annotations

from typing import Any

from recall_reports import FOLDER, fixes, reports

RESULTS = FOLDER / "results.json"
PAGE = FOLDER.parents[1] / "docs/recall.md"


def link(url: str) -> str:
    *_, repository, _, number = url.split("/")
    return f"[{repository} {number}]({url})"


def table(*rows: list[str]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


def verdicts(results: dict[str, Any]) -> str:
    rows = []
    for report in reports():
        first, now = results["first"][report.name], results["current"][report.name]
        missed = "**missed**" + (", though cases about other things fail" if now.get("others") else "")
        cells = ["caught" if first else "**missed**", f"`{now['caught_by']}`" if now["caught_by"] else missed]
        rows.append([report.kind, link(report.url), report.mistake, *cells])
    return table(["part", "report", "the mistake", "first run", "now"], *rows)


def releases(results: dict[str, Any]) -> str:
    rows = []
    for fix in fixes():
        sides = [f"{one}: {results['releases'][fix.name][one]['verdict']}" for one in fix.versions]
        rows.append([link(fix.url), fix.mistake, f"`{fix.case}`", fix.package, *sides])
    return table(["report", "the mistake", "case", "package", "before the fix", "after"], *rows)


def page(results: dict[str, Any]) -> str:
    count = len(reports())
    first = sum(bool(one) for one in results["first"].values())
    now = sum(bool(one["caught_by"]) for one in results["current"].values())
    method = (FOLDER / "method.md").read_text(encoding="utf-8").strip()
    return f"""# Recall

Of {count} public bug reports that no contract cited, the catalogue caught **{first} ({first / count:.1%})**
on its first run. That is the figure for bugs that it has never seen. It now catches {now}, which includes any
contract that was written for a miss.

`python benchmarks/recall.py run` measures it again, and writes this page.

## Method

{method}

The loop without any mistake violates {len(results["baseline"])} cases. They are
[listed with the results](../benchmarks/recall/results.json), and cannot catch anything.

## The reports

{verdicts(results)}

What is still missed needs something that the fakes or the drivers lack: a view of what a runtime streams to
its caller, an MCP server that is down from the start, a tool with nested arguments or whose result is the
answer, and sub-agents that are resumed or have tools of their own.

## Real releases

`python benchmarks/recall.py releases` installs a package as it was before and after a fix, and runs one case
on it through a plain adapter. These are further reports that no contract cited, and none is among the forty.
They were picked because a case seemed to fit. So they show that a verdict follows a real fix, and say nothing
of the recall.

{releases(results)}
"""
