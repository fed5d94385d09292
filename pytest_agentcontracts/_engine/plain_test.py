"""The world and the watchdog of an ordinary test, which is both the contract and the runtime."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from .._clock import internals
from .._clock.managed import real_monotonic
from .._clock.threads import Fenced, interrupt
from .._kernel.event import Fault
from .._kernel.text import duration
from .._kernel.verdicts import Finding, Inconclusive, Misuse, unknown
from . import registry
from .checking import judged
from .invariant import Invariant, requests_are_valid
from .rig import Rig
from .suite import LOCAL, Suite
from .watchdog import COLD_START, Watchdog, stack_of
from .world import World


class PlainWorld(World):
    """There is no driver to set up, and the test runs just once."""

    def sweep(self, *faults: Fault, **options: Any) -> NoReturn:
        raise Misuse("A sweep runs its scenario many times, so it needs a @contract, not a plain test.")

    def parts(self, incidents: Mapping[str, Any]) -> NoReturn:
        raise Misuse("Parts may take several scenarios, so they need a @contract, not a plain test.")

    def check_invariants(self, *more: Invariant, waives: Mapping[str, str] | None = None) -> None:
        """Judge what has happened so far on the invariants of a ``TurnDriver``, and on ``more``.

        A plain test calls no driver, so its history has no turns, and the rules about those have nothing to
        judge. ``waives`` is as for a contract.
        """
        suite = Suite(LOCAL, driver=self.driver, contracts=[], invariants=more)
        named = suite.among(registry.known_suites().values(), self.driver).invariants
        if strange := {*(waives or ())} - named.keys():
            raise unknown("invariant in `waives`:", min(strange), named, listed=False)
        chosen = [one for one in named.values() if not one.needs and one.name not in (waives or ())]
        if finding := judged(self._rig, None, [*chosen, requests_are_valid]):
            raise finding

    async def restart(self) -> None:
        self.crash()
        self._core.contract_thread.owner = self._rig.lives.living()


class PlainWatchdog(Watchdog):
    """No contract waits with a deadline here, so it also ends a test that waits for ever."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self._alive_at = real_monotonic()
        self._turns = self._clock.progress[0]

    def _is_idle(self) -> bool:
        return False

    def _meet_unseen_client(self, port: int) -> None:
        """A test runs just once, and so keeps its clock."""

    def _limit_the_case(self) -> None:
        """How long a test may take is pytest's affair."""

    def _is_cold(self) -> bool:
        return False

    def _examine(self, waited: float) -> Finding | None:
        clock, step = self._clock, self._timeouts.step
        if clock.progress[0] != self._turns or not clock.is_deadlocked:
            self._alive_at, self._turns = real_monotonic(), clock.progress[0]
        test = self._core.contract_thread
        if any(frame.f_globals.get("__name__") == "bdb" for frame in internals.stack(test.frame())):
            self._mark()
            return None
        used = time.process_time() - self._used
        only_ticks = used > step and clock.now - self._core.quiet_since > self._core.horizon
        # A thread that is older than the test could still end a deadlock, so that gets some real time.
        if real_monotonic() - self._alive_at > step or only_ticks:
            return Inconclusive(f"The test waits for ever, here:\n{self._whereabouts()}")
        if used > COLD_START * step or waited > self._timeouts.startup:
            return Inconclusive(
                f"The test has not touched the world for {duration(round(waited))} of real time. If it is "
                "only slow, raise --agent-timeout and --agent-startup-timeout. "
                f"It is here:\n{self._whereabouts()}"
            )
        return None

    def _whereabouts(self) -> str:
        test, waits = self._core.contract_thread, self._clock.outside.look()
        loops = [
            one.f_locals["self"]
            for one in internals.stack(test.frame())
            if one.f_code.co_name == "run_forever"
        ]
        tasks = asyncio.all_tasks(loops[0]) if loops and test.asleep else ()
        lines = "\n\n".join(sorted(map(_awaited, tasks))[:5]) or stack_of(test)
        return lines + (f"\nNothing has come of {waits[0].what}." if waits else "")

    def _trip(self, finding: Finding, *, is_stuck: bool) -> None:
        self._core.abort(finding)
        self._clock.outside.sources.clear()
        self._alive_at, test = real_monotonic(), self._core.contract_thread
        if self._signal is not None:  # which also ends a wait in C
            signal.pthread_kill(test.ident, self._signal)
        else:
            interrupt(test)
            test.wake()

    _signal: int | None = None

    @contextlib.contextmanager
    def able_to_interrupt(self) -> Iterator[None]:
        def stop(number: int, frame: object) -> None:
            raise Fenced

        if not hasattr(signal, "SIGURG") or threading.current_thread() is not threading.main_thread():
            yield
            return
        usual = signal.signal(signal.SIGURG, stop)
        self._signal = signal.SIGURG
        try:
            yield
        finally:
            self._signal = None
            signal.signal(signal.SIGURG, usual)


def _awaited(task: asyncio.Task[Any]) -> str:
    """The chain of coroutines in which a task is suspended."""
    lines = []
    waiting: Any = task.get_coro()
    while (frame := getattr(waiting, "cr_frame", None)) is not None:
        code = frame.f_code
        lines.append(f"  {Path(code.co_filename).name}:{frame.f_lineno} in {code.co_qualname}")
        waiting = getattr(waiting, "cr_await", None)
    return "\n".join(lines[-6:])
