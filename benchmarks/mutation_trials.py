"""Runs the contracts on an edited reference, in a forked process, which an edit may hang or exhaust."""

from __future__ import annotations

import gc
import importlib
import json
import logging
import os
import resource
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from mutation_edits import SOURCE, Edit

from agentcontracts_reference import adapter
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.timeouts import Timeouts

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from mutants import Mutant

DRIVERS = [*adapter.DRIVERS, adapter.ReferencePausing]
SUITES = registry.suites()
FAILING = ("violated", "inconclusive", "error")
MEMORY = 2 << 30
SECONDS = 300


@dataclass(frozen=True)
class Case:
    driver: str
    contract: str
    case: str | None
    seconds: float
    lines: dict[str, set[int]]

    @property
    def title(self) -> str:
        return self.contract if self.case is None else f"{self.contract}[{self.case}]"

    def reaches(self, edit: Edit) -> bool:
        return not self.lines.get(edit.file, set()).isdisjoint(edit.lines)


class Fork:
    """Runs ``work`` in a process of its own. The parent starts no thread, so forking it is safe."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._answer = tempfile.TemporaryFile("w+")  # noqa: SIM115 - `answer` closes it
        gc.freeze()  # a collection in the child would copy all of the parent's pages
        self.pid = os.fork()
        if self.pid == 0:
            try:
                _confine()
                json.dump(work(), self._answer)
                self._answer.flush()
            finally:
                os._exit(0)

    def answer(self) -> Any:
        """What the work returned, once the process has ended; ``None`` if it did not get that far."""
        with self._answer as file:
            file.seek(0)
            return json.loads(file.read() or "null")


def _confine() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    signal.alarm(SECONDS)
    logging.disable()
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def traced_cases(jobs: int) -> list[Case]:
    """Each case that passes on the reference, with the lines that it executes."""
    for name in ("respx", "httpcore", "httpx2", "anyio", "certifi"):  # or each fork would import them
        importlib.import_module(name)
    forks: list[Fork] = []
    for driver in DRIVERS:  # all at once would share the cores until their time ran out
        if len(forks) >= jobs:
            os.wait()
        forks.append(Fork(partial(_trace, driver)))
    for _ in forks[:jobs]:
        os.wait()
    found = []
    for driver, fork in zip(DRIVERS, forks, strict=True):
        if (rows := fork.answer()) is None or any(row["verdict"] in FAILING for row in rows):
            failing = [row["contract"] for row in rows or () if row["verdict"] in FAILING]
            sys.exit(f"{driver.__name__} fails before any edit: {', '.join(failing) or 'it did not finish'}.")
        for row in rows:
            if row.pop("verdict") == "passed":
                lines = {file: set(numbers) for file, numbers in row.pop("lines").items()}
                found.append(Case(driver.__name__, **row, lines=lines))
    return found


def _trace(driver: Any) -> list[dict[str, Any]]:
    executed: set[tuple[str, int]] = set()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if not frame.f_code.co_filename.startswith(str(SOURCE)):
            return None
        executed.add((frame.f_code.co_filename, frame.f_lineno))
        return trace

    threading.settrace(trace)
    judge, rows = Judge(driver), []
    for suite in (suite for suite in SUITES.values() if suite.judges(driver)):
        for name, contract in suite.contracts.items():
            for case in contract.cases or [None]:
                is_repeated = suite.name == "cross" and contract.needs_of(case) <= {*DRIVERS[0].features}
                if is_repeated and driver is not DRIVERS[0]:  # on every wire, a survivor would take minutes
                    continue
                executed.clear()
                began = time.process_time()
                verdict = judge.judge(suite, contract, case)["verdict"]
                row = {"contract": name, "case": case, "seconds": time.process_time() - began}
                rows.append({**row, "verdict": verdict, "lines": _by_file(executed)})
    return rows


def _by_file(executed: set[tuple[str, int]]) -> dict[str, list[int]]:
    files: dict[str, list[int]] = {}
    for path, line in list(executed):
        files.setdefault(path.removeprefix(f"{SOURCE}/"), []).append(line)
    return files


def first_failure(edit: Edit, cases: Iterable[Case]) -> dict[str, str]:
    with Mutant(edit.id, edit.file, edit.module.code, edit.source()).drivers() as drivers:
        judges = {driver.__name__: Judge(driver, Timeouts(step=4)) for driver in drivers}
        for case in cases:
            suite = SUITES[case.contract.partition(".")[0]]
            result = judges[case.driver].judge(suite, suite.contracts[case.contract], case.case)
            if result["verdict"] in FAILING:
                return {"verdict": result["verdict"], "by": case.title}
    return {"verdict": "survived"}
