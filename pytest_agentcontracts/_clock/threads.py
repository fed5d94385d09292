"""How a thread joins a scenario: a member starts it, or hands it work."""

from __future__ import annotations

import _thread
import asyncio
import concurrent.futures.thread
import contextlib
import itertools
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from .locks import SimpleQueue, Waiters
from .strands import MUTEX, STRANDS, Strand, current, member, strand_of

_start = threading.Thread.start
_join = threading.Thread.join
_notify = threading.Condition.notify
_submit = ThreadPoolExecutor.submit


class Fenced(asyncio.CancelledError):
    """Raised in code that belongs to a crashed incarnation or to a finished scenario."""


class _Life:
    def __init__(self) -> None:
        self.ended = False
        self.joiners = Waiters()


_lives: weakref.WeakKeyDictionary[threading.Thread, _Life] = weakref.WeakKeyDictionary()


def start(thread: threading.Thread) -> None:
    """``Thread.start``: the new thread counts as busy from this moment."""
    parent = STRANDS.get(_thread.get_ident())
    if parent is None or thread.ident is not None or not (parent.clock or parent.resident):
        _start(thread)
        return
    strand = Strand()
    strand.outsider = thread.name.startswith("pytest_timeout")
    strand.owner, strand.resident = parent.owner, parent.resident and parent.clock is None
    _wrap(thread, strand, _lives.setdefault(thread, _Life()))
    thread.daemon = True  # a runtime that hangs must not keep pytest from exiting
    with MUTEX:
        strand.asleep = True
        if parent.clock is not None and not strand.outsider:
            parent.clock.enlist(strand)
        strand.wake()
    _start(thread)


def _wrap(thread: Any, strand: Strand, life: _Life) -> None:
    bootstrap, run = thread._bootstrap_inner, thread.run

    def bootstrap_as_strand() -> None:
        strand.ident = _thread.get_ident()
        STRANDS[strand.ident] = strand
        strand.await_first_turn()
        try:
            bootstrap()
        finally:
            del thread._bootstrap_inner, thread.run
            life.ended = True
            life.joiners.wake()
            with MUTEX:
                del STRANDS[strand.ident]
                if strand.clock is not None:
                    strand.clock.leave(strand)

    def run_until_fenced() -> None:
        with contextlib.suppress(Fenced):
            run()

    thread._bootstrap_inner, thread.run = bootstrap_as_strand, run_until_fenced


def join(thread: threading.Thread, timeout: float | None = None) -> None:
    life = _lives.get(thread)
    if life is None or member() is None or thread is threading.current_thread():
        _join(thread, timeout)
    elif life.joiners.wait(lambda: life.ended, timeout):
        _join(thread)


def notify(condition: Any, n: int = 1) -> None:
    """``Condition.notify``: also finds a thread that began to wait before the scenario did."""
    if member() is not None:
        for waiter in itertools.islice(tuple(condition._waiters), n):
            if isinstance(waiter, _thread.LockType):
                _enlist_sleeper(waiter)
    _notify(condition, n)


def _enlist_sleeper(waiter: object) -> None:
    for ident, frame in sys._current_frames().items():
        if frame.f_code is threading.Condition.wait.__code__ and frame.f_locals.get("waiter") is waiter:
            strand_of(ident).hand_work()


def submit(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
    """``ThreadPoolExecutor.submit``: the job belongs to whoever submitted it, not to the worker."""
    giver = member()
    if giver is None:
        return _submit(pool, function, *args, **kwargs)
    if not isinstance(pool._work_queue, SimpleQueue):
        # Older than the scenario: its workers wait in C. They are left to it, and new ones take over.
        pool._work_queue, pool._threads, pool._idle_semaphore = SimpleQueue(), set(), threading.Semaphore(0)
    owner = giver.owner

    def job() -> Any:
        current().owner = owner
        return function(*args, **kwargs)

    future = _submit(pool, job)
    joined_at_exit: Any = concurrent.futures.thread._threads_queues
    for worker in tuple(pool._threads):
        joined_at_exit.pop(worker, None)
    return future
