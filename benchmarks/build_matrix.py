"""Judge each build of the sound loop in tests/builds, and check that how it is built changes nothing.

    scripts/with-services python benchmarks/build_matrix.py repeat --runs 20

`repeat` judges every build, sound and with a hang, in a new process for each run, beside busy processes.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import figures
from repeatability import cpu_load

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import isolated
from builds import matrix
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.timeouts import Timeouts

REPEATED = [matrix.RETRY, matrix.STALL]
"""The cases in which a wrong jump of the clock would show: a wait that ends, and one that does not."""


def wrong_verdicts(judge: Judge, build: str, flaw: str) -> dict[str, str]:
    expected = matrix.expected(build, judge, flaw)
    found = isolated.results(judge, [case for case in REPEATED if case in expected])
    return {
        f"{build} {flaw} {case}": f"{result['verdict']}: {result['message']}"
        for case, result in found.items()
        if result["verdict"] != expected[case]
    }


def once(folder: Path, builds: list[str]) -> None:
    wrong: dict[str, str] = {}
    for flaw in ("", "hang"):
        with matrix.judges(folder, Timeouts(), flaw) as judge_of:
            for build in builds:
                wrong |= wrong_verdicts(judge_of(build), build, flaw)
    (folder / "wrong.json").write_text(json.dumps(wrong), encoding="utf-8")


def repeat(folder: Path, builds: list[str], runs: int, load: int) -> tuple[str, bool]:
    command, right = [sys.executable, __file__, "once", *builds, "--folder", str(folder)], 0
    with cpu_load(load):
        for run in range(1, runs + 1):
            subprocess.run(command, check=True)
            wrong = json.loads((folder / "wrong.json").read_text(encoding="utf-8"))
            right += not wrong
            print(f"run {run}: {wrong or 'as expected'}", flush=True)
    return f"{right} of {runs} runs gave the expected verdicts on {len(builds)} builds", right == runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["repeat", "once"])
    parser.add_argument("builds", nargs="*", default=matrix.BUILDS)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--load", type=int, default=os.cpu_count(), help="processes that spin meanwhile")
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    figures.add_option(parser)
    options = parser.parse_args()
    if any(map(matrix.missing_service, options.builds)):
        parser.error("some builds need a database: run this under scripts/with-services")
    if options.what == "once":
        return once(options.folder, options.builds)
    with tempfile.TemporaryDirectory() as name:
        folder = matrix.install(Path(name))
        figure, is_met = repeat(folder, options.builds, options.runs, options.load)
    print(figure)
    if options.publish:
        figures.publish(f"builds_{options.what}", figure)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
