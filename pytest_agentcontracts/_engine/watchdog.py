"""Turns a runtime that spins or blocks into a verdict, by real time."""

from __future__ import annotations

import threading
import traceback
from functools import partial
from pathlib import Path

from .._clock import strands
from .._clock.strands import Strand
from .._kernel.text import duration
from .._kernel.verdicts import Finding, Inconclusive, Violation
from .._runtimes.threads import stop_spinning
from .stage import Stage

_HARNESS = str(Path(__file__).parents[1])


class Watchdog:
    def __init__(self, stage: Stage) -> None:
        self.tripped = False
        self._world, self._lives, self._timeouts = stage.core, stage.lives, stage.core.timeouts
        self._events = 0
        self._allowed = self._timeouts.real
        self._progress = strands.real_monotonic()

    def __call__(self) -> None:
        world, now = self._world, strands.real_monotonic()
        if world.clock.is_real:
            self._limit_real_time()
            return
        if len(world.journal) != self._events:
            self._events, self._progress = len(world.journal), now
        setup = self._lives.newest.setup
        starting = (setup is not None and not setup.done) or now - world.clock.imported_at < 1
        stuck = now - max(self._progress, world.clock.idle_at, 0 if starting else world.clock.imported_at)
        allowance = self._timeouts.startup if starting else self._timeouts.step
        if stuck > allowance:
            self._trip(self._stuck(allowance, "--agent-startup-timeout" if starting else "--agent-timeout"))
        elif now - self._progress > self._timeouts.startup + self._timeouts.step:
            self._trip(Inconclusive(_CRAWLING))

    def _limit_real_time(self) -> None:
        """Here a wait cannot be told from a hang, so neither is judged."""
        world = self._world
        setup = self._lives.newest.setup
        if (
            setup is not None
            and not setup.done
            and world.clock.now - setup.event.time < self._timeouts.startup
        ):
            self._allowed = world.clock.now + self._timeouts.real
        elif world.clock.now > self._allowed:
            self._allowed = world.clock.now + self._timeouts.real
            self._trip(world.too_long())

    def _culprits(self) -> list[Strand]:
        busy = [
            strand for strand in tuple(self._world.clock.busy) if strand is not self._world.contract_thread
        ]
        return sorted(busy, key=lambda strand: not strand.pinned)

    def _stuck(self, allowance: float, option: str) -> Finding:
        culprits = self._culprits()
        stack = (culprits[0].explain or partial(_stack, culprits[0]))() if culprits else ""
        advice = f"If it is only slow, raise {option}."
        waits_in_vain = self._world.clock.has_timer_besides(self._world.contract_thread)
        on_socket = any(strand.awaits_peer for strand in culprits)
        if on_socket or (culprits and not culprits[0].pinned and waits_in_vain):
            return Inconclusive(
                f"Virtual time could not pass: for {duration(allowance)} of real time a thread of the "
                f"runtime was busy, or waited where the clock cannot see it. {advice}\n{stack}"
            )
        observed = f"it spun or blocked for {duration(allowance)} of real time. {advice}\n{stack}"
        return Violation(
            "the runtime finishes, or waits for something", observed, self._world.journal.last, way="spins"
        )

    def _trip(self, finding: Finding) -> None:
        self.tripped = True
        self._progress = strands.real_monotonic()
        self._world.abort(finding)
        for strand in self._culprits():
            if not strand.resident and not strand.serves:
                stop_spinning(strand)
            self._world.clock.leave(strand)


_CRAWLING = (
    "Virtual time passed too slowly to reach a verdict, because the runtime wakes up very often. "
    "Poll less often under test, or raise --agent-startup-timeout."
)


def _stack(strand: Strand) -> str:
    frames = traceback.extract_stack(frame) if (frame := strand.frame()) else []
    own = [frame for frame in frames if not frame.filename.startswith((_HARNESS, threading.__file__))]
    return "\n".join(
        f"  {Path(frame.filename).name}:{frame.lineno} in {frame.name}: {frame.line}" for frame in own[-6:]
    )
