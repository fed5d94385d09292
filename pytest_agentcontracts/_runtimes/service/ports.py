"""Ports for a service under test."""

from __future__ import annotations

import contextlib
import socket

from ..._guard.control import Guard
from ..._http.endpoint import HOST


def new_listener() -> socket.socket:
    """On a port that the guard leaves open. A closed one is free too, once its server has gone."""
    with contextlib.ExitStack() as passed_over:
        while Guard.is_closed((listener := socket.create_server((HOST, 0))).getsockname()[1]):
            passed_over.enter_context(listener)
        return listener


def free_port() -> int:
    with new_listener() as listener:
        return int(listener.getsockname()[1])
