"""Showing a turn to its caller while it runs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Literal, Protocol

from .errors import Waiting

Ending = Literal["completed", "failed", "cancelled", "paused"]

_LAST_EVENT = 1.0
"""The seconds that a turn which is over waits for its caller to take the news."""


class Caller(Protocol):
    async def text(self, piece: str, /) -> None: ...

    async def retract(self) -> None:
        """Take back the text of the reply that the model was writing."""

    async def call(self, id: str, name: str, /) -> None: ...

    async def result(self, id: str, /) -> None: ...

    async def end(self, how: Ending, /) -> None: ...


class Screen:
    """One turn's events, one after another. A slow caller slows the turn. One that raises is dropped."""

    def __init__(self, caller: Caller | None) -> None:
        self._caller = caller
        self._reply = ""
        self._telling = asyncio.Lock()
        self.waiting: set[str] = set()
        """The calls that have been shown before a pause."""

    @property
    def is_watched(self) -> bool:
        return self._caller is not None

    async def show(self, text: str) -> None:
        """The current reply's text so far. An attempt begins with none, which takes back the last one's."""
        if not text.startswith(self._reply):
            self._reply = ""
            await self._tell(lambda caller: caller.retract())
        piece, self._reply = text[len(self._reply) :], text
        if piece:
            await self._tell(lambda caller: caller.text(piece))

    async def keep(self, text: str) -> None:
        """The reply is whole, so its text stays."""
        await self.show(text)
        self._reply = ""

    async def call(self, id: str, name: str) -> None:
        if id in self.waiting:
            self.waiting.remove(id)
            return
        await self._tell(lambda caller: caller.call(id, name))

    async def result(self, id: str) -> None:
        await self._tell(lambda caller: caller.result(id))

    async def end(self, how: Ending) -> None:
        await self._tell(lambda caller: caller.end(how))

    async def _tell(self, event: Callable[[Caller], Awaitable[None]]) -> None:
        """The caller's error is neither the provider's nor a tool's, so it must not reach their handlers."""
        async with self._telling:
            if self._caller is not None:
                try:
                    await event(self._caller)
                except Exception:
                    self._caller = None


_current: ContextVar[Screen] = ContextVar("screen")


def screen() -> Screen:
    """That of the running turn. Its tasks inherit it, and a sub-agent's turn has its own."""
    return _current.get(None) or Screen(None)


@asynccontextmanager
async def shown_to(caller: Caller | None) -> AsyncIterator[None]:
    """Play a turn in this block. Its one ending is shown last, and so after its answer has been stored."""
    token = _current.set(its := Screen(caller))
    try:
        yield
    except Waiting:
        await its.end("paused")
        raise
    except (Exception, asyncio.CancelledError) as error:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_EVENT):
                await its.end("failed" if isinstance(error, Exception) else "cancelled")
        raise
    else:
        await its.end("completed")
    finally:
        _current.reset(token)
