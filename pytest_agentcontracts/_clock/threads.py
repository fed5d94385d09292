"""How a thread joins a scenario: a member starts it, or hands it work."""

from __future__ import annotations

import asyncio
import ctypes
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from . import internals
from .deferred import DEFERRAL
from .locks import SimpleQueue, Waiters
from .managed import MUTEX, THREADS, ManagedThread, current, is_leftover, managed, member, real_sleep

_start = threading.Thread.start
_join = threading.Thread.join
_is_alive = threading.Thread.is_alive
_notify = threading.Condition.notify
_submit = ThreadPoolExecutor.submit


class Fenced(asyncio.CancelledError):
    """Raised in code that belongs to a crashed incarnation or to a finished scenario."""


class _End:
    def __init__(self) -> None:
        self.has_come = False
        self.joiners = Waiters()


_ends: weakref.WeakKeyDictionary[threading.Thread, _End] = weakref.WeakKeyDictionary()


def start(thread: threading.Thread) -> None:
    """``Thread.start``: the new thread counts as busy from this moment."""
    parent = THREADS.get(threading.get_ident())
    if parent is None or thread.ident is not None or not (parent.clock or parent.from_import):
        _start(thread)
    elif not DEFERRAL.holds_back(thread, lambda one: _start_for(parent, one)):
        _start_for(parent, thread)


def start_deferred() -> None:
    """Start, in the scenario that has just begun, the threads that the import was going to start."""
    for thread in DEFERRAL.end():
        internals.revive(thread)
        _start_for(current(), thread)


def _start_for(parent: ManagedThread, thread: threading.Thread) -> None:
    new = ManagedThread()
    new.outsider = thread.name.startswith("pytest_timeout")
    new.owner, new.from_import = parent.owner, parent.clock is None
    new.from_scenario = parent.clock is not None and not new.outsider
    _wrap(thread, new, _ends.setdefault(thread, _End()))
    thread.daemon = True  # a runtime that hangs must not keep pytest from exiting
    with MUTEX:
        new.asleep = True
        if parent.clock is not None and not new.outsider:
            parent.clock.enlist(new)
        new.wake()
    importer, DEFERRAL.importer = (
        DEFERRAL.importer,
        None,
    )  # the wait inside `start` is no wait of the import's
    try:
        _start(thread)
    finally:
        DEFERRAL.importer = importer


def _wrap(thread: Any, new: ManagedThread, end: _End) -> None:
    run = thread.run

    def live(bootstrap: Callable[[], None]) -> None:
        new.native_id, new.ident = threading.get_native_id(), threading.get_ident()
        THREADS[new.ident] = new
        new.await_first_turn()
        try:
            bootstrap()
        finally:
            del thread.run
            end.has_come = True
            end.joiners.wake()
            with MUTEX:
                del THREADS[new.ident]
                if new.clock is not None:
                    new.clock.leave(new)

    def run_until_fenced() -> None:
        try:
            run()
        except Fenced:
            pass
        except Exception:
            if not is_leftover():  # pytest would blame whichever test is running by now
                raise

    internals.wrap_bootstrap(thread, live)
    thread.run = run_until_fenced


def join(thread: threading.Thread, timeout: float | None = None) -> None:
    DEFERRAL.notice_wait()
    end = _ends.get(thread)
    if end is None or member() is None or thread is threading.current_thread():
        _join(thread, timeout)
    elif end.joiners.wait(lambda: end.has_come, timeout):
        _join(thread)


def is_alive(thread: threading.Thread) -> bool:
    return thread in DEFERRAL.threads or _is_alive(thread)


def notify(condition: Any, n: int = 1) -> None:
    """``Condition.notify``: also finds a thread that began to wait before the scenario did."""
    if member() is not None:
        for ident in internals.raw_sleepers(condition, n):
            managed(ident).hand_work()
    _notify(condition, n)


def submit(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
    """``ThreadPoolExecutor.submit``: the job belongs to whoever submitted it, not to the worker."""
    giver = member()
    if giver is None or type(pool).__name__ == "InterpreterPoolExecutor":
        return _submit(pool, function, *args, **kwargs)
    internals.give_queue(pool, SimpleQueue)
    owner = giver.owner

    def job() -> Any:
        current().owner = owner
        return function(*args, **kwargs)

    future = _submit(pool, job)
    internals.do_not_join_at_exit(pool)
    return future


def interrupt(thread: ManagedThread) -> None:
    """Raise ``Fenced`` in a thread as soon as it runs Python code.

    That must not be the clock's own: the exception could come just after the thread has taken the mutex and
    before ``with`` guards it. One that is always there is parking, and gets its ``pending_exception``.
    """
    for _ in range(100):
        if THREADS.get(thread.ident) is not thread or (frame := thread.frame()) is None:
            return
        if not frame.f_globals.get("__name__", "").startswith(__name__.rpartition(".")[0]):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(Fenced))
            return
        real_sleep(0.001)
