"""An agent that shares its sessions with other processes, and can be shut down in the middle of a turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ..agent import Agent
from ..errors import TurnFailed
from ..provider import Provider
from ..session import Session
from ..store import Store
from .leases import LIFETIME, Lease, Leases

DRAIN = 25.0
"""The seconds that running turns get after SIGTERM. It leaves time to hand over within a grace of 30."""


class Busy(TurnFailed):
    """Nothing has been done. Send the prompt again."""


class ReplicatedAgent(Agent):
    """A turn holds its session's lease. So `resume` waits for a turn that is alive in another process."""

    def __init__(self, provider: Provider, store: Store, *args: Any, **options: Any) -> None:
        super().__init__(provider, store, *args, **options)
        self.leases = Leases(store)
        self.is_closing = False
        self._turns: dict[str, asyncio.Task[Any] | None] = {}
        self._held: set[Lease] = set()
        self._idle = asyncio.Event()

    @asynccontextmanager
    async def session(self, name: str) -> AsyncIterator[Session]:
        """It is read once the lease is ours, since another process may have had the last turn."""
        async with self._locks.setdefault(name, asyncio.Lock()):
            self._turns[name] = asyncio.current_task()
            try:
                async with self.holding(lease := await self._await_lease(name)):
                    yield await Session.load(lease, name)
            finally:
                del self._turns[name]

    @asynccontextmanager
    async def holding(self, lease: Lease) -> AsyncIterator[None]:
        """Work that a shutdown waits for."""
        self._held.add(lease)
        self._idle.clear()
        try:
            async with lease.kept():
                yield
        finally:
            self._held.remove(lease)
            if not self._held:
                self._idle.set()

    async def stop(self, session: str = "default") -> None:
        """The user's stop, wherever the turn is running."""
        if turn := self._turns.get(session):
            turn.cancel()
        else:
            await self.leases.ask_to_stop(session)

    async def shut_down(self) -> None:
        """Take no new turn, and wait for the running ones. Those that are left stay open, as in a crash."""
        self.is_closing = True
        await self._await_idle(DRAIN)
        for lease in self._held:
            lease.give_up()
        await self._await_idle(2)

    async def _await_idle(self, seconds: float) -> None:
        if self._held:
            await asyncio.wait([idle := asyncio.create_task(self._idle.wait())], timeout=seconds)
            idle.cancel()

    async def _await_lease(self, name: str) -> Lease:
        """For long enough that the lease of a dead process lapses."""
        for _ in range(int(LIFETIME) + 5):
            if self.is_closing:
                raise Busy("This process is shutting down.")
            if lease := await self.leases.take(name):
                return lease
            await asyncio.sleep(1)
        raise Busy("Another process is running a turn of this session.")
