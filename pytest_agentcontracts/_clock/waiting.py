"""The one way in which the world waits, on any event loop or on none.

The world is written once, as coroutines. A plain caller drives them with ``run_blocking``, and
then their waits park the thread instead of yielding to a loop.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from .clock import Clock
from .loops import call_from_anywhere
from .managed import MUTEX, ManagedThread, Watch, current

T = TypeVar("T")


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    thread = current()
    thread.blocking += 1
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    finally:
        thread.blocking -= 1
    coroutine.close()
    raise RuntimeError("A fake may wait only with world.until() and world.sleep(), not with asyncio.")


async def checkpoint() -> None:
    """Let the caller's other tasks run, as real input and output would."""
    if not current().blocking:
        await asyncio.sleep(0)


async def until(clock: Clock, holds: Callable[[], object], timeout: float | None, *, last: bool) -> bool:
    deadline = None if timeout is None else clock.now + timeout
    while not holds():
        left = None if deadline is None else deadline - clock.now
        if left is not None and left < 5e-7:
            return False
        thread = current()
        if thread.blocking:
            thread.park_watching(holds, left, last=last)
        else:
            await _suspend(thread, clock, holds, left, last)
    return True


async def _suspend(
    thread: ManagedThread, clock: Clock, holds: Callable[[], object], timeout: float | None, last: bool
) -> None:
    loop: Any = asyncio.get_running_loop()
    future: asyncio.Future[None] = loop.create_future()

    def resolve() -> None:
        if not future.done():
            future.set_result(None)

    def notify() -> None:
        if not loop.is_closed():
            call_from_anywhere(loop, resolve)
            thread.wake()

    watch = Watch(holds, notify, last)
    timer = None if timeout is None else loop.call_later(timeout, resolve)
    with MUTEX:
        clock.watches.append(watch)
    try:
        await future
    finally:
        if timer is not None:
            timer.cancel()
        with MUTEX:
            if watch in clock.watches:
                clock.watches.remove(watch)
