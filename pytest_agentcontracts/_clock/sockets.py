"""Whether bytes are in flight on a runtime's sockets.

For a connection to the fake provider that is known exactly, since both ends count their bytes; so a
thread that waits on one is parked, and its timeout is virtual. For any other, to a local database say,
the runtime counts as busy from when it sends until it has been answered.
"""

from __future__ import annotations

import contextlib
import os
import select
import selectors
import socket
import stat
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .clock import Watch, park_watching
from .strands import Owner, current, member, real_monotonic

QUIET = 0.05
"""Real seconds after the last bytes arrived in which more of the same answer may follow."""


@dataclass
class Line:
    """The client's end of a connection to the provider."""

    sock: socket.socket
    port: int
    sent: int = 0
    received: int = 0


provider_ports: set[int] = set()
exact: set[int] = set()
"""The descriptors of the provider's own end."""

_lines: dict[int, Line] = {}
_owners: dict[int, Owner | None] = {}  # by port, and kept after the close: the request may yet be read
# For each other descriptor: when it last received, or None while what it sent is unanswered.
_heard: dict[int, float | None] = {}


def in_flight(key: selectors.SelectorKey) -> bool:
    if key.fd in _lines or key.fd in exact:
        return False
    if key.events & selectors.EVENT_WRITE:
        return True
    if key.fd in _heard:
        heard = _heard[key.fd]
        return heard is None or real_monotonic() - heard < QUIET
    # What a child process is doing behind its pipe cannot be known.
    return os.name == "posix" and not stat.S_ISSOCK(os.fstat(key.fd).st_mode)


def is_readable(sock: socket.socket) -> bool:
    if sock.fileno() < 0:
        return True
    if not hasattr(select, "poll"):  # Windows, where `select` has no limit on a descriptor's number
        return bool(select.select([sock], [], [], 0)[0])
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(0))


def has_connections() -> bool:
    return bool(_lines)


def owner_of(port: int) -> Owner | None:
    return _owners.get(port)


def connections() -> list[dict[str, int]]:
    """The counts of each open connection to the provider. Bytes that wait to be read have arrived."""
    found = []
    for line in list(_lines.values()):
        waiting: bytes | None = b""
        if is_readable(line.sock):
            waiting = None
            with contextlib.suppress(OSError):
                waiting = _real["recv"](line.sock, 1 << 20, socket.MSG_PEEK) or None
        if waiting is not None:
            found.append({"port": line.port, "sent": line.sent, "received": line.received + len(waiting)})
    return found


def forget() -> None:
    _heard.clear()
    _lines.clear()
    _owners.clear()


_NAMES = ("connect", "connect_ex", "send", "sendall", "sendmsg", "recv", "recv_into", "_real_close")
_real = {name: getattr(socket.socket, name) for name in _NAMES if hasattr(socket.socket, name)}


def _connecting(real: Callable[..., Any]) -> Callable[..., Any]:
    def connect(sock: socket.socket, address: Any) -> Any:
        if sock.family == socket.AF_INET and address[1] in provider_ports:
            with contextlib.suppress(OSError):  # it is bound already
                sock.bind(("127.0.0.1", 0))  # so that whose it is is known before the server sees it
            line = _lines[sock.fileno()] = Line(sock, sock.getsockname()[1])
            _owners[line.port] = current().owner
        return real(sock, address)

    return connect


def _sending(real: Callable[..., Any]) -> Callable[..., Any]:
    def send(sock: socket.socket, data: Any, *args: Any) -> Any:
        if (line := _lines.get(sock.fileno())) is None:
            _heard[sock.fileno()] = None
            return real(sock, data, *args)
        count = real(sock, data, *args)
        line.sent += memoryview(data).nbytes if count is None else count
        return count

    return send


def _receiving(real: Callable[..., Any]) -> Callable[..., Any]:
    def receive(sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        line = _lines.get(sock.fileno())
        if line is not None and sock.gettimeout() != 0:
            _await_bytes(sock)
        received = real(sock, *args, **kwargs)
        if line is None:
            _heard[sock.fileno()] = real_monotonic()
        else:
            line.received += received if isinstance(received, int) else len(received)
        return received

    return receive


def _await_bytes(sock: socket.socket) -> None:
    timeout, began = sock.gettimeout(), current().time()
    while (strand := member()) and strand.clock and not is_readable(sock):
        left = None if timeout is None else timeout - (strand.time() - began)
        if left is not None and left < 5e-7:
            raise TimeoutError("timed out")
        park_watching(strand, strand.clock, Watch(lambda: is_readable(sock), strand.wake), left)


def _close(sock: socket.socket, *args: Any, real: Callable[..., Any] = _real["_real_close"]) -> None:
    _heard.pop(sock.fileno(), None)
    _lines.pop(sock.fileno(), None)
    real(sock, *args)


_WRAPPERS = {"conn": _connecting, "send": _sending, "recv": _receiving}
METHODS: dict[str, Callable[..., Any]] = {
    name: _WRAPPERS[name[:4]](real) if name[:4] in _WRAPPERS else _close for name, real in _real.items()
}
