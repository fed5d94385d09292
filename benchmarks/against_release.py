"""Time the same runs on this checkout and on a released commit, and list the verdicts that differ.

    python benchmarks/against_release.py [--publish] [NAME ...]

Each side has a virtualenv of its own, and runs in an empty folder. The two take turns, so that a drift in
the machine's speed meets both alike. A figure is the ratio of the median times. A name that ends in _3 sets
this checkout's whole gate against its own on edition 2.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import figures

ROOT = Path(__file__).resolve().parents[1]
RELEASED = "2b1ffc4"


class Run(NamedTuple):
    aim: float
    runtime: str
    both: tuple[str, ...] = ("--agent-edition=2",)  # pytest's further options
    ours: tuple[str, ...] = ()
    is_by_edition: bool = False  # the other side is this checkout too, on edition 2


RUNS = {
    "langchain": Run(1, "{released}/examples/langchain_agent.py:LangChainSession"),
    "bare_loop": Run(1, "{released}/examples/openai_loop.py:OpenAILoopSession"),
    "reference": Run(4, "reference", both=(), ours=("-n=auto",)),
    "langchain_3": Run(
        3, f"{ROOT}/examples/langchain_agent.py:LangChainSession", both=(), is_by_edition=True
    ),
    "bare_loop_3": Run(3, f"{ROOT}/examples/openai_loop.py:OpenAILoopSession", both=(), is_by_edition=True),
}

Verdicts = dict[tuple[str, str, str | None], str]


def export(commit: str, folder: Path) -> Path:
    if not (folder / "pyproject.toml").exists():
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([folder / "scripts/setup"], check=True)
    return folder


def judge(checkout: Path, arguments: list[str]) -> tuple[float, Verdicts]:
    with tempfile.TemporaryDirectory() as folder:
        report, began = Path(folder, "report.json"), time.perf_counter()
        command = [checkout / ".venv/bin/pytest", f"--agent-report={report}", *arguments]
        subprocess.run([*command, "-pno:cacheprovider"], cwd=folder, capture_output=True)
        took = time.perf_counter() - began
        results = json.loads(report.read_text(encoding="utf-8"))["results"]
    return took, {(one["driver"], one["id"], one["case"]): one["verdict"] for one in results}


def compare(run: Run, released: Path, rounds: int) -> str:
    arguments = [f"--agent-runtime={run.runtime.format(released=released)}", *run.both]
    other = (ROOT, [*arguments, "--agent-edition=2"]) if run.is_by_edition else (released, arguments)
    runs = [[judge(*other), judge(ROOT, [*arguments, *run.ours])] for _ in range(rounds)]
    old, new = (statistics.median(took for took, _ in side) for side in zip(*runs, strict=True))
    (_, before), (_, after) = runs[-1]
    for case in sorted(before.keys() & after.keys(), key=str):
        if before[case] != after[case]:
            print("  ", *filter(None, case), f"was {before[case]}, is {after[case]}")
    ratio = figures.marked(f"{new / old:.2f}x", is_met=new / old <= run.aim)
    return f"{ratio}: {new:.1f} s for {len(after)} cases, against {old:.1f} s for {len(before)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(RUNS)}; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where to keep the released commit between runs")
    figures.add_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        released = export(RELEASED, options.folder or Path(temporary))
        for one in options.names or RUNS:
            figure = compare(RUNS[one], released, options.rounds)
            print(f"{one}: {figure}", flush=True)
            if options.publish:
                figures.publish(one, figure)
