"""Puts the clock-aware stand-ins in place, and takes them away again.

Each stand-in acts as the original does in a thread that is no part of a scenario.
"""

from __future__ import annotations

import asyncio
import itertools
import queue
import socket
import sys
import threading
import time
from asyncio.selector_events import BaseSelectorEventLoop
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import MethodType
from typing import Any

import time_machine

from . import locks, loops, sockets, threads
from .clock import Clock
from .patching import patched
from .strands import STRANDS, Strand, current, member


def _sleep(real: Callable[[float], None], seconds: float) -> None:
    strand = STRANDS.get(threading.get_ident())
    if strand is None or not (strand.clock or strand.resident) or seconds < 0:
        real(seconds)
    else:
        locks.Waiters().wait(lambda: False, max(seconds, 1e-6))


def _seconds(real: Callable[[], float]) -> float:
    strand = STRANDS.get(threading.get_ident())
    return real() if strand is None or (clock := strand.clock) is None else clock.monotonic()


def _nanoseconds(real: Callable[[], int]) -> int:
    return real() if (strand := member()) is None else round(strand.time() * 1e6) * 1000


# Each is bound to its original, and so, like a builtin, does not become a method when a class stores it.
_STAND_INS: list[tuple[object, object]] = [
    (time.sleep, MethodType(_sleep, time.sleep)),
    *((real, MethodType(_seconds, real)) for real in (time.monotonic, time.perf_counter)),
    *((real, MethodType(_nanoseconds, real)) for real in (time.monotonic_ns, time.perf_counter_ns)),
    (queue.SimpleQueue, locks.SimpleQueue),
    (threading.Lock, locks.Lock),
]

_METHODS: list[tuple[object, str, object]] = [
    (threading, "_allocate_lock", locks.Notice),
    (threading, "_CRLock", locks.RLock),
    (threading.Thread, "start", threads.start),
    (threading.Thread, "join", threads.join),
    (threading.Condition, "notify", threads.notify),
    (ThreadPoolExecutor, "submit", threads.submit),
    (asyncio.BaseEventLoop, "_run_once", loops.run_once),
    (asyncio.BaseEventLoop, "call_soon_threadsafe", loops.call_soon_threadsafe),
    (BaseSelectorEventLoop, "_write_to_self", loops.write_to_self),
    *((socket.socket, name, method) for name, method in sockets.METHODS.items()),
]

_EXEMPT = {"_thread", "_queue", "_pytest", "pytest_timeout", "xdist", "execnet", "coverage", "hypothesis"}


class _Globals:
    """Every module global that names an original or its stand-in, as ``from time import sleep`` does."""

    def __init__(self) -> None:
        self._pairs = {id(one): pair for pair in _STAND_INS for one in pair}
        self._seen: dict[str, int] = {}
        self._count = 0
        self._sites: list[tuple[dict[str, Any], str, tuple[object, object]]] = []

    def switch(self, *, on: bool) -> None:
        if len(sys.modules) != self._count:
            self._scan()
        for namespace, name, (real, stand_in) in self._sites:
            if namespace.get(name) is (real if on else stand_in):
                namespace[name] = stand_in if on else real

    def _scan(self) -> None:
        self._count = len(sys.modules)
        for title, module in list(sys.modules.items()):
            if self._seen.get(title) == id(module):
                continue
            self._seen[title] = id(module)
            if title.partition(".")[0] in _EXEMPT or title.startswith(__package__):
                continue
            try:
                namespace = object.__getattribute__(module, "__dict__")  # does not load a lazy module
            except AttributeError:
                continue
            for name, value in list(namespace.items()):
                if (pair := self._pairs.get(id(value))) and (title, name) != ("threading", "_allocate_lock"):
                    self._sites.append((namespace, name, pair))


_globals = _Globals()


@contextmanager
def _stand_ins() -> Iterator[None]:
    with patched(_METHODS):
        _globals.switch(on=True)
        Strand.residents_paused = False
        try:
            yield
        finally:
            Strand.residents_paused = True
            _globals.switch(on=False)
            sockets.forget()


@contextmanager
def importing() -> Iterator[None]:
    """While an adapter is imported, time is real, but its locks, queues and threads are made visible."""
    current().resident = True
    try:
        with _stand_ins():
            yield
    finally:
        current().resident = False


@contextmanager
def _wall_dates(clock: Clock, date: int | None) -> Iterator[None]:
    if clock.is_real:
        yield
        return
    began = (date or int(time.time()) + 1 + clock.lead) * 10**9
    readings = itertools.count()

    def time_ns() -> int:
        if member() is None:
            return time_machine.escape_hatch.time.time_ns()
        # No two readings are equal, as with a real clock: runtimes order their records by them.
        return began + round(clock.now * 1e6) * 1000 + next(readings) * 1000

    with time_machine.travel(0, tick=False) as traveller:
        traveller.time_ns = time_ns  # type: ignore[method-assign]
        yield


@contextmanager
def virtual_time(clock: Clock, *, date: int | None = None) -> Iterator[None]:
    """The calling thread, and each thread that it starts or gives work to, lives by this clock."""
    with _wall_dates(clock, date), _stand_ins():
        clock.open()
        try:
            yield
        finally:
            clock.close()
