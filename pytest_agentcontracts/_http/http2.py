"""HTTP/2 without TLS, for a client that opens with it, as AWS's JavaScript client does.

Each stream is served as a connection of HTTP/1.1 is. Where that would be reset, the stream is.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError

from .background import services
from .router import Exchange, HttpRequest
from .tunnel import Tunnel

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HEADER, _GOAWAY = 9, 7

Respond = Callable[[Exchange, Callable[[bytes], Awaitable[None]]], Awaitable[None]]


class Http2:
    """``answer`` gives a request's response, and ``relay`` passes its body to a function, piece by piece."""

    def __init__(
        self,
        tunnel: Tunnel,
        answer: Callable[[HttpRequest], Awaitable[Exchange]],
        relay: Respond,
        check_size: Callable[[int], None],
    ) -> None:
        self._tunnel, self._answer, self._relay, self._check_size = tunnel, answer, relay, check_size
        self._h2 = H2Connection(H2Configuration(client_side=False, header_encoding="latin-1"))
        self._arriving: dict[int, tuple[HttpRequest, bytearray]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}
        self._has_room, self._in_order = asyncio.Event(), asyncio.Lock()

    async def serve(self) -> None:
        """Until the client leaves, which cancels this, or breaks the protocol."""
        self._h2.initiate_connection()
        unread = bytearray()
        try:
            with contextlib.suppress(ProtocolError):
                while True:
                    await self._tunnel.wait()
                    unread += self._tunnel.take()
                    for event in self._h2.receive_data(_take_frames(unread)):
                        self._take(event)
                    await self._flush()
            await self._flush()
        finally:
            for task in self._answering.values():
                task.cancel()

    def _take(self, event: events.Event) -> None:
        number: int = getattr(event, "stream_id", 0)
        if isinstance(event, events.RequestReceived):
            headers = {str(name): str(value) for name, value in event.headers or ()}
            url = urlsplit(headers.get(":path", ""))
            headers.setdefault("host", headers.get(":authority", ""))
            request = HttpRequest(headers[":method"], unquote(url.path), url.query, headers)
            self._arriving[number] = request, bytearray()
        elif isinstance(event, events.DataReceived):
            self._h2.acknowledge_received_data(event.flow_controlled_length or 0, number)
            self._arriving[number][1].extend(event.data or b"")
            self._check_size(len(self._arriving[number][1]))
        elif isinstance(event, events.StreamEnded):
            request, body = self._arriving.pop(number)
            self._answering[number] = services().spawn(
                self._respond(number, replace(request, body=bytes(body)))
            )
            self._answering[number].add_done_callback(lambda _: self._end(number))
            self._tunnel.set_waiting(True)
        elif isinstance(event, events.StreamReset):
            self._arriving.pop(number, None)
            if task := self._answering.get(number):
                task.cancel()
        self._has_room.set()  # a window may have grown

    def _end(self, number: int) -> None:
        del self._answering[number]
        self._tunnel.set_waiting(bool(self._answering))

    async def _respond(self, number: int, request: HttpRequest) -> None:
        with contextlib.suppress(OSError, ProtocolError):  # the client has gone
            try:
                with contextlib.closing(await self._answer(request)) as response:
                    self._h2.send_headers(
                        number, [(":status", str(response.status)), *response.headers.items()]
                    )
                    await self._flush()
                    if request.method != "HEAD":
                        await self._relay(response, lambda data: self._send(number, data))
                self._h2.end_stream(number)
            except OSError:
                self._h2.reset_stream(number, ErrorCodes.INTERNAL_ERROR)
            await self._flush()

    async def _send(self, number: int, data: bytes) -> None:
        while data:
            if (
                room := min(self._h2.local_flow_control_window(number), self._h2.max_outbound_frame_size)
            ) > 0:
                self._h2.send_data(number, data[:room])
                data = data[room:]
                await self._flush()
            else:
                self._has_room.clear()
                await self._has_room.wait()

    async def _flush(self) -> None:
        async with self._in_order:
            await self._tunnel.send(self._h2.data_to_send())


def _take_frames(unread: bytearray) -> bytes:
    """Remove the whole frames from the buffer, and give all of them but a GOAWAY.

    A client may send one right after its request, to say that no other will follow. h2 would take that for
    the end of the connection, and send no answer.
    """
    taken = bytearray()
    while len(unread) >= _HEADER:
        is_preface = unread.startswith(_PREFACE[:_HEADER])
        size = len(_PREFACE) if is_preface else _HEADER + int.from_bytes(unread[:3], "big")
        if len(unread) < size:
            break
        if is_preface or unread[3] != _GOAWAY:
            taken += unread[:size]
        del unread[:size]
    return bytes(taken)
