"""Puts the clock-aware stand-ins in place, and takes them away again.

Each stand-in acts as the original does in a thread that is no part of a scenario.
"""

from __future__ import annotations

import contextlib
import os
import queue
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import MethodType
from typing import Any

import time_machine

from . import file_times, internals, locks, loops, managed, preload, selecting, sockets, subprocesses, threads
from .clock import Clock
from .managed import THREADS, current, member
from .patching import patched
from .peers import PEERS


def _sleep(real: Callable[[float], None], seconds: float) -> None:
    thread = THREADS.get(threading.get_ident())
    if thread is None or not (thread.clock or thread.from_import) or seconds < 0:
        real(seconds)
    else:
        locks.Waiters().wait(lambda: False, max(seconds, 1e-6))


def _seconds(real: Callable[[], float]) -> float:
    thread = THREADS.get(threading.get_ident())
    return real() if thread is None or (clock := thread.clock) is None else clock.read()


def _nanoseconds(real: Callable[[], int]) -> int:
    return real() if member() is None else round(_seconds(float) * 1e6) * 1000


# Each is bound to its original, and so, like a builtin, does not become a method when a class stores it.
_STAND_INS: list[tuple[object, object]] = [
    (time.sleep, MethodType(_sleep, time.sleep)),
    *((real, MethodType(_seconds, real)) for real in (time.monotonic, time.perf_counter)),
    *((real, MethodType(_nanoseconds, real)) for real in (time.monotonic_ns, time.perf_counter_ns)),
    (select.select, MethodType(selecting.select_files, select.select)),
    *([(selecting.real_poll, selecting.Poll)] if selecting.real_poll else []),
    (os.read, MethodType(subprocesses.read, os.read)),
    (os.write, MethodType(subprocesses.write, os.write)),
    *file_times.stand_ins(),
    (queue.SimpleQueue, locks.SimpleQueue),
    (threading.Lock, locks.Lock),
]

_METHODS: list[internals.Replacement] = [
    *internals.lock_replacements(condition_lock=locks.Notice, reentrant_lock=locks.RLock),
    (threading.Thread, "start", threads.start),
    (threading.Thread, "join", threads.join),
    (threading.Thread, "is_alive", threads.is_alive),
    (threading.Condition, "notify", threads.notify),
    (ThreadPoolExecutor, "submit", threads.submit),
    (socket, "socketpair", sockets.socketpair),
    *((socket.socket, name, method) for name, method in sockets.METHODS.items()),
    *loops.replacements(),
    *selecting.replacements(),
    *subprocesses.replacements(),
]

_EXEMPT = {
    *("_thread", "_queue", "posix", "nt"),
    *("_pytest", "pytest_timeout", "xdist", "execnet", "coverage", "hypothesis"),
}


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
            if title.partition(".")[0] in _EXEMPT or title.startswith("pytest_agentcontracts."):
                continue
            try:
                namespace = object.__getattribute__(module, "__dict__")  # does not load a lazy module
            except AttributeError:
                continue
            for name, value in list(namespace.items()):
                if (pair := self._pairs.get(id(value))) and (title, name) != internals.CONDITION_LOCK:
                    self._sites.append((namespace, name, pair))


_globals = _Globals()
_for_good = contextlib.ExitStack()
_installed: list[bool] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=managed.after_fork)


@contextmanager
def _stand_ins() -> Iterator[None]:
    if _installed:
        yield
        return
    loops.tame_uvloop()
    with patched(_METHODS):
        _globals.switch(on=True)
        try:
            yield
        finally:
            _globals.switch(on=False)
            sockets.forget()


def install() -> None:
    """Put the stand-ins in place for the life of this process, before the calling thread imports an adapter.

    Then every reference that the adapter takes, such as a default argument ``clock=time.monotonic``, is to a
    stand-in. Time stays real until a scenario begins.
    """
    _for_good.enter_context(_stand_ins())
    _installed.append(True)
    current().from_import = True


def abandon_import_threads() -> None:
    """The threads that the import has started will join no scenario, and stop at their next wait."""
    for thread in list(THREADS.values()):
        if thread.from_import and thread is not current():
            thread.outsider, thread.pending_exception = True, threads.Fenced
            thread.wake()


@contextmanager
def _wall_dates(clock: Clock) -> Iterator[None]:
    if clock.is_real:
        yield
        return

    def time_ns() -> int:
        return time_machine.escape_hatch.time.time_ns() if member() is None else clock.page.read_the_wall()

    translating = [] if preload.IS_LOADED else [clock.file_times]
    with time_machine.travel(0, tick=False) as traveller, patched([(file_times, "in_force", translating)]):
        traveller.time_ns = time_ns  # type: ignore[method-assign]
        yield


@contextmanager
def virtual_time(clock: Clock, *, date: int | None = None) -> Iterator[None]:
    """The calling thread, and each thread or process that it starts or gives work to, lives by this clock."""
    outside = PEERS.outside = clock.outside
    outside.sources.append(PEERS.waits)
    PEERS.is_in_the_tree = clock.page.has_a_listener_at
    for port in sockets.own_ports():
        clock.page.note_listener(port)
    date = date or int(time.time()) + 1
    with _wall_dates(clock), _stand_ins():
        clock.open(date)
        try:
            yield
        finally:
            clock.close()
            PEERS.outside = None
