"""The client of the daemon that runs a task's delegates, its *leaves*."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Protocol

_RECONNECT_AFTER = 2.0
_PROBE_TIMEOUT = 10.0
_RELEASE_ATTEMPTS = 5


class Wake(Protocol):
    """News from a leaf. Ids grow."""

    @property
    def id(self) -> int: ...

    @property
    def kind(self) -> str: ...

    @property
    def news(self) -> str: ...


class Daemon(Protocol):
    """A dead socket is a `ConnectionError`, and a refusal is a `PermissionError`."""

    async def connect(self) -> int: ...

    async def close(self, connection: int, /) -> None: ...

    async def probe(self, connection: int, leaf: str, /) -> str | None: ...

    async def wait(self, connection: int, leaf: str, /, *, after: int) -> Wake | None: ...

    async def release(self, connection: int, task: str, /) -> None: ...


class Delegates:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    async def state(self, leaf: str) -> str | None:
        """The daemon's word on the leaf. `None` is no proof that it lives, and none that it has ended."""
        try:
            async with asyncio.timeout(_PROBE_TIMEOUT), self._connection() as connection:
                return await self._daemon.probe(connection, leaf)
        except OSError:
            return None

    async def next_wake(self, leaf: str, after: int) -> Wake:
        """Outlasts a dead socket, which says nothing about the leaf. A refusal is raised."""
        while True:
            with suppress(ConnectionError):
                async with self._connection() as connection:
                    if wake := await self._daemon.wait(connection, leaf, after=after):
                        return wake
            await asyncio.sleep(_RECONNECT_AFTER)

    async def release(self, task: str) -> None:
        """Never raises: the task has its outcome by now, and a daemon that is down must not hide it."""
        for _ in range(_RELEASE_ATTEMPTS):
            with suppress(OSError):
                async with self._connection() as connection:
                    return await self._daemon.release(connection, task)
            await asyncio.sleep(_RECONNECT_AFTER)
        return None

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[int]:
        connection = await self._daemon.connect()
        try:
            yield connection
        finally:
            with suppress(OSError):  # shielded, as a cancel that lands just now would leak the socket
                await asyncio.shield(self._daemon.close(connection))
