"""A `Store` in a SQLite file."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

_APPLICATION_ID = int.from_bytes(b"AgCt")
_VERSION = 1


class SqliteStore:
    """Keeps the file locked until `close`: a second process would resume turns that are still running.

    A file of another program, or of a newer version, is refused with an `OSError` and left as it is.
    """

    def __init__(self, path: Path | str) -> None:
        self._records = SqliteRecords(path)
        # There is one connection, so an outsider's write would otherwise join an open transaction.
        self._lock = asyncio.Lock()
        try:
            self._claim(path)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self._records.connection.close()

    async def get(self, key: str) -> bytes | None:
        async with self._lock:
            return await self._records.get(key)

    async def put(self, key: str, value: bytes) -> None:
        async with self._lock:
            await self._records.put(key, value)

    async def delete(self, key: str) -> None:
        async with self._lock:
            await self._records.delete(key)

    async def keys(self, prefix: str = "") -> list[str]:
        async with self._lock:
            return await self._records.keys(prefix)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["SqliteRecords"]:
        async with self._lock:
            self._records.execute("BEGIN IMMEDIATE")
            try:
                yield self._records
                self._records.execute("COMMIT")
            finally:
                if self._records.connection.in_transaction:
                    self._records.execute("ROLLBACK")

    def _claim(self, path: Path | str) -> None:
        execute = self._records.execute
        execute("BEGIN EXCLUSIVE")
        [(application,)] = execute("PRAGMA application_id")
        [(version,)] = execute("PRAGMA user_version")
        if not (application or version or execute("SELECT 1 FROM sqlite_master")):
            execute("CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
            execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            execute(f"PRAGMA user_version = {_VERSION}")
        elif application != _APPLICATION_ID:
            raise OSError(f"{path} is another program's database.")
        elif version != _VERSION:
            raise OSError(f"{path} has format {version}, and this version reads only format {_VERSION}.")
        execute("PRAGMA locking_mode = EXCLUSIVE")
        execute("COMMIT")


class SqliteRecords:
    """Statements run on the event loop. They are short, and a cancelled one is never left half done."""

    def __init__(self, path: Path | str) -> None:
        self._path = path
        try:
            self.connection = sqlite3.connect(path, isolation_level=None, timeout=0)
        except sqlite3.Error as error:
            raise OSError(f"{path}: {error}.") from error

    def execute(self, statement: str, *values: object) -> list[Any]:
        try:
            return self.connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            raise OSError(f"{self._path}: {'another process is using it' if busy else error}.") from error

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Inside a transaction: a block whose writes are undone if it raises. Blocks may nest."""
        self.execute("SAVEPOINT block")
        try:
            yield
        except BaseException:
            if self.connection.in_transaction:  # on a full disk, SQLite may have rolled back all of it
                self.execute("ROLLBACK TO block")
            raise
        finally:
            if self.connection.in_transaction:
                self.execute("RELEASE block")

    async def get(self, key: str) -> bytes | None:
        rows = self.execute("SELECT CAST(value AS BLOB) FROM records WHERE key = ?", key)
        return rows[0][0] if rows else None

    async def put(self, key: str, value: bytes) -> None:
        self.execute("INSERT OR REPLACE INTO records VALUES (?, ?)", key, value)

    async def delete(self, key: str) -> None:
        self.execute("DELETE FROM records WHERE key = ?", key)

    async def keys(self, prefix: str = "") -> list[str]:
        rows = self.execute("SELECT key FROM records WHERE instr(key, ?) = 1 ORDER BY key", prefix)
        return [key for (key,) in rows]
