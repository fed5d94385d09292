"""The editor's windows. Each shows one turn, and is that turn's caller."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ..._services.caller import NOBODY, Caller
from ..streams.acp import AcpReader
from ..streams.screen import Screen


class Window:
    """No error of an editor's can reach an agent. So one that fails calls ``leave``, to cancel the turn."""

    def __init__(self, caller: Caller, leave: Callable[[], Awaitable[None]]) -> None:
        self._caller, self._leave = caller, leave
        self._screen = Screen()
        self.reader = AcpReader(self._screen)
        self._in_order = asyncio.Lock()
        self._showing: asyncio.Task[None] | None = None

    async def refresh(self) -> None:
        """Pass on what the reader has taken in."""
        async with self._in_order:
            self._showing = showing = asyncio.ensure_future(self._screen.flush(self._caller))
            try:
                await asyncio.wait([showing])
            finally:
                showing.cancel()
            if not showing.cancelled() and showing.exception():
                self._caller = NOBODY
                await self._leave()

    def give_up_if_stuck(self) -> None:
        """The user has cancelled the turn, and does not wait for a window that hangs."""
        if self._showing is not None and self._showing.cancel():
            self._caller = NOBODY


class Editor:
    """An update belongs to the turn that has last announced its call, even if another has begun."""

    def __init__(self) -> None:
        self.newest: Window | None = None
        self._windows_of_calls: dict[str, Window | None] = {}

    def note_announced(self, call: dict[str, Any]) -> None:
        self._windows_of_calls[str(call["toolCallId"])] = self.newest

    def window_for(self, update: dict[str, Any]) -> Window | None:
        """``None`` before the first turn."""
        if "toolCallId" not in update:
            return self.newest
        id = str(update["toolCallId"])
        if update.get("sessionUpdate") == "tool_call" or self._windows_of_calls.get(id) is None:
            self.note_announced(update)
        return self._windows_of_calls[id]
