"""The front end for every other client and process: a real HTTP server on 127.0.0.1.

Connections are kept alive until a crash or the end of the scenario. Announcing `connection: close` would be
simpler, but then Node's fetch takes a reset for the end of the body.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import http
import os
import socket
import ssl
import struct
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import h11

from .._clock import managed, sockets
from .._clock.managed import MUTEX, Watch
from .._clock.peers import is_readable
from .._kernel.core import CALLER, Core, Life
from . import endpoint, tls
from .background import services
from .guard import is_local
from .router import Exchange, HttpRequest, HungUp, Router
from .tunnel import Peer, Protocols, Tunnel

DELIVERY = 0.25
"""Real seconds that bytes may take to cross the loopback. Counts that differ for longer are let pass."""


REACTION = 0.25
"""The seconds that a client in native code or another process gets before its stream is reset.

It may rest between the steps of its own scheduler, on timers of a few milliseconds. A reset that came before
those would make it drop text which it has received.
"""


class Loopback:
    def __init__(self, core: Core, router: Router, *, clients_are_remote: bool) -> None:
        self.activity = 0
        """Goes up whenever a client may have something new to read."""
        self.protocols: Protocols | None = None
        """Databases share this port, so that their bytes are counted like the provider's, in any process."""
        self.on_unseen_client: Callable[[int], None] = lambda port: None
        """Is told of each request to the model from a client whose waits the clock cannot see."""
        self.tls: ssl.SSLContext | None = None
        """For the origins that the router stands in for. To those, this server is also a proxy."""
        self.on_refused: Callable[[str, int], object] = lambda host, port: None
        """Is told of each other host for which a client has taken it to be one."""
        self.life_at: Callable[[int], Life] = lambda port: core.current
        """The incarnation that has a connection from this port in another process."""
        self._core, self._router, self._services = core, router, services()
        self._clients_are_remote = clients_are_remote
        self._listener = endpoint.listener()
        self._peers: dict[int, Peer] = {}
        self._counted: set[int] = set()
        """The ports of the clients that count their bytes. Others use native code, or another process."""
        self._excused: object = None
        self._difference: object = None
        self._watch = Watch(self._is_called, self._answer_the_door)

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        self.hang_up()
        sockets.provider_ports.add(endpoint.port())
        self._core.clock.watches.append(self._watch)
        self._core.clock.outside.is_served = lambda: self.waiting_stranger() is not None
        self._core.clock.is_in_flight = lambda: any(one.is_sending for one in list(self._peers.values()))
        _serving[:] = [self]
        try:
            yield
        finally:
            _serving.clear()
            self.hang_up()

    def hang_up(self, only: Life | None = None) -> None:
        """On every client, also those that have not been let in yet. Or else ``only`` on one's own."""
        for sock, _ in self._arrivals() if only is None else ():
            sock.close()
        for peer in list(self._peers.values()):
            if peer.task is not None and only in (None, peer.life):
                self._services.soon(self._core.clock, peer.task.cancel)

    # Time must not pass while bytes are on their way.

    def is_behind(self, connections: Iterable[Mapping[str, int]], life: Life | None = None) -> bool:
        """Whether the clients' counts differ from ours, with nothing here that waits to be read.

        A ``life`` in a process of its own has counted only its own connections, and no other replica's.
        """
        theirs = {one["port"]: (one["sent"], one["received"]) for one in connections}
        self._counted.update(theirs)
        peers = [one for one in list(self._peers.values()) if life is None or one.life in (None, life)]
        ours = {one.port: (one.read, one.written) for one in peers if self._counts(one)}
        if theirs == ours or self._excused == (theirs, ours):
            return False
        self._difference = (theirs, ours)
        return not self.has_input()

    def _counts(self, peer: Peer) -> bool:
        return peer.port in self._counted or sockets.is_known(peer.port)

    def _is_stranger(self, peer: Peer) -> bool:
        return not self._counts(peer) and not self._core.clock.page.process_at(peer.port)

    def waiting_stranger(self) -> Peer | None:
        """Of the clients whose waits the clock cannot see, the one that has waited longest for an answer."""
        waiting = [one for one in list(self._peers.values()) if one.asked_at is not None]
        return min(filter(self._is_stranger, waiting), key=lambda one: one.asked_at or 0, default=None)

    def forget_clients(self) -> None:
        """In a process that the runtime has forked, whose copies would keep these connections open."""
        for peer in self._peers.values():
            os.close(peer.sock.detach())

    def excuse(self) -> None:
        self._excused = self._difference

    def has_input(self) -> bool:
        ends = [self._listener, *(peer.sock for peer in list(self._peers.values()))]
        return any(is_readable(end.fileno()) for end in ends)

    def _is_called(self) -> bool:
        in_use = self._peers or sockets.has_connections()
        if in_use and not self._clients_are_remote and not self._core.clock.is_real:
            deadline = managed.real_monotonic() + DELIVERY
            while self.is_behind(sockets.connections()):
                managed.real_sleep(0.0005)
                if managed.real_monotonic() > deadline:
                    self.excuse()
        return is_readable(self._listener.fileno())

    def _answer_the_door(self) -> None:
        self._services.soon(self._core.clock, self._accept)

    def _arrivals(self) -> Iterator[tuple[socket.socket, Any]]:
        with contextlib.suppress(OSError):
            while is_readable(self._listener.fileno()):
                yield self._listener.accept()

    def _accept(self) -> None:
        for sock, (_, port) in self._arrivals():
            sock.setblocking(False)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer = self._peers[port] = Peer(sock, port)
            peer.task = self._services.spawn(self._converse(peer))
            peer.task.add_done_callback(lambda _, peer=peer: self._part(peer))  # type: ignore[misc]
        self.activity += 1
        with MUTEX:
            self._core.clock.watches.insert(0, self._watch)

    def _part(self, peer: Peer) -> None:
        self._services.loop.remove_reader(peer.sock)
        peer.sock.close()
        self._peers.pop(peer.port, None)
        self.activity += 1

    # HTTP

    async def _converse(self, peer: Peer) -> None:
        caller: Any = sockets.owner_of(peer.port) or self.life_at(peer.port)
        peer.life = caller
        if caller.dead:
            return None
        CALLER.set(caller)
        parser = h11.Connection(h11.SERVER)
        try:
            if serve := self._other_protocol(peer, await self._peek(peer)):
                tunnel = Tunnel(peer, lambda: self._core.clock.now, self.stir)
                with tunnel.listening():
                    return await serve(tunnel)
            await self._begin_http(peer, parser)
            if parser.our_state is h11.SWITCHED_PROTOCOL:
                await self._begin_http(peer, parser := h11.Connection(h11.SERVER))
            while parser.our_state is parser.their_state is h11.DONE:
                parser.start_next_cycle()
                await self._exchange(peer, parser)
        except HungUp:
            pass
        except h11.RemoteProtocolError as problem:
            await self._refuse(peer, parser, problem)
        except OSError:
            with contextlib.suppress(OSError):  # closing with no lingering sends a reset
                peer.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _other_protocol(self, peer: Peer, opening: bytes) -> Callable[[Tunnel], Awaitable[None]] | None:
        if not opening.startswith(b"PRI * "):
            return self.protocols(opening) if self.protocols else None
        from .http2 import Http2  # few clients need it

        answer, relay = functools.partial(self._answer, peer), functools.partial(self._relay, peer)
        return lambda tunnel: Http2(tunnel, answer, relay, self._core.usage.check_request).serve()

    async def _begin_http(self, peer: Peer, parser: h11.Connection) -> None:
        if self.tls is not None and tls.is_opening(await self._peek(peer)):
            peer.tls = tls.Tls(self.tls)
        await self._exchange(peer, parser)

    async def _peek(self, peer: Peer) -> bytes:
        spoken = asyncio.Event()
        self._services.loop.add_reader(peer.sock, spoken.set)
        await spoken.wait()
        self._services.loop.remove_reader(peer.sock)
        return peer.sock.recv(8, socket.MSG_PEEK)

    def stir(self) -> None:
        """Have a runtime in another process look for input."""
        self.activity += 1

    async def _exchange(self, peer: Peer, parser: h11.Connection) -> None:
        request, body = await self._receive(peer, parser)
        is_a_tunnel = request.method == b"CONNECT"
        url = urlsplit("//" * is_a_tunnel + request.target.decode("latin-1"))
        if (is_a_tunnel or url.scheme) and not (
            self._router.stands_in_for(url.netloc) or is_local(url.hostname)
        ):
            self.on_refused(url.hostname or "", url.port or 80)
            raise ConnectionResetError
        if is_a_tunnel:
            await self._send(peer, parser, _head(200, {}))
            return
        self._services.loop.add_reader(peer.sock, self._notice_departure, peer, parser)
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        received = HttpRequest(request.method.decode(), unquote(url.path), url.query, headers, body)
        peer.asked_at = self._core.clock.now
        connection = await self._answer(peer, received)
        with contextlib.closing(connection):
            await self._respond(peer, parser, connection, with_body=request.method != b"HEAD")
        peer.asked_at = None
        self._services.loop.remove_reader(peer.sock)

    async def _answer(self, peer: Peer, request: HttpRequest) -> Exchange:
        if self._is_stranger(peer) and not self._router.is_mounted(request):
            self.on_unseen_client(peer.port)
        return await self._router.serve(request)

    async def _receive(self, peer: Peer, parser: h11.Connection) -> tuple[h11.Request, bytes]:
        request, body = None, bytearray()
        while not isinstance(event := parser.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                if parser.they_are_waiting_for_100_continue:
                    await self._send(peer, parser, h11.InformationalResponse(status_code=100, headers=[]))
                data = await self._services.loop.sock_recv(peer.sock, 1 << 18)
                peer.read += len(data)
                self.activity += 1
                if (text := peer.tls.decrypt(data) if peer.tls else data) is None:
                    await self._write(peer, b"")  # the handshake goes on
                else:
                    peer.is_sending = True
                    parser.receive_data(text)
            elif isinstance(event, h11.Request):
                request = event
            elif isinstance(event, h11.Data):
                body += event.data
                self._core.usage.check_request(len(body))
            else:
                raise HungUp
        assert request is not None
        peer.is_sending = False
        return request, bytes(body)

    def _notice_departure(self, peer: Peer, parser: h11.Connection) -> None:
        text: bytes | None = b""
        with contextlib.suppress(OSError):
            data = peer.sock.recv(1 << 16)
            peer.read += len(data)
            text = peer.tls.decrypt(data) if peer.tls else data
        if text:
            parser.receive_data(text)
        elif text is not None and peer.task is not None:
            self._services.loop.remove_reader(peer.sock)
            peer.task.cancel()

    async def _respond(
        self, peer: Peer, parser: h11.Connection, connection: Exchange, with_body: bool
    ) -> None:
        await self._send(peer, parser, _head(connection.status, connection.headers))
        if with_body:
            await self._relay(peer, connection, lambda data: self._send(peer, parser, h11.Data(data=data)))
        await self._send(peer, parser, h11.EndOfMessage())

    async def _relay(
        self, peer: Peer, connection: Exchange, send: Callable[[bytes], Awaitable[None]]
    ) -> None:
        try:
            while data := await connection.read(None):
                await send(data)
                if connection.is_stream:  # the client gets each piece by itself, and before any reset
                    await self._core.sleep(1e-6)
        except OSError:
            if connection.is_stream and not self._counts(peer):
                await self._core.sleep(REACTION)
            raise

    async def _refuse(self, peer: Peer, parser: h11.Connection, problem: h11.RemoteProtocolError) -> None:
        with contextlib.suppress(OSError, h11.LocalProtocolError):
            await self._send(peer, parser, _head(problem.error_status_hint, {"content-type": "text/plain"}))
            await self._send(peer, parser, h11.Data(data=str(problem).encode()))
            await self._send(peer, parser, h11.EndOfMessage())

    async def _send(self, peer: Peer, parser: h11.Connection, event: h11.Event) -> None:
        await self._write(peer, parser.send(event) or b"")

    async def _write(self, peer: Peer, text: bytes) -> None:
        if data := peer.tls.encrypt(text) if peer.tls else text:
            peer.written += len(data)
            self.activity += 1
            await self._services.loop.sock_sendall(peer.sock, data)


_serving: list[Loopback] = []


def _after_fork() -> None:
    while _serving:
        _serving.pop().forget_clients()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _head(status: int, headers: Mapping[str, str]) -> h11.Response:
    reason = next((known.phrase for known in http.HTTPStatus if known == status), "Error")
    return h11.Response(status_code=status, reason=reason, headers=[*headers.items()])
