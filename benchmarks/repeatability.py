"""Run a suite again and again under CPU load, and check that every run gives the same results.

    python benchmarks/repeatability.py --runs 20
    python benchmarks/repeatability.py --runs 20 tests/examples/production_shaped.py

It also prints each adapter's real time, which includes importing the framework, and its virtual time.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any

from scoreboard import ROOT, run_contracts, verdicts_of

Results = list[dict[str, Any]]

ADAPTERS = [ROOT / "tests/examples/production_shaped.py", *sorted(ROOT.glob("examples/*.py"))]

# It ends with its parent, even one that is killed.
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


@contextmanager
def cpu_load(processes: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", SPIN]) for _ in range(processes)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def virtual_hours(results: Results) -> float:
    """Up to the last line of each timeline."""
    return float(sum(result["timeline"][-1]["time"] for result in results if result["timeline"])) / 3600


def differences(first: Results, later: Results) -> Iterator[str]:
    if len(first) != len(later):
        yield f"{len(first)} results, then {len(later)}"
        return
    for one, other in zip(first, later, strict=True):
        if keys := [key for key in one if one[key] != other.get(key)]:
            yield f"{one['driver']} {one['id']} {one['case'] or ''}: {', '.join(keys)}"


def repeat(adapter: str, suite: str, times: int) -> bool:
    runs, seconds = [], []
    for _ in range(times):
        started = time.perf_counter()
        runs.append(run_contracts([f"--agent-runtime={adapter}", f"--agent-suite={suite}"]))
        seconds.append(time.perf_counter() - started)
    first = runs[0]
    same_verdicts = sum(verdicts_of(run) == verdicts_of(first) for run in runs)
    print(
        f"{adapter}: {len(first)} cases; same verdicts in {same_verdicts} of {times} runs, "
        f"same results in {runs.count(first)}; {median(seconds):.1f} s real (median), "
        f"{virtual_hours(first):.1f} h virtual",
        flush=True,
    )
    for difference in sorted({one for run in runs for one in differences(first, run)}):
        print(f"  differs: {difference}", flush=True)
    return runs.count(first) == times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("adapters", nargs="*", help="relative to the repository (default: every example)")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--suite", default="turn")
    parser.add_argument("--load", type=int, default=os.cpu_count(), help="processes that spin meanwhile")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    adapters = options.adapters or [str(path.relative_to(ROOT)) for path in ADAPTERS]
    with cpu_load(options.load):
        steady = [repeat(adapter, options.suite, options.runs) for adapter in adapters]
    sys.exit(0 if all(steady) else 1)


if __name__ == "__main__":
    main()
