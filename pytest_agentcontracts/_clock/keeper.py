"""The clock's own thread. It lives in real time, and so sees the threads that neither park nor finish."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Protocol

from . import internals
from .blocked import Sleep, mark_of
from .managed import MUTEX, ManagedThread, real_monotonic
from .page import Page

TICK = 0.02
"""The most real seconds between two of the keeper's looks. It looks more often while a wait is young."""

TURN = 0.5
"""The processor seconds for which a computing thread keeps its turn."""

GRACE = 2.0
"""The processor seconds that a runtime may use at one virtual instant. Any more count as virtual time, so
that a loop which watches the clock comes to its end. Processor time is used, because a machine that starves
the runtime must not fire its timeouts."""


class Kept(Protocol):
    """The clock, as its keeper sees it."""

    page: Page
    busy: set[ManagedThread]
    on_tick: Callable[[], None]
    remote_work: Callable[[], float]

    @property
    def progress(self) -> tuple[int, int]: ...
    def leave(self, thread: ManagedThread) -> None: ...
    def end_turn(self, thread: ManagedThread, sleep: Sleep | None = None) -> None: ...
    def dispatch(self, allowance: float = 0) -> None: ...


class Keeper:
    def __init__(self, clock: Kept) -> None:
        self.worked = 0.0
        """The processor seconds that the runtime has used since no thread was busy."""
        self._clock = clock
        self._bell, self._running = internals.raw_lock(), internals.raw_lock()
        self._stopped = False
        self._progress = (-1, -1)
        self._idle_at = self._turn_at = (0.0, 0.0)  # real time and processor time
        self._marks: dict[ManagedThread, tuple[object, float]] = {}

    def start(self) -> None:
        self._bell.acquire(blocking=False)
        self._running.acquire()
        internals.start_raw_thread(self._main)

    def stop(self) -> None:
        self._stopped = True
        self.hurry()
        with self._running:
            pass

    def hurry(self) -> None:
        with MUTEX:
            if self._bell.locked():
                self._bell.release()

    def _main(self) -> None:
        try:
            pause = 0.002
            while not self._stopped:
                if self._bell.acquire(timeout=pause):
                    pause = 0.0002
                else:
                    pause = min(TICK, 0.002 if self._tick() and pause > 0.002 else pause * 1.3)
                    self._clock.on_tick()
        finally:
            self._running.release()

    def _tick(self) -> bool:
        """True if a thread has had a new turn since the last tick."""
        clock, at = self._clock, (real_monotonic(), time.process_time())
        (turns, idle_moments), self._progress = self._progress, clock.progress
        if self._progress[1] != idle_moments:
            self._idle_at = at
        if is_new := self._progress[0] != turns:
            self._turn_at = at
        before, self.worked = self.worked, at[1] - self._idle_at[1] + clock.remote_work()
        for thread in tuple(clock.busy):
            self._look_at(thread, at)
        with MUTEX:
            clock.dispatch(max(0, self.worked - max(before, GRACE)))
        return is_new

    def _look_at(self, thread: ManagedThread, at: tuple[float, float]) -> None:
        if thread.is_harness:  # it uses no processor time while it waits for another process
            overdue, sleep = at[0] - self._turn_at[0] > TURN, None
        else:
            overdue, sleep = at[1] - self._turn_at[1] > TURN, self._sleep_of(thread, at[0])
        with MUTEX:
            if sleep is not None and thread.frame() is None:  # it was older than the scenario, and has ended
                self._clock.leave(thread)
            elif sleep is not None or (overdue and self._clock.progress[0] == self._progress[0]):
                self._clock.end_turn(thread, sleep)

    def _sleep_of(self, thread: ManagedThread, now: float) -> Sleep | None:
        if not thread.ident:  # it is still being started
            return None
        mark, (before, since) = mark_of(thread), self._marks.get(thread, (self, now))
        self._marks[thread] = mark, since if mark == before else now
        if thread.undivided or (mark != before and thread.native_id not in self._clock.page.timers()):
            return None
        return Sleep.of(thread, mark, now - since if mark == before else 0, self._clock.page)
