"""An event loop on which the harness serves what reaches it from outside: sockets and child processes."""

from __future__ import annotations

import asyncio
import contextvars
import functools
from collections.abc import Callable, Coroutine
from typing import Any

from .._clock import internals
from .._clock.clock import Clock
from .._clock.loops import call_from_anywhere, new_loop
from .._clock.managed import current


class Services:
    """One for the process. It joins a scenario only when that has something for it to do."""

    def __init__(self) -> None:
        self.loop: Any = new_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        started = internals.raw_lock()
        started.acquire()
        self.loop.call_soon(started.release)
        internals.start_raw_thread(self._main)
        started.acquire()

    def _main(self) -> None:
        self.thread = current()
        self.thread.pinned = self.thread.is_harness = True
        self.loop.run_forever()

    def soon(self, clock: Clock, action: Callable[[], object]) -> None:
        clock.enlist(self.thread)
        call_from_anywhere(self.loop, action, context=contextvars.Context())
        self.thread.wake()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """On the loop itself."""
        task: asyncio.Task[None] = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


@functools.cache
def services() -> Services:
    return Services()
