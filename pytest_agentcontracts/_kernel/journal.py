"""The one timeline of a scenario. Contracts judge it, and nothing else of a runtime."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from .text import describe_error, duration

if TYPE_CHECKING:
    from .faults import Fault

Pattern = str | tuple[str, ...]
Where = Callable[["Event"], object]

_fits = functools.lru_cache(maxsize=4096)(fnmatchcase)


def matches(point: str, pattern: Pattern) -> bool:
    if isinstance(pattern, str):
        return pattern in (point, "*") or ("*" in pattern and _fits(point, pattern))
    return any(matches(point, one) for one in pattern)


@dataclass(eq=False, slots=True)
class Event:
    """One touch of the world, or a note about it."""

    seq: int
    time: float
    point: str
    incarnation: int
    data: dict[str, Any] = field(repr=False)
    words: str | Callable[[], str] = field(repr=False)
    quiet: bool = field(default=False, repr=False)
    """Left out of timelines, unless a fault struck it."""
    applied: bool = False
    """The operation took effect, whatever the runtime was told."""
    result: Any = None
    error: BaseException | None = None
    ended: float | None = None
    fault: Fault | None = None

    @property
    def detail(self) -> str:
        return self.words if isinstance(self.words, str) else self.words()

    def story(self) -> str:
        """The detail, with the fault that struck and how the operation ended."""
        parts = [self.detail]
        if self.fault is not None:
            parts.append(f"[{self.fault}]")
        waited = f" after {duration(self.ended - self.time)}" if self.ended and self.ended > self.time else ""
        if isinstance(self.error, Exception):
            parts.append(f"-> {describe_error(self.error, 80)}{waited}")
        elif self.error is not None:
            parts.append(f"-> abandoned{waited}")
        return " ".join(filter(None, parts))


class Journal:
    def __init__(self) -> None:
        self._events: list[Event] = []
        self._by_point: dict[str, list[Event]] = {}

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def __len__(self) -> int:
        return len(self._events)

    @property
    def last(self) -> Event | None:
        return self._events[-1] if self._events else None

    def append(self, event: Event) -> None:
        self._events.append(event)
        self._by_point.setdefault(event.point, []).append(event)

    def events(
        self, point: Pattern = "*", *, where: Where | None = None, after: Event | None = None
    ) -> list[Event]:
        """The events at a point, or at the points that match a glob, oldest first."""
        if isinstance(point, str) and "*" not in point:
            groups = [self._by_point.get(point, [])]
        else:
            groups = [events for name, events in list(self._by_point.items()) if matches(name, point)]
        found = [event for group in groups for event in group if after is None or event.seq > after.seq]
        if len(groups) > 1:
            found.sort(key=lambda event: event.seq)
        return found if where is None else [event for event in found if where(event)]

    def tool_calls(self, name: str | None = None) -> list[Event]:
        """Each start of a tool. ``data`` has its ``name`` and ``arguments``."""
        return self.events("tool.call", where=lambda event: name in (None, event.data["name"]))

    def requests(self) -> list[Event]:
        """Each model request but the side requests. ``data["request"]`` is the neutral request."""
        return self.events("provider.request")
