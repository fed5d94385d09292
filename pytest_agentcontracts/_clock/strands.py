"""A thread as the clock sees it, and how it parks and is woken."""

from __future__ import annotations

import _thread
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from .clock import Clock

real_monotonic = time.monotonic
real_sleep = time.sleep

TICK = 0.02
"""Real seconds between a parked thread's looks at the busy ones."""

# Reentrant, because a finalizer may release a lock wherever the collector happens to run it.
MUTEX = _thread.RLock()


class Owner(Protocol):
    """Whom a thread works for."""

    dead: bool


class Strand:
    """One thread, as the clock sees it. Outside a scenario it has no clock and waits in real time."""

    residents_paused = True
    """True between scenarios and imports, when no time passes for resident threads."""

    def __init__(self) -> None:
        self.ident = 0
        self.clock: Clock | None = None
        self.owner: Owner | None = None
        self.pinned = False  # the harness's own threads never change their owner
        self.resident = False  # started by an import, so part of every scenario
        self.serves = False  # the harness's own, which is never to be stopped, nor soon given up on
        self.starting = False  # it waits for a process to start, which takes as long as an import
        self.explain: Callable[[], str] | None = None  # says more than its stack would
        self.awaits_peer = False  # it is busy only in that a socket or a pipe has yet to answer
        self.outsider = False  # another plugin's, which keeps to real time whoever wakes it
        self.last_words: type[BaseException] | None = None  # raised by each later park
        self.undivided = 0  # above zero while it must keep its turn, however long it blocks
        self.blocking = 0  # above zero while it drives a coroutine without a loop
        self.asleep = False
        self.timer: int | None = None
        self._woken = False
        self._gate = _thread.allocate_lock()
        self._gate.acquire()

    def time(self) -> float:
        return real_monotonic() if (clock := self.clock) is None else clock.monotonic()

    def park(self, timeout: float | None) -> None:
        """Wait until woken or until the timeout. It may return early, so call it in a loop."""
        with MUTEX:
            if self.last_words is not None:
                raise self.last_words
            if self._woken:
                self._woken = False
                return
            self.asleep = True
            if (clock := self.clock) is not None:
                clock.parked(self, timeout)
        try:
            if clock is None and self._wait_in_real_time(timeout):
                return
            while not self._gate.acquire(timeout=TICK):
                if (clock := self.clock) is not None:
                    clock.tick()
                elif self.resident:
                    self._gate.acquire()
                    return
        except BaseException:  # Ctrl-C, or pytest-timeout's signal
            self._get_up()
            raise

    def _wait_in_real_time(self, timeout: float | None) -> bool:
        if self._gate.acquire(timeout=-1 if timeout is None else min(timeout, _thread.TIMEOUT_MAX)):
            return True
        with MUTEX:
            if self.asleep and self.clock is None and not (self.resident and Strand.residents_paused):
                self.asleep = False
                return True
        return False

    def _get_up(self) -> None:
        with MUTEX:
            if self.asleep and self.clock is not None:
                self.clock.run(self)
            self.asleep = False
            self._gate.acquire(blocking=False)

    def wake(self) -> None:
        with MUTEX:
            if not self.asleep:
                self._woken = True
            elif self.clock is None:
                self.resume()
            else:
                self.clock.make_ready(self)

    def hand_work(self) -> None:
        """Wake a thread in order to give it work: it joins the caller's scenario, and its owner."""
        with MUTEX:
            giver = member()
            if giver is not None and giver.clock is not None and not (self.last_words or self.outsider):
                if not self.pinned and giver.owner is not None and not giver.owner.dead:
                    self.owner = giver.owner
                giver.clock.enlist(self)
            self.wake()

    def resume(self) -> None:
        self.asleep = False
        self.timer = None
        self._gate.release()

    def freeze(self) -> None:
        """Stop the calling thread for good."""
        self.outsider = True
        if self.clock is not None:
            self.clock.leave(self)
        while True:
            real_sleep(3600)

    def await_first_turn(self) -> None:
        self._gate.acquire()

    def frame(self) -> FrameType | None:
        return sys._current_frames().get(self.ident)

    def is_importing(self) -> bool:
        if self.starting:
            return True
        frame = self.frame()
        while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        return frame is not None


STRANDS: dict[int, Strand] = {}


def strand_of(ident: int) -> Strand:
    if (strand := STRANDS.get(ident)) is None:
        strand = STRANDS.setdefault(ident, Strand())
        strand.ident = ident
    return strand


def current() -> Strand:
    return strand_of(_thread.get_ident())


def member() -> Strand | None:
    """The calling thread's strand, if it is part of a scenario."""
    strand = STRANDS.get(_thread.get_ident())
    return strand if strand is not None and strand.clock is not None else None
