"""Any asyncio loop in a scenario's threads parks on the clock instead of sleeping in its selector."""

from __future__ import annotations

import asyncio
import functools
import importlib.util
import math
import selectors
import sys
import threading
from asyncio.selector_events import BaseSelectorEventLoop
from collections.abc import Callable
from typing import Any

from . import internals
from .blocked import place
from .managed import THREADS, ManagedThread, libc_monotonic, managed, member
from .peers import PEERS, park_on
from .selecting import descriptors_of

call_from_anywhere = asyncio.BaseEventLoop.call_soon_threadsafe
_add_reader, _add_writer = BaseSelectorEventLoop.add_reader, BaseSelectorEventLoop.add_writer

Selector: Any = selectors.PollSelector if sys.platform == "linux" else selectors.DefaultSelector
"""Unlike epoll, poll keeps nothing in the kernel: it costs nothing to open, and forks do not share it."""


class _Selector(Selector):  # type: ignore[misc]
    def select(self, timeout: float | None = None) -> Any:
        """A loop's own pipe only serves to end a wait, so a glance at that alone can be saved."""
        return [] if timeout == 0 and len(self.get_map()) == 1 else super().select(timeout)


def new_loop(before_a_round: Callable[[], None] | None = None) -> asyncio.SelectorEventLoop:
    """``before_a_round`` is called whenever each of the loop's tasks is at an ``await``."""
    loop = asyncio.SelectorEventLoop(_Selector())
    vars(loop)["before_a_round"] = before_a_round
    return loop


def run_once(loop: Any) -> None:
    if before_a_round := vars(loop).get("before_a_round"):
        before_a_round()
    thread = THREADS.get(threading.get_ident())
    if thread is not None and thread.clock is None and thread.from_import:
        thread.on_enlist = functools.partial(internals.write_to_self, loop)
    if thread is not None and thread.clock is not None:
        # At the default, a nanosecond, a timer that is due now never fires once the time is large.
        internals.set_resolution(loop, max(1e-6, 2 * math.ulp(thread.time())))
        if not internals.has_callbacks(loop):
            _idle(loop, thread)
            if not internals.has_callbacks(loop):
                loop.call_soon(_nothing)  # so that the loop only glances at its selector
    internals.run_once(loop)


def loop_time(loop: Any) -> float:
    """A loop reads the time in each of its rounds, and that must not move it."""
    thread = THREADS.get(threading.get_ident())
    return libc_monotonic() if thread is None else thread.time()


def _nothing() -> None:
    pass


def _idle(loop: Any, thread: ManagedThread) -> None:
    timeout = None if (due := internals.next_timer(loop)) is None else due - loop.time()
    if timeout is not None and timeout < 5e-7:
        return
    if files := internals.files_of(loop):
        park_on(thread, descriptors_of(files), lambda: internals.selector_of(loop).select(0), timeout)
    else:
        thread.park(timeout)


def call_soon_threadsafe(loop: Any, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:
    handle = call_from_anywhere(loop, callback, *args, context=context)
    if (ident := internals.thread_of(loop)) is not None:
        managed(ident).hand_work()
    return handle


def write_to_self(loop: Any) -> None:
    """A parked loop is not in its selector: whoever gave it a callback wakes its thread instead."""
    if (thread := THREADS.get(internals.thread_of(loop) or 0)) is None or not thread.asleep:
        internals.write_to_self(loop)


def _watching(real: Any) -> Any:
    """Transports watch their sockets all the time. Whoever calls this, as psycopg does, is waiting."""

    def add(loop: Any, file: Any, *args: Any) -> Any:
        if (thread := member()) is not None and not thread.is_harness:
            PEERS.watchers[file if isinstance(file, int) else file.fileno()] = place(
                internals.frame_above(), 4
            )
        return real(loop, file, *args)

    return add


def replacements() -> list[internals.Replacement]:
    return [
        *internals.loop_replacements(run_once=run_once, write_to_self=write_to_self),
        *internals.child_watcher_replacements(),
        (asyncio.BaseEventLoop, "time", loop_time),
        (asyncio.BaseEventLoop, "call_soon_threadsafe", call_soon_threadsafe),
        (BaseSelectorEventLoop, "add_reader", _watching(_add_reader)),
        (BaseSelectorEventLoop, "add_writer", _watching(_add_writer)),
        (selectors, "DefaultSelector", Selector),
    ]


@functools.cache
def tame_uvloop() -> None:
    """uvloop waits in libuv, where the clock cannot follow.

    So a runtime that asks for it gets asyncio's loop.
    """
    if importlib.util.find_spec("uvloop") is None:
        return
    uvloop: Any = importlib.import_module("uvloop")
    create = uvloop.Loop.__new__

    class StandIn(asyncio.SelectorEventLoop):
        __class__ = uvloop.Loop  # uvloop.run() checks this

        def run_forever(self) -> None:
            if (thread := member()) is not None and thread.clock is not None:
                thread.clock.remark("asks for uvloop, and was judged on asyncio's own loop")
            asyncio.SelectorEventLoop.run_forever(self)

    def new(kind: type, *args: Any, **kwargs: Any) -> Any:
        thread = THREADS.get(threading.get_ident())
        return StandIn() if thread and (thread.clock or thread.from_import) else create(kind, *args, **kwargs)

    uvloop.Loop.__new__ = staticmethod(new)
