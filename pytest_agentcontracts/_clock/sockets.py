"""Stand-ins for a socket's methods. They park a thread that would block, and note who has said what."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import struct
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import internals
from .managed import Owner, current, member
from .peers import PEERS, End, Peer, is_readable, service_at, wait_for

_NAMES = (
    "connect",
    "connect_ex",
    "listen",
    "accept",
    "send",
    "sendall",
    "sendmsg",
    "recv",
    "recv_into",
    "recvfrom",
)
_real = {
    name: getattr(socket.socket, name)
    for name in (*_NAMES, "detach", internals.SOCKET_CLOSE)
    if hasattr(socket.socket, name)
}
_socketpair = socket.socketpair


@dataclass(eq=False)
class Line(End):
    """The client's end of a connection to the harness's server, which compares its own counts with these."""

    sock: Any = None
    port: int = 0


provider_ports: set[int] = set()

_owners: dict[int, Owner | None] = {}  # by port, and kept after the close: the request may yet be read
_listeners: dict[int, tuple[weakref.ref[socket.socket], object]] = {}
_callers: dict[object, End] = {}  # the clients of our own listeners that have not been accepted yet


def _lines() -> list[Line]:
    return [one for one in list(PEERS.by_descriptor.values()) if isinstance(one, Line)]


def own_ports() -> list[int]:
    """Those on which the harness or the adapter's import listens."""
    return [*provider_ports, *(port for _, port in _listeners.values() if isinstance(port, int))]


def has_connections() -> bool:
    return bool(_lines())


def is_known(port: int) -> bool:
    """Whether a connection to the harness's server comes from a Python socket of this process."""
    return port in _owners


def owner_of(port: int) -> Owner | None:
    return _owners.get(port)


def connections() -> list[dict[str, int]]:
    """The counts of each open connection to the provider. Bytes that wait to be read have arrived."""
    found = []
    for line in _lines():
        waiting: bytes | None = b""
        if is_readable(line.sock.fileno()):
            waiting = None
            with contextlib.suppress(OSError):
                waiting = _real["recv"](line.sock, 1 << 20, socket.MSG_PEEK) or None
        if waiting is not None:
            found.append({"port": line.port, "sent": line.sent, "received": line.received + len(waiting)})
    return found


def forget() -> None:
    for table in (PEERS.by_descriptor, PEERS.watchers, _owners, _listeners, _callers):
        table.clear()


def shut_listeners() -> None:
    """Free the ports on which the adapter's import has begun to listen."""
    for reference, _ in list(_listeners.values()):
        if (sock := reference()) is not None:
            with contextlib.suppress(OSError):  # which also ends a wait in `accept`
                sock.shutdown(socket.SHUT_RDWR)
            sock.close()


def _port(address: Any) -> object:
    """What tells one listener of this machine from another."""
    return address[1] if isinstance(address, tuple) else address


def _send_at_once(sock: socket.socket) -> None:
    """With Nagle's algorithm the kernel would hold bytes back for a while, which looks like idleness."""
    with contextlib.suppress(OSError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _connecting(real: Callable[..., Any]) -> Callable[..., Any]:
    def connect(sock: socket.socket, address: Any) -> Any:
        known: Peer | End = End()  # a datagram is owed no answer
        if sock.type == socket.SOCK_STREAM:
            _send_at_once(sock)
            known = _client_of(sock, _port(address))
        PEERS.by_descriptor[sock.fileno()] = known
        return real(sock, address)

    return connect


def _client_of(sock: socket.socket, port: object) -> Peer | End:
    if port not in provider_ports and all(port != one for _, one in list(_listeners.values())):
        return End() if PEERS.is_in_the_tree(port) else Peer(service_at(port))
    if sock.family not in (socket.AF_INET, socket.AF_INET6):
        return End()  # the kernel delivers these bytes before `send` returns
    with contextlib.suppress(OSError):  # it is bound already
        sock.bind(("127.0.0.1" if sock.family == socket.AF_INET else "::", 0))  # to be known to the server
    own = sock.getsockname()[1]
    if port in provider_ports:
        _owners[own] = current().owner
        return Line(sock=sock, port=own)
    _callers[own] = End()
    return _callers[own]


def _listen(sock: socket.socket, *args: Any) -> None:
    _real["listen"](sock, *args)
    _listeners[sock.fileno()] = weakref.ref(sock), _port(sock.getsockname())
    PEERS.by_descriptor[sock.fileno()] = End()


def _accept(sock: socket.socket) -> tuple[socket.socket, Any]:
    PEERS.by_descriptor.setdefault(sock.fileno(), End())
    _await_input(sock)
    accepted, address = _real["accept"](sock)
    _send_at_once(accepted)
    end = PEERS.by_descriptor[accepted.fileno()] = End(other=_callers.pop(_port(address), None))
    if end.other is not None:
        end.other.other = end
    return accepted, address


def socketpair(*args: Any, **kwargs: Any) -> tuple[socket.socket, socket.socket]:
    pair = _socketpair(*args, **kwargs)
    PEERS.by_descriptor.update({one.fileno(): End() for one in pair})
    return pair


def _known(sock: socket.socket) -> Peer | End:
    """A socket that was connected before the stand-ins were in place is met at its first use."""
    if (known := PEERS.by_descriptor.get(sock.fileno())) is None:
        known = Peer("a local service") if sock.type == socket.SOCK_STREAM and member() else End()
        if member() is not None:
            PEERS.by_descriptor[sock.fileno()] = known
    return known


def _sending(real: Callable[..., Any]) -> Callable[..., Any]:
    def send(sock: socket.socket, data: Any, *args: Any) -> Any:
        count, known = real(sock, data, *args), _known(sock)
        if isinstance(known, End):
            known.sent += memoryview(data).nbytes if count is None else count
        else:
            known.sent(data if isinstance(data, bytes | bytearray | memoryview) else b"")
        return count

    return send


def _receiving(name: str) -> Callable[..., Any]:
    flags_at = 2 if name == "recv_into" else 1

    def receive(sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        known, flags = _known(sock), kwargs.get("flags", args[flags_at] if len(args) > flags_at else 0)
        if not flags & getattr(socket, "MSG_DONTWAIT", 0):
            _await_input(sock)
        received = _real[name](sock, *args, **kwargs)
        if isinstance(known, Peer):
            known.received()
        elif not flags & socket.MSG_PEEK:
            data = received[0] if isinstance(received, tuple) else received
            known.received += data if isinstance(data, int) else len(data)
        return received

    return receive


def _await_input(sock: socket.socket) -> None:
    if (thread := member()) is None or (timeout := sock.gettimeout()) == 0:
        return
    limit = _kernel_timeout(sock) if timeout is None else timeout
    if not wait_for(thread, [(sock.fileno(), False)], lambda: is_readable(sock.fileno()), limit):
        raise (
            TimeoutError("timed out") if timeout else BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        )


def _kernel_timeout(sock: socket.socket) -> float | None:
    """What ``SO_RCVTIMEO`` is set to."""
    if sys.platform != "linux":
        return None
    seconds, microseconds = struct.unpack("ll", sock.getsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, 16))
    return float(seconds + microseconds / 1e6) or None


def _letting_go(real: Callable[..., Any]) -> Callable[..., Any]:
    def let_go(sock: socket.socket, *args: Any) -> Any:
        PEERS.forget(sock.fileno())
        _listeners.pop(sock.fileno(), None)
        return real(sock, *args)

    return let_go


METHODS: dict[str, Callable[..., Any]] = {
    "listen": _listen,
    "accept": _accept,
    **{name: _connecting(real) for name, real in _real.items() if name.startswith("connect")},
    **{name: _sending(real) for name, real in _real.items() if name.startswith("send")},
    **{name: _receiving(name) for name in _real if name.startswith("recv")},
    **{name: _letting_go(_real[name]) for name in ("detach", internals.SOCKET_CLOSE)},
}
