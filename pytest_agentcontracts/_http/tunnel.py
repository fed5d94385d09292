"""A connection to the harness's server that speaks another protocol than HTTP/1.1, such as a database's."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from .background import services
from .tls import Tls


@dataclass(eq=False)
class Peer:
    """A client of the server, with the counts that show whether bytes are on their way."""

    sock: socket.socket
    port: int
    read: int = 0
    written: int = 0
    task: asyncio.Task[None] | None = None
    asked_at: float | None = None
    """When its request arrived, while that is being answered."""
    is_sending: bool = False
    tls: Tls | None = None
    life: object = None
    """The incarnation that it belongs to."""


class Tunnel:
    """The client's side of such a connection. When it leaves, the task that serves it is cancelled."""

    def __init__(self, peer: Peer, now: Callable[[], float], stir: Callable[[], None]) -> None:
        self._peer, self._now, self._stir, self._loop = peer, now, stir, services().loop
        self._unread = bytearray()
        self._news = asyncio.Event()

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        self._loop.add_reader(self._peer.sock, self._read)
        try:
            yield
        finally:
            self._loop.remove_reader(self._peer.sock)

    def _read(self) -> None:
        try:
            data = self._peer.sock.recv(1 << 18)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._peer.read += len(data)
        self._unread += data
        self._stir()
        self._news.set()
        if not data and self._peer.task is not None:
            self._loop.remove_reader(self._peer.sock)
            self._loop.call_soon(self._peer.task.cancel)  # after it has had a look at the last bytes

    def take(self) -> bytes:
        """What the client has sent since the last call."""
        data, self._unread = bytes(self._unread), bytearray()
        return data

    def set_waiting(self, is_waiting: bool) -> None:
        """Say whether the client is owed an answer. If the clock cannot see it, time passes only then."""
        if not is_waiting or self._peer.asked_at is None:
            self._peer.asked_at = self._now() if is_waiting else None

    async def wait(self, other: socket.socket | None = None) -> None:
        """Until there is something to ``take``, or the other socket can be read."""
        if not self._unread:
            self._news.clear()
            with contextlib.ExitStack() as watching:
                if other is not None:
                    self._loop.add_reader(other, self._news.set)
                    watching.callback(self._loop.remove_reader, other)
                await self._news.wait()

    async def send(self, data: bytes) -> None:
        if data:
            self._peer.written += len(data)
            self._stir()
            await self._loop.sock_sendall(self._peer.sock, data)


Protocols = Callable[[bytes], Callable[[Tunnel], Awaitable[None]] | None]
"""Given a connection's first bytes, the function that serves it. ``None`` leaves it to HTTP."""
