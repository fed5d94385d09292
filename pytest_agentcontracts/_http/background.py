"""An event loop on which the harness serves what reaches it from outside: sockets and child processes."""

from __future__ import annotations

import _thread
import asyncio
import contextvars
import functools
from collections.abc import Callable, Coroutine
from typing import Any

from .._clock.clock import Clock
from .._clock.loops import call_from_anywhere
from .._clock.strands import current


class Services:
    """One for the process. It joins a scenario only when that has something for it to do."""

    def __init__(self) -> None:
        self.loop: Any = asyncio.SelectorEventLoop()
        self._tasks: set[asyncio.Task[None]] = set()
        started = _thread.allocate_lock()
        started.acquire()
        self.loop.call_soon(started.release)
        _thread.start_new_thread(self._main, ())
        started.acquire()

    def _main(self) -> None:
        self.strand = current()
        self.strand.pinned = self.strand.serves = True
        self.loop.run_forever()

    def soon(self, clock: Clock, action: Callable[[], object]) -> None:
        clock.enlist(self.strand)
        call_from_anywhere(self.loop, action, context=contextvars.Context())
        self.strand.wake()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """On the loop itself."""
        task: asyncio.Task[None] = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


@functools.cache
def services() -> Services:
    return Services()
