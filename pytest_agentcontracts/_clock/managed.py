"""A thread as the clock sees it, and how it parks and is woken."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Protocol

from . import internals, preload

libc_monotonic, _libc_sleep = time.monotonic, time.sleep
"""They pass the stand-ins by. But where the library is loaded, they follow the scenario's clock too."""

real_monotonic: Callable[[], float] = libc_monotonic
if preload.IS_LOADED:
    real_monotonic = functools.partial(time.clock_gettime, preload.REAL + time.CLOCK_MONOTONIC)

_GATE_PATIENCE = 1 if os.name == "nt" else -1  # on Windows, only a timed wait notices Ctrl-C


def real_sleep(seconds: float) -> None:
    before = preload.keep_real_time(True)
    try:
        _libc_sleep(seconds)
    finally:
        preload.keep_real_time(before)


MUTEX = internals.raw_reentrant_lock()
"""Guards all of the clock's state. It is reentrant, because a finalizer may release a lock at any moment."""


class Owner(Protocol):
    """The incarnation for which a thread works."""

    dead: bool


@dataclass(eq=False)
class Watch:
    """A condition that the clock checks whenever everything is idle, before it lets time pass."""

    holds: Callable[[], object]
    notify: Callable[[], None]
    last: bool = False
    """The contract's own conditions are checked only when the runtime has nothing left to do."""


class Scheduler(Protocol):
    """The clock, as one of its threads sees it."""

    watches: list[Watch]

    def monotonic(self) -> float: ...
    def read(self) -> float: ...
    def enlist(self, thread: ManagedThread) -> None: ...
    def leave(self, thread: ManagedThread) -> None: ...
    def parked(self, thread: ManagedThread, timeout: float | None) -> None: ...
    def naps(self, thread: ManagedThread, timeout: float) -> bool: ...
    def make_ready(self, thread: ManagedThread) -> None: ...
    def run(self, thread: ManagedThread) -> None: ...
    def remark(self, text: str) -> None: ...
    def variables(self, environment: Mapping[str, str | None]) -> dict[str, str]: ...


class ManagedThread:
    """One thread. As a *member* of a scenario it has that one's clock; otherwise its time is real."""

    def __init__(self) -> None:
        self.ident = self.native_id = 0
        self.clock: Scheduler | None = None
        self.owner: Owner | None = None
        self.pinned = False
        """It runs one incarnation's calls, and so never changes its owner."""
        self.from_import = False
        """It imports the adapter, or was started by that import, and so joins the process's scenario."""
        self.is_harness = False
        """It does the harness's own input and output, which is never a wait of the runtime's."""
        self.outsider = False
        """It is another plugin's, and keeps to real time whoever wakes it."""
        self.from_scenario = False
        """A scenario started it. Once that has ended, the thread is a leftover."""
        self.pending_exception: type[BaseException] | None = None
        """Raised by each later park."""
        self.undivided = 0
        """Above zero while it must keep its turn, however long it blocks."""
        self.blocking = 0
        """Above zero while it drives a coroutine without an event loop."""
        self.asleep = False
        self.timer: int | None = None
        self.on_enlist: Callable[[], object] = lambda: None
        """Ends a wait in real time that was begun before the thread became a member."""
        self._woken = False
        self._gate = internals.raw_lock()
        self._gate.acquire()

    def time(self) -> float:
        return libc_monotonic() if (clock := self.clock) is None else clock.monotonic()

    def park(self, timeout: float | None) -> None:
        """Wait until woken or until the timeout. It may return early, so call it in a loop."""
        with MUTEX:
            if self.pending_exception is not None:
                raise self.pending_exception
            if self._woken:
                self._woken = False
                return
            if (clock := self.clock) is not None and timeout and clock.naps(self, timeout):
                return
            self.asleep = True
            if clock is not None:
                clock.parked(self, timeout)
        try:
            if clock is not None or not self._wait_in_real_time(timeout):
                while not self._gate.acquire(timeout=_GATE_PATIENCE):
                    pass
        except BaseException:  # Ctrl-C, or a signal from pytest-timeout or our watchdog
            self._get_up()
            raise

    def park_watching(
        self, holds: Callable[[], object], timeout: float | None, *, last: bool = False
    ) -> None:
        """As ``park``, for a member. The clock also wakes it when the condition holds."""
        clock, watch = self.clock, Watch(holds, self.wake, last)
        if clock is None:
            return self.park(min(timeout or 0.01, 0.01))
        with MUTEX:
            clock.watches.append(watch)
        try:
            return self.park(timeout)
        finally:
            with MUTEX:
                if watch in clock.watches:
                    clock.watches.remove(watch)

    def _wait_in_real_time(self, timeout: float | None) -> bool:
        """False if the thread has joined a scenario meanwhile, and so has to wait for its turn."""
        if self._gate.acquire(timeout=-1 if timeout is None else min(timeout, threading.TIMEOUT_MAX)):
            return True
        with MUTEX:
            if self.asleep and self.clock is None:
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
            if (
                giver is not None
                and giver.clock is not None
                and not (self.pending_exception or self.outsider)
            ):
                if not self.pinned and giver.owner is not None and not giver.owner.dead:
                    self.owner = giver.owner
                giver.clock.enlist(self)
            self.wake()

    def hand_job(self) -> None:
        """As ``hand_work``, for a pool's idle worker. A leftover that is given new work is one no more."""
        if not is_leftover():
            self.from_scenario = member() is not None
        self.hand_work()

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
        return internals.frames().get(self.ident)

    def is_importing(self) -> bool:
        return any(
            one.f_code.co_filename.startswith("<frozen importlib") for one in internals.stack(self.frame())
        )


THREADS: dict[int, ManagedThread] = {}


def managed(ident: int) -> ManagedThread:
    if (thread := THREADS.get(ident)) is None:
        thread = THREADS.setdefault(ident, ManagedThread())
        thread.ident = ident
        thread.native_id = next(
            (one.native_id or 0 for one in threading.enumerate() if one.ident == ident), 0
        )
    return thread


def current() -> ManagedThread:
    if (thread := THREADS.get(ident := threading.get_ident())) is None:
        thread = THREADS[ident] = ManagedThread()
        thread.ident, thread.native_id = ident, threading.get_native_id()
    return thread


def member() -> ManagedThread | None:
    """The calling thread, if it is part of a scenario."""
    thread = THREADS.get(threading.get_ident())
    return thread if thread is not None and thread.clock is not None else None


@contextlib.contextmanager
def as_harness() -> Iterator[None]:
    """The block is the harness's own input and output: it keeps its turn, and is no wait of the runtime's."""
    thread = current()
    before, thread.is_harness = thread.is_harness, True
    thread.undivided += 1
    kept_real_time = preload.keep_real_time(True)
    try:
        yield
    finally:
        preload.keep_real_time(kept_real_time)
        thread.is_harness = before
        thread.undivided -= 1


def is_leftover() -> bool:
    """Whether the calling thread was started by a scenario, and is part of none now."""
    thread = THREADS.get(threading.get_ident())
    return thread is not None and thread.from_scenario and thread.clock is None


def after_fork() -> None:
    """A process that a runtime forks has one thread. It follows the clock as any other child does."""
    internals.reset_after_fork(MUTEX)
    thread = current()
    thread.clock, thread.from_scenario, thread.native_id = None, False, threading.get_native_id()
    THREADS.clear()
    THREADS[thread.ident] = thread
