"""Where the fake provider is. It is the same for every scenario of a process."""

from __future__ import annotations

import atexit
import socket
from dataclasses import dataclass

HOST = "127.0.0.1"
API_KEY = "sk-agentcontracts-Zq7Kx2Vw9Lm4Tn8Rb5"


@dataclass
class Endpoint:
    """``world.provider`` in an adapter: strings, as the wire's official SDK takes them.

    Under the feature ``renews_key``, ``api_key`` changes when the key expires.
    """

    base_url: str
    model: str
    api_key: str = API_KEY


class _Address:
    listener: socket.socket | None = None
    port = 0


def listen_on(number: int) -> socket.socket:
    """The port is held for the life of the process, so that it can never be another program's."""
    held = _Address.listener = socket.create_server((HOST, number), backlog=128)
    held.setblocking(False)
    atexit.register(held.close)
    _Address.port = held.getsockname()[1]
    return held


def listener() -> socket.socket:
    return _Address.listener or listen_on(0)


def own_listener() -> socket.socket | None:
    """``None`` in a process that uses its parent's port."""
    return _Address.listener


def use_port(number: int) -> None:
    """In a child process: the provider is the parent's."""
    _Address.port = number


def port() -> int:
    return _Address.port or int(listener().getsockname()[1])


def origin() -> str:
    return f"http://{HOST}:{port()}"
