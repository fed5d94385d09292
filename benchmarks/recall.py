"""Measure how many real fixes in real frameworks the catalogue catches, and write the figures.

    python benchmarks/recall.py [NUMBER ...]   # all fixes, or those of these pull requests
    python benchmarks/recall.py --pages        # only write the pages

docs/trust.md has the method. Each file fixes/NAME.toml lists one framework's fixes, and fixes/NAME_adapter.py
has its configurations. A fix's first result is kept for ever, and a later run renews only its current one.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import real_fixes
import scoreboard
from real_fixes import Fix, Framework, Outcome
from uv import find_uv_bin
from virtualenvs import ROOT, clean_environment

from pytest_agentcontracts._engine.result import gist

Verdicts = dict[str, tuple[str, str]]  # by the title of a case, with its level


def install(framework: Framework, fix: Fix, version: str) -> Path:
    """Both sides of a fix get the dependencies of the day on which it was released."""
    venv, uv = ROOT / f".venv-fixes-{framework.name}", find_uv_bin()
    if not venv.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, venv], check=True)
    options = ["--quiet", "--upgrade", "--python", venv, f"--exclude-newer={framework.day_after(fix)}"]
    wanted = [f"{framework.package}=={version}", *framework.beside, "-e", ROOT]
    subprocess.run([uv, "pip", "install", *options, *wanted], check=True)
    return venv / "bin/python"


def judge(framework: Framework, fix: Fix, version: str) -> Verdicts:
    python, driver = install(framework, fix, version), f"{framework.adapter}:Driver[{fix.configuration}]"
    arguments = [f"--agent-runtime={driver}", *(f"--agent-contract={one}" for one in fix.about)]
    with TemporaryDirectory() as home:
        results = scoreboard.run_contracts(arguments, python, clean_environment(Path(home), {}))
    for one in results:
        print(
            fix.number,
            version,
            scoreboard.title_of(one),
            one["verdict"],
            one["step"] or "",
            gist(one),
            flush=True,
        )
    return {scoreboard.title_of(one): (one["verdict"], one["level"]) for one in results}


def outcome_of(before: Verdicts, after: Verdicts) -> Outcome:
    flipped = [case for case in before if (before[case][0], after[case][0]) == ("violated", "passed")]
    return {case: before[case][1] for case in flipped}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("numbers", nargs="*", type=int)
    parser.add_argument("--pages", action="store_true")
    options, results = parser.parse_args(), real_fixes.read_results()
    for framework in [] if options.pages else real_fixes.frameworks():
        for fix in framework.fixes:
            if fix.about and (fix.number in options.numbers or not options.numbers):
                before, after = (judge(framework, fix, version) for version in fix.between)
                results["current"][framework.key(fix)] = outcome = outcome_of(before, after)
                results["first"].setdefault(framework.key(fix), outcome)
                real_fixes.RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n", "utf-8")
    real_fixes.write_pages(results)


if __name__ == "__main__":
    main()
