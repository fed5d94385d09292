"""A service that has started, whether it is an application or a command."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import NamedTuple


class Served(NamedTuple):
    port: int
    shut_down: Callable[[], Awaitable[None]]
    """Does what SIGTERM does, and returns once the service has ended."""
