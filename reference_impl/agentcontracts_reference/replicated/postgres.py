"""A `Store` in Postgres, which several machines can share. It needs psycopg."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg

_TABLE = "CREATE TABLE IF NOT EXISTS records (key text PRIMARY KEY, value bytea NOT NULL)"
_ONE_WRITER = "SELECT pg_advisory_xact_lock(1097286516)"
_OPTIONS = "-c idle_in_transaction_session_timeout=10s"
"""Or a process that is paused within a transaction would keep all the others from writing."""


class PostgresRecords:
    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self._connection = connection

    async def get(self, key: str, /) -> bytes | None:
        cursor = await self._connection.execute("SELECT value FROM records WHERE key = %s", [key])
        return bytes(row[0]) if (row := await cursor.fetchone()) else None

    async def put(self, key: str, value: bytes, /) -> None:
        upsert = "INSERT INTO records VALUES (%s, %s) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        await self._connection.execute(upsert, [key, value])

    async def delete(self, key: str, /) -> None:
        await self._connection.execute("DELETE FROM records WHERE key = %s", [key])

    async def keys(self, prefix: str, /) -> list[str]:
        listing = "SELECT key FROM records WHERE starts_with(key, %s) ORDER BY key"
        return [key for (key,) in await (await self._connection.execute(listing, [prefix])).fetchall()]


class PostgresStore:
    """One connection, which is opened again after any failure. Transactions take turns, across processes."""

    def __init__(self, url: str) -> None:
        self._url, self._lock = url, asyncio.Lock()
        self._connection: psycopg.AsyncConnection[Any] | None = None

    async def aclose(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            await connection.close()

    async def get(self, key: str, /) -> bytes | None:
        async with self._connected() as connection:
            return await PostgresRecords(connection).get(key)

    async def keys(self, prefix: str, /) -> list[str]:
        async with self._connected() as connection:
            return await PostgresRecords(connection).keys(prefix)

    async def put(self, key: str, value: bytes, /) -> None:
        async with self.transaction() as records:
            await records.put(key, value)

    async def delete(self, key: str, /) -> None:
        async with self.transaction() as records:
            await records.delete(key)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[PostgresRecords]:
        async with self._connected() as connection:
            await connection.execute(f"BEGIN; {_ONE_WRITER}")
            yield PostgresRecords(connection)
            await connection.execute("COMMIT")

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[psycopg.AsyncConnection[Any]]:
        """Closing the connection is the one rollback that neither fails nor waits."""
        async with self._lock:
            try:
                if self._connection is None:
                    self._connection = await psycopg.AsyncConnection.connect(
                        self._url, autocommit=True, options=_OPTIONS
                    )
                    await self._connection.execute(f"BEGIN; {_ONE_WRITER}; {_TABLE}; COMMIT")
                yield self._connection
            except BaseException as error:
                await self.aclose()
                if isinstance(error, psycopg.Error):
                    raise OSError(f"Postgres: {error}") from error
                raise
