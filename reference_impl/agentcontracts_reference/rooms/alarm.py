"""When to read a working member's session again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from .errors import GatewayError
from .gateway import Connection, Gateway

SECOND_LOOKS = (0.25, 0.5, 1.0)
"""A push can overtake the state that it announces, so these short waits follow each."""


class Alarm:
    def __init__(self, backstop: float) -> None:
        self._backstop = backstop
        self._pushed = asyncio.Event()
        self._soon: list[float] = []

    async def wait(self) -> None:
        """Until a push or the backstop. Pushes get lost, so they only ever shorten the wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._soon.pop(0) if self._soon else self._backstop):
                await self._pushed.wait()
        if self._pushed.is_set():
            self._pushed.clear()
            self._soon = list(SECOND_LOOKS)

    async def follow(self, connection: Connection, subscription: str) -> None:
        """Ring for any push. It may name a live id whose snapshot is still on its way to us."""
        with suppress(OSError):
            while await connection.next_event(subscription) is not None:
                self._pushed.set()


@asynccontextmanager
async def listening(gateway: Gateway, backstop: float) -> AsyncIterator[Alarm]:
    """An alarm that pushes ring while the block lasts. If there are none to be had, it only polls."""
    alarm, subscription = Alarm(backstop), None
    with suppress(GatewayError):
        subscription = await gateway.call("subscribe")
    if subscription is None:
        yield alarm
        return
    follower = asyncio.create_task(alarm.follow(gateway.connection, subscription))
    try:
        yield alarm
    finally:
        follower.cancel()
        await gateway.tidy("unsubscribe", subscription=subscription)
        await asyncio.wait([follower])
