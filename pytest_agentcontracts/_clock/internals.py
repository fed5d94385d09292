"""Every private name of the standard library that the harness uses.

The clock has to see waits for which Python has no public hook. Keeping those names here means that a new
Python release is checked in one place. ``check`` runs when this module is imported, so an interpreter that
lacks one is refused with a clear message, and not with a wrong verdict.
"""

from __future__ import annotations

import _queue
import _socket
import _thread
import asyncio
import concurrent.futures.thread
import itertools
import os
import platform
import random
import selectors
import socket
import subprocess
import sys
import threading
import warnings
from asyncio.selector_events import BaseSelectorEventLoop
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from . import preload

Replacement = tuple[object, str, object]


class UnknownInterpreter(RuntimeError):
    """This Python lacks a private name that the virtual clock depends on."""


def check() -> None:
    loop = asyncio.SelectorEventLoop()
    needed: dict[Any, str] = {
        loop: "_run_once _ready _scheduled _stopping _clock_resolution _selector _ssock _thread_id "
        "_write_to_self _make_subprocess_transport",
        asyncio: "_get_running_loop _set_running_loop",
        asyncio.Task: "_log_destroy_pending",
        threading: "_allocate_lock _CRLock _PyRLock",
        threading.Thread: "_bootstrap_inner",
        threading.Condition(): "_waiters",
        concurrent.futures.ThreadPoolExecutor(1): "_work_queue _threads _idle_semaphore",
        concurrent.futures.thread: "_threads_queues",
        socket.socket: "_real_close _accept",
        subprocess: "_args_from_interpreter_flags",
        random: "_urandom",
        _thread: "_count",
        sys: "_current_frames _getframe",
    }
    missing = [name for owner, names in needed.items() for name in names.split() if not hasattr(owner, name)]
    loop.close()
    if sys.implementation.name != "cpython" or missing:
        lacks = f": it lacks {', '.join(missing)}" if missing else ""
        raise UnknownInterpreter(
            f"pytest-agentcontracts cannot run its virtual clock on {platform.python_implementation()} "
            f"{platform.python_version()}{lacks}. Use CPython 3.11 to 3.14, or upgrade pytest-agentcontracts."
        )


check()

# Locks, queues, threads and sockets as C implements them. The clock never sees these, so the harness uses
# them for its own real input and output.
RawLock = _thread.LockType
raw_lock = _thread.allocate_lock
raw_reentrant_lock = _thread.RLock
RawQueue = _queue.SimpleQueue
RawSocket = _socket.socket

RAW_THREADS: set[int] = set()
"""The system's ids of the threads that ``start_raw_thread`` has started."""

python_thread_count = _thread._count
frames = sys._current_frames
frame_above = sys._getframe
interpreter_flags: Callable[[], list[str]] = subprocess._args_from_interpreter_flags  # type: ignore[attr-defined]
SYSTEM_RANDOM_SOURCE = (random, "_urandom")


def start_raw_thread(work: Callable[..., object], *args: object) -> None:
    def main() -> None:
        preload.keep_real_time(True)
        RAW_THREADS.add(threading.get_native_id())
        try:
            work(*args)
        finally:
            RAW_THREADS.discard(threading.get_native_id())

    _thread.start_new_thread(main, ())


def accept(door: _socket.socket) -> _socket.socket:
    return _socket.socket(fileno=door._accept()[0])  # type: ignore[attr-defined]


# Event loops

run_once: Callable[[Any], None] = asyncio.BaseEventLoop._run_once  # type: ignore[attr-defined]
write_to_self: Callable[[Any], None] = BaseSelectorEventLoop._write_to_self  # type: ignore[attr-defined]
running_loop = asyncio._get_running_loop
set_running_loop = asyncio._set_running_loop


def loop_replacements(*, run_once: object, write_to_self: object) -> list[Replacement]:
    return [
        (asyncio.BaseEventLoop, "_run_once", run_once),
        (BaseSelectorEventLoop, "_write_to_self", write_to_self),
    ]


def has_callbacks(loop: Any) -> bool:
    return bool(loop._ready or loop._stopping)


def next_timer(loop: Any) -> float | None:
    return loop._scheduled[0].when() if loop._scheduled else None


def set_resolution(loop: Any, seconds: float) -> None:
    loop._clock_resolution = seconds


def thread_of(loop: Any) -> int | None:
    ident: int | None = loop._thread_id
    return ident


def selector_of(loop: Any) -> selectors.BaseSelector:
    selector: selectors.BaseSelector = loop._selector
    return selector


def files_of(loop: Any) -> list[selectors.SelectorKey]:
    """What a loop waits for, less its own wake-up line."""
    if not isinstance(loop, BaseSelectorEventLoop) or len(keys := selector_of(loop).get_map()) < 2:
        return []
    own = loop._ssock.fileno()  # type: ignore[attr-defined]
    return [key for key in keys.values() if key.fd != own]


def replace_subprocess_maker(loop: Any, maker: object) -> None:
    loop._make_subprocess_transport = maker


def forget_silently(task: Any) -> None:
    task._log_destroy_pending = False


def child_watcher_replacements() -> list[Replacement]:
    """Until 3.14 asyncio's loop asks the policy for a child watcher, which another loop's policy lacks."""
    abstract = (
        getattr(asyncio.events, "AbstractEventLoopPolicy", None) if sys.version_info < (3, 14) else None
    )
    if abstract is None or sys.platform == "win32":
        return []
    with warnings.catch_warnings(action="ignore"):
        usual = asyncio.DefaultEventLoopPolicy()
    return [(abstract, "get_child_watcher", lambda policy: usual.get_child_watcher())]


# Threads and locks

PythonRLock: Any = threading._PyRLock  # type: ignore[attr-defined]
CONDITION_LOCK = ("threading", "_allocate_lock")


def lock_replacements(*, condition_lock: object, reentrant_lock: object) -> list[Replacement]:
    return [(threading, "_allocate_lock", condition_lock), (threading, "_CRLock", reentrant_lock)]


def set_inner_lock(reentrant_lock: Any, lock: object) -> None:
    reentrant_lock._block = lock


def wrap_bootstrap(thread: Any, wrapper: Callable[[Callable[[], None]], None]) -> None:
    """Have the new thread call ``wrapper`` with the function that makes it a Python thread and runs it."""
    bootstrap = thread._bootstrap_inner

    def wrapped() -> None:
        del thread._bootstrap_inner
        wrapper(bootstrap)

    thread._bootstrap_inner = wrapped


def revive(thread: threading.Thread) -> None:
    """A fork marks every other ``Thread`` as ended, even one that has not been started."""
    fresh = vars(threading.Thread())
    vars(thread).update(
        {name: fresh[name] for name in ("_is_stopped", "_handle", "_os_thread_handle") if name in fresh}
    )


def raw_sleepers(condition: Any, count: int) -> Iterator[int]:
    """The threads that ``notify(count)`` will wake, of those that began to wait on an unpatched lock."""
    for waiter in itertools.islice(tuple(condition._waiters), count):
        for ident, frame in frames().items() if isinstance(waiter, RawLock) else ():
            if frame.f_code is threading.Condition.wait.__code__ and frame.f_locals.get("waiter") is waiter:
                yield ident


def give_queue(pool: Any, kind: type) -> None:
    """A pool that is older than the scenario has workers that wait in C. New ones take over from them."""
    if not isinstance(pool._work_queue, kind):
        pool._work_queue, pool._threads, pool._idle_semaphore = kind(), set(), threading.Semaphore(0)


def do_not_join_at_exit(pool: Any) -> None:
    joined: Any = concurrent.futures.thread._threads_queues
    for worker in tuple(pool._threads):
        joined.pop(worker, None)


def reset_after_fork(lock: Any) -> None:
    lock._at_fork_reinit()


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    """A frame and its callers, innermost first."""
    while frame is not None:
        yield frame
        frame = frame.f_back


# Sockets

SOCKET_CLOSE = "_real_close"


# The environment


def raw_environment() -> object:
    """A snapshot that only serves to notice a change. ``os.environ.copy()`` decodes each variable."""
    variables: Any = os.environ  # a test may have put a plain dict in its place
    return getattr(variables, "_data", variables).copy()
