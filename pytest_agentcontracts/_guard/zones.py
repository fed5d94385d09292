"""Which rules apply to a thread.

A chain of filters has one supervisor, but may hold several pytest processes: xdist's workers, or a pytest
that a test has started. Each has a *zone*: itself and its descendants. While a zone is *shut*, all of it is
guarded. While it is open, as it is for a project's ordinary tests, only its marked processes are: see
``seccomp.MARKS``.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from .destinations import Destination
from .seccomp import MARKS


class Zone:
    def __init__(self, log: str = "") -> None:
        self.log, self.is_shut = log, False
        self.closed: dict[int | str, int] = {}
        """The ports and socket paths on this machine that are refused, each with a process that is spared."""

    def closes(self, destination: Destination, thread: int) -> bool:
        spared = self.closed.get(destination.port or destination.host)
        return spared is not None and spared != _status(thread, "Tgid")


class Zones:
    """``earlier`` is how many filters the first thread had before it took ours, as in a container."""

    def __init__(self, earlier: int) -> None:
        self._marked = earlier + 1 + MARKS
        self._zones: dict[tuple[int, str], Zone] = {}
        self._first = Zone()

    def may_close(self, destination: Destination) -> bool:
        """A quick test, which spares most calls the walk through /proc."""
        key = destination.port or destination.host
        return any(key in zone.closed for zone in list(self._zones.values()))

    def guarding(self, thread: int) -> Zone | None:
        """The nearest zone that guards this thread. An orphan, which has left them all, gets the first."""
        is_marked = filters_of(thread) >= self._marked
        around = [self._zones[one] for one in _ancestry(thread) if one in self._zones] or [self._first]
        return next((zone for zone in around if is_marked or zone.is_shut), None)

    def obey(self, thread: int, message: dict[str, Any]) -> None:
        if "log" in message:
            self._zones = {key: zone for key, zone in self._zones.items() if key in _ancestry(key[0])}
            zone = self._zones.setdefault(next(_ancestry(thread)), Zone())
            zone.log, zone.is_shut = message["log"], message["is_shut"]
            self._first = self._first if self._first.log else zone
        elif (found := self.guarding(thread)) is not None:
            kept = found.closed if message["adds"] else {}
            found.closed = kept | dict(message["closed"])


def filters_of(thread: int) -> int:
    return _status(thread, "Seccomp_filters")


def _status(thread: int, field: str) -> int:
    with open(f"/proc/{thread}/status", "rb") as status:
        return int(status.read().partition(f"\n{field}:".encode())[2].split()[0])


def _ancestry(thread: int) -> Iterator[tuple[int, str]]:
    """The thread's process and those above it. Each is given with its start, as their numbers recur."""
    with contextlib.suppress(OSError):
        pid = _status(thread, "Tgid")
        while pid:
            with open(f"/proc/{pid}/stat", errors="replace") as stat:
                fields = stat.read().rpartition(") ")[2].split()
            yield pid, fields[19]
            pid = int(fields[1])
