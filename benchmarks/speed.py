"""The speed and memory figures of docs/performance.md.

    python benchmarks/speed.py [--publish] [NAME ...]

Run it on an idle Linux machine.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import figures

from pytest_agentcontracts._clock import system
from pytest_agentcontracts._clock.patching import environment
from pytest_agentcontracts._engine.loading import load_drivers


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(rounds: int, *works: Callable[[], object]) -> list[float]:
    """The works take turns, so that a drift in the machine's speed meets each alike."""
    samples = [[seconds(work) for work in works] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def pytest(*arguments: str, weigh: bool = False, status: int = 0) -> float:
    """Runs it in an empty project, with the plugins of a plain install.

    With ``weigh`` it gives the peak memory of the whole process tree, in MB.
    """
    others = {point.name for point in entry_points(group="pytest11") if not _is_installed_with_us(point)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_nothing.py").write_text("def test_nothing(): pass")
        command = [sys.executable, "-m", "pytest", "-q", *(f"-pno:{name}" for name in others), *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak = 0.0
        while weigh and process.poll() is None:
            peak = max(peak, sum(map(_memory_of, [process.pid, *system.descendants_of(process.pid)])))
            time.sleep(0.1)
        assert process.wait() == status, f"{command} did not exit with {status}"
    return peak


def _memory_of(pid: int) -> float:
    """In MB. Forks share most of their pages, so each counts with its part of those."""
    with contextlib.suppress(OSError):  # it has just ended
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text(encoding="utf-8").splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) / 1024
    return 0


def _is_installed_with_us(plugin: EntryPoint) -> bool:
    ours = ("pytest-agentcontracts", "pytest-xdist", "respx", "time-machine", "anyio")
    return plugin.dist is not None and plugin.dist.name.replace("_", "-") in ours


def judged(*arguments: str, status: int = 0) -> tuple[list[dict[str, Any]], float, float]:
    """A run's results, its seconds and its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        report, began = Path(folder, "report.json"), time.perf_counter()
        memory = pytest(*arguments, f"--agent-report={report}", weigh=True, status=status)
        took = time.perf_counter() - began
        return json.loads(report.read_text(encoding="utf-8"))["results"], took, memory


def idle_start() -> str:
    idle, off = medians(41, pytest, lambda: pytest("-p", "no:pytest_agentcontracts"))
    return figures.marked(f"{idle / off:.3f}x", is_met=idle / off <= 1.03)


def guard() -> str:
    """The reference's `turn` suite, against the same run with the filter reported missing."""
    with tempfile.TemporaryDirectory() as folder:
        plugin = "from pytest_agentcontracts._guard import seccomp\nseccomp.lack = lambda: 'it is measured'"
        Path(folder, "unguarded.py").write_text(plugin, encoding="utf-8")
        run = ["--agent-runtime=reference:ReferenceChat", "--agent-suite=turn"]
        with environment({"PYTHONPATH": folder}):
            on, off = medians(5, lambda: pytest(*run), lambda: pytest(*run, "-punguarded"))
    return figures.marked(f"{on / off:.2f}x", is_met=on / off <= 1.1)


def exploring(count: int, runtime: str = "reference:ReferenceChat") -> list[str]:
    how = ["--agent-contract=turn.explore", f"--agent-explore={count}", "--agent-seed=1"]
    return [f"--agent-runtime={runtime}", *how]


def more_scenarios() -> str:
    runs = (judged(*exploring(count)) for count in (1, 200, 2000))
    (_, start, _), (_, few, little), (results, many, much) = runs
    assert {result["verdict"] for result in results} == {"passed"}
    longer, larger = (many - start) / (few - start), much / little
    text = f"{longer:.1f}x the time, and {larger:.2f}x the memory of the process tree"
    return figures.marked(text, is_met=longer <= 11 and larger <= 1.1)


def runaways() -> str:
    """Ten scenarios each, so that memory which outlives one would show."""
    file, lines = Path(__file__).with_name("runaways.py").resolve(), []
    for driver in load_drivers(str(file), {}, file.parent):
        results, took, memory = judged(
            f"--agent-runtime={file}:{driver.__name__}", "--agent-contract=turn.transient_error_is_retried"
        )
        assert {result["verdict"] for result in results} == {"violated"}
        lines.append(f"\n  {driver.__name__}: {took / len(results):.1f} s a verdict, {memory:.0f} MB")
    return "".join(lines)


def endless_loops() -> str:
    """From pytest's start to its end, with the shrinking."""
    file, lines = Path(__file__).with_name("endless_loops.py").resolve(), []
    for driver in load_drivers(str(file), {}, file.parent):
        [result], took, _ = judged(*exploring(50, f"{file}:{driver.__name__}"), status=1)
        assert result["verdict"] == "violated"
        lines.append(
            f"{str(driver.__doc__).rstrip('.')}: {figures.marked(f'{took:.1f} s', is_met=took <= 10)}"
        )
    return "<br>".join(lines)


BENCHMARKS = {one.__name__: one for one in (idle_start, guard, more_scenarios, runaways, endless_loops)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; default: all")
    figures.add_option(parser)
    chosen = parser.parse_args()
    for name in chosen.names or BENCHMARKS:
        print(f"{name}: {(figure := BENCHMARKS[name]())}", flush=True)
        if chosen.publish:
            figures.publish(name, figure)
