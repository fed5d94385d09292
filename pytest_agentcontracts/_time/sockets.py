"""Whether bytes are in flight on a runtime's own sockets, to a local database for instance."""

from __future__ import annotations

import os
import selectors
import socket
import stat
from collections.abc import Callable
from time import monotonic as real_monotonic
from typing import Any

QUIET = 0.05
"""Real seconds after the last bytes arrived in which more of the same answer may follow."""

# For each descriptor: when it last received, or None while what it sent is unanswered.
_heard: dict[int, float | None] = {}


def in_flight(key: selectors.SelectorKey) -> bool:
    if key.events & selectors.EVENT_WRITE:
        return True
    if key.fd in _heard:
        heard = _heard[key.fd]
        return heard is None or real_monotonic() - heard < QUIET
    # What a child process is doing behind its pipe cannot be known.
    return os.name == "posix" and not stat.S_ISSOCK(os.fstat(key.fd).st_mode)


def _sending(name: str) -> Callable[..., Any]:
    real = getattr(socket.socket, name)

    def send(sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        _heard[sock.fileno()] = None
        return real(sock, *args, **kwargs)

    return send


def _receiving(name: str) -> Callable[..., Any]:
    real = getattr(socket.socket, name)

    def receive(sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        received = real(sock, *args, **kwargs)
        _heard[sock.fileno()] = real_monotonic()
        return received

    return receive


_close = socket.socket.close


def close(sock: socket.socket) -> None:
    _heard.pop(sock.fileno(), None)
    _close(sock)


METHODS: dict[str, Callable[..., Any]] = {
    **{name: _sending(name) for name in ("send", "sendall", "sendmsg") if hasattr(socket.socket, name)},
    **{name: _receiving(name) for name in ("recv", "recv_into")},
    "close": close,
}

forget = _heard.clear
