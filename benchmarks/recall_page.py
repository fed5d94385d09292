"""Writes docs/recall.md from the results of the recall study."""

from __future__ import annotations

from typing import Any

from figures import table
from recall_reports import FOLDER, fixes, reports

RESULTS = FOLDER / "results.json"
PAGE = FOLDER.parents[1] / "docs/recall.md"


def link(url: str) -> str:
    *_, repository, _, number = url.split("/")
    return f"[{repository} {number}]({url})"


def verdicts(results: dict[str, Any]) -> str:
    rows = []
    for report in reports():
        first, now = results["first"][report.name], results["current"][report.name]
        missed = "**missed**" + (", though cases about other things fail" if now.get("others") else "")
        cells = ["caught" if first else "**missed**", f"`{now['caught_by']}`" if now["caught_by"] else missed]
        rows.append([report.kind, link(report.url), report.mistake, *cells])
    return table(["part", "report", "the mistake", "first run", "now"], rows)


def releases(results: dict[str, Any]) -> str:
    rows = []
    for fix in fixes():
        sides = [f"{one}: {results['releases'][fix.name][one]['verdict']}" for one in fix.versions]
        rows.append([link(fix.url), fix.mistake, f"`{fix.case}`", fix.package, *sides])
    return table(["report", "the mistake", "case", "package", "before the fix", "after"], rows)


def caught_now(results: dict[str, Any]) -> int:
    return sum(bool(one["caught_by"]) for one in results["current"].values())


def page(results: dict[str, Any]) -> str:
    count = len(reports())
    first = sum(bool(one) for one in results["first"].values())
    method = (FOLDER / "method.md").read_text(encoding="utf-8").strip()
    return f"""# Recall

Of {count} public bug reports that no contract cited, the catalogue caught **{first} ({first / count:.1%})**
on its first run. That is the figure for bugs that it has never seen. It now catches
{caught_now(results)}, which includes any contract that was written for a miss.

`python benchmarks/recall.py run` measures it again, and writes this page.

## Method

{method}

The loop without any mistake violates {len(results["baseline"])} cases. They are
[listed with the results](../benchmarks/recall/results.json), and cannot catch anything.

## The reports

{verdicts(results)}
One miss cannot fairly be a violation, since refusing to start without an MCP server is a sound design. The
others need something that a driver cannot say: what the runtime streams to its caller, which tool's result is
the answer, how a sub-agent is resumed, and which tools are a sub-agent's own.

## Real releases

`python benchmarks/recall.py releases` installs a package as it was before and after a fix, and runs one case
on it through a plain adapter. These are further reports that no contract cited, and none is among the forty.
They were picked because a case seemed to fit. So they show that a verdict follows a real fix, and say nothing
of the recall.

{releases(results)}"""
