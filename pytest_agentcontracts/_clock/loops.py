"""Any asyncio loop in a scenario's threads parks on the clock instead of sleeping in its selector."""

from __future__ import annotations

import asyncio
import selectors
import sys
from asyncio.selector_events import BaseSelectorEventLoop
from typing import Any

from . import sockets
from .clock import Watch, park_watching
from .strands import STRANDS, TICK, Strand, member, strand_of

_run_once = asyncio.BaseEventLoop._run_once  # type: ignore[attr-defined]
_write_to_self = BaseSelectorEventLoop._write_to_self  # type: ignore[attr-defined]
call_from_anywhere = asyncio.BaseEventLoop.call_soon_threadsafe


_Base: Any = selectors.PollSelector if sys.platform == "linux" else selectors.DefaultSelector


class _Selector(_Base):  # type: ignore[misc]
    """Unlike epoll, poll costs nothing to open and to close, as each scenario does."""

    def select(self, timeout: float | None = None) -> Any:
        """A loop's own pipe only serves to end a wait, so a glance at that alone can be saved."""
        return [] if timeout == 0 and len(self.get_map()) == 1 else super().select(timeout)


def new_loop() -> asyncio.SelectorEventLoop:
    return asyncio.SelectorEventLoop(_Selector())


def run_once(loop: Any) -> None:
    strand = member()
    if strand is not None:
        # At the default, a nanosecond, a timer that is due now never fires once the time is large.
        loop._clock_resolution = 1e-6
        if not loop._ready and not loop._stopping:
            _idle(loop, strand)
            if not loop._ready:
                loop.call_soon(_nothing)  # so that the loop only glances at its selector
    _run_once(loop)


def _nothing() -> None:
    pass


def _idle(loop: Any, strand: Strand) -> None:
    timeout = loop._scheduled[0].when() - loop.time() if loop._scheduled else None
    if timeout is not None and timeout < 5e-7:
        return
    files, strand.awaits_peer = _foreign_files(loop), False
    if not files or strand.clock is None:
        strand.park(timeout)
    elif any(map(sockets.in_flight, files)):
        strand.awaits_peer = not loop._selector.select(TICK)  # still busy, so the clock cannot jump
    else:
        park_watching(strand, strand.clock, Watch(lambda: loop._selector.select(0), strand.wake), timeout)


def _foreign_files(loop: Any) -> list[Any]:
    if not isinstance(loop, asyncio.SelectorEventLoop):
        return []
    keys = loop._selector.get_map()  # type: ignore[attr-defined]
    if len(keys) < 2:
        return []
    return [key for key in keys.values() if key.fd != loop._ssock.fileno()]  # type: ignore[attr-defined]


def call_soon_threadsafe(loop: Any, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:
    handle = call_from_anywhere(loop, callback, *args, context=context)
    if (ident := loop._thread_id) is not None:
        strand_of(ident).hand_work()
    return handle


def write_to_self(loop: Any) -> None:
    """A parked loop is not in its selector: whoever gave it a callback wakes its strand instead."""
    if (strand := STRANDS.get(loop._thread_id)) is None or not strand.asleep:
        _write_to_self(loop)
