"""A gateway of which several run on one inbox."""

import asyncio
from contextlib import suppress

from ..gateway import INBOX, Gateway, Letter, Send
from ..store import Store
from .agent import ReplicatedAgent
from .leases import LIFETIME, Interrupted


class ReplicatedGateway(Gateway):
    """Each that knows of a message waits for its lease, so another takes it up if its holder dies."""

    def __init__(self, agent: ReplicatedAgent, store: Store, send: Send) -> None:
        super().__init__(agent, store, send)
        self._replica = agent

    async def _see_through(self, letter: Letter) -> None:
        while not self._replica.is_closing:
            with suppress(OSError, Interrupted):
                if lease := await self._replica.leases.take(INBOX + letter.id):
                    async with self._replica.holding(lease):
                        return await self._unless_done(letter)
            await asyncio.sleep(LIFETIME / 3)
        return None

    async def _unless_done(self, letter: Letter) -> None:
        if (stored := await self._load(self._store, INBOX + letter.id)) and stored.is_done:
            del self._working[letter.id]
        else:
            await super()._see_through(letter)
