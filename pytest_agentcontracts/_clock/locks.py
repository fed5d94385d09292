"""Locks and queues whose waits the clock can see. Outside a scenario they are ordinary ones."""

from __future__ import annotations

import _thread
import sys
import threading
import types
from collections import deque
from collections.abc import Callable
from queue import Empty
from typing import Any

from .strands import Strand, current


class Waiters:
    """The threads that wait for one thing to change."""

    _is_finalizing = staticmethod(sys.is_finalizing)  # finalizers run after this module's globals are gone

    def __init__(self) -> None:
        self.strands: list[Strand] = []

    def wait(self, ready: Callable[[], bool], timeout: float | None) -> bool:
        strand = current()
        clock, began = strand.clock, strand.time()
        self.strands.append(strand)
        try:
            while not ready():
                if strand.clock is not clock:  # a scenario began or ended: the two times do not compare
                    clock, began = strand.clock, strand.time()
                left = None if timeout is None else timeout - (strand.time() - began)
                if left is not None and left < 5e-7:
                    return False
                strand.park(left)
            return True
        finally:
            self.strands.remove(strand)

    def wake(self, how: Callable[[Strand], None] = Strand.wake) -> None:
        for strand in () if self._is_finalizing() else tuple(self.strands):
            how(strand)


class Lock:
    """Stands in for ``threading.Lock``."""

    _wake: Callable[[Strand], None] = staticmethod(Strand.wake)

    def __init__(self) -> None:
        self._at_fork_reinit()

    def _at_fork_reinit(self) -> None:
        self._real = _thread.allocate_lock()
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
        if self._waiters.strands:
            self._waiters.wake(self._wake)

    def __exit__(self, *exc_info: object) -> None:
        self.release()

    def locked(self) -> bool:
        return self._real.locked()


class Notice(Lock):
    """The lock on which ``Condition.wait`` sleeps: releasing it hands its waiter some work."""

    _wake = staticmethod(Strand.hand_work)


class RLock(threading._PyRLock):  # type: ignore[name-defined,misc]
    """Stands in for ``threading.RLock``."""

    def __init__(self) -> None:
        super().__init__()
        self._block = Lock()


class SimpleQueue:
    """Stands in for ``queue.SimpleQueue``. As there, ``put`` is safe inside a finalizer."""

    __class_getitem__: Any = classmethod(types.GenericAlias)
    _wake = staticmethod(Strand.hand_work)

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
