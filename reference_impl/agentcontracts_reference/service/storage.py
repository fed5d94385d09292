"""A store that cannot keep a turn waiting."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from ..store import Records, Store

T = TypeVar("T")

PATIENCE = 30


class Bounded:
    """Each operation has a deadline, and stands alone: one that has failed does not affect the next."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def get(self, key: str, /) -> bytes | None:
        return await self._in_time(self._store.get(key))

    async def put(self, key: str, value: bytes, /) -> None:
        await self._in_time(self._store.put(key, value))

    async def delete(self, key: str, /) -> None:
        await self._in_time(self._store.delete(key))

    async def keys(self, prefix: str, /) -> Sequence[str]:
        return await self._in_time(self._store.keys(prefix))

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Records]:
        async with asyncio.timeout(PATIENCE), self._store.transaction() as records:
            yield records

    async def _in_time(self, operation: Awaitable[T]) -> T:
        """A `TimeoutError` is an `OSError`, as every failure of a store has to be."""
        async with asyncio.timeout(PATIENCE):  # before Python 3.12, `wait_for` can swallow a cancel
            return await operation
