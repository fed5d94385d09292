"""Locks and queues whose waits the clock can see. Outside a scenario they are ordinary ones."""

from __future__ import annotations

import sys
import types
from collections import deque
from collections.abc import Callable
from queue import Empty
from typing import Any

from . import internals
from .deferred import DEFERRAL
from .managed import ManagedThread, current


class Waiters:
    """The threads that wait for one thing to change."""

    _is_finalizing = staticmethod(sys.is_finalizing)  # finalizers run after this module's globals are gone

    def __init__(self) -> None:
        self.threads: list[ManagedThread] = []

    def wait(self, ready: Callable[[], bool], timeout: float | None) -> bool:
        thread = current()
        clock, began = thread.clock, thread.time()
        self.threads.append(thread)
        try:
            while not ready():
                if thread.clock is not clock:  # a scenario began or ended: the two times do not compare
                    clock, began = thread.clock, thread.time()
                left = None if timeout is None else timeout - (thread.time() - began)
                if left is not None and left < 5e-7:
                    return False
                DEFERRAL.notice_wait()
                thread.park(left)
            return True
        finally:
            self.threads.remove(thread)

    def wake(self, how: Callable[[ManagedThread], None] = ManagedThread.wake) -> None:
        for thread in () if self._is_finalizing() else tuple(self.threads):
            how(thread)


class Lock:
    """Stands in for ``threading.Lock``."""

    _wake: Callable[[ManagedThread], None] = staticmethod(ManagedThread.wake)

    def __init__(self) -> None:
        self._at_fork_reinit()

    def _at_fork_reinit(self) -> None:
        self._real = internals.raw_lock()
        self._waiters = Waiters()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if self._real.acquire(False):
            return True
        return bool(blocking) and self._waiters.wait(
            lambda: self._real.acquire(False), None if timeout < 0 else timeout
        )

    __enter__ = acquire

    def release(self) -> None:
        self._real.release()
        if self._waiters.threads:
            self._waiters.wake(self._wake)

    def __exit__(self, *exc_info: object) -> None:
        self.release()

    def locked(self) -> bool:
        return self._real.locked()


class Notice(Lock):
    """The lock on which ``Condition.wait`` sleeps: releasing it hands its waiter some work."""

    _wake = staticmethod(ManagedThread.hand_work)


class RLock(internals.PythonRLock):  # type: ignore[misc]
    """Stands in for ``threading.RLock``."""

    def __init__(self) -> None:
        super().__init__()
        internals.set_inner_lock(self, Lock())


class SimpleQueue:
    """Stands in for ``queue.SimpleQueue``. As there, ``put`` is safe inside a finalizer."""

    __class_getitem__: Any = classmethod(types.GenericAlias)
    _wake = staticmethod(ManagedThread.hand_job)

    def __init__(self) -> None:
        self._items: deque[object] = deque()
        self._waiters = Waiters()

    def put(self, item: object, block: bool = True, timeout: float | None = None) -> None:
        self._items.append(item)
        self._waiters.wake(self._wake)

    def get(self, block: bool = True, timeout: float | None = None) -> object:
        if timeout is not None and timeout < 0:
            raise ValueError("'timeout' must be a non-negative number")
        taken: list[object] = []

        def take() -> bool:
            try:
                taken.append(self._items.popleft())
            except IndexError:
                return False
            return True

        if take() or (block and self._waiters.wait(take, timeout)):
            return taken[0]
        raise Empty

    def put_nowait(self, item: object) -> None:
        self.put(item)

    def get_nowait(self) -> object:
        return self.get(block=False)

    def empty(self) -> bool:
        return not self._items

    def qsize(self) -> int:
        return len(self._items)
