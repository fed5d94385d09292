"""The rooms in the store, one key each."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..store import Store
from .errors import NoSuchRoom
from .record import Room

PREFIX = "rooms/"


class Archive:
    """It caches nothing: a write that raises may have landed, and only the store knows."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._writing = asyncio.Lock()
        self._removed: set[str] = set()

    async def ids(self) -> list[str]:
        return [key.removeprefix(PREFIX) for key in await self._store.keys(PREFIX)]

    async def load(self, room_id: str) -> Room:
        stored = await self._store.get(PREFIX + room_id)
        if stored is None:
            raise NoSuchRoom(f"There is no room {room_id!r}.")
        return Room.decode(PREFIX + room_id, stored)

    async def save(self, room: Room) -> None:
        await self._store.put(PREFIX + room.id, room.encode())

    @asynccontextmanager
    async def edit(self, room_id: str) -> AsyncIterator[Room]:
        """Change the room as it is now, so that a slow turn undoes no rename and no disband."""
        async with self._writing:
            room = await self.load(room_id)
            yield room
            await self.save(room)

    async def remove(self, room_id: str) -> None:
        async with self._writing:
            await self._store.delete(PREFIX + room_id)
            self._removed.add(room_id)

    def require(self, room_id: str) -> None:
        """Stop work on a room that was removed meanwhile. It is cheap enough for every poll."""
        if room_id in self._removed:
            raise NoSuchRoom(f"The room {room_id!r} has been disbanded.")
