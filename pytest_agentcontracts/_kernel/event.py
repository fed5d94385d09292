"""One line of the journal, and the fault that may have hit it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from .text import describe_error, duration, show


@dataclass(frozen=True)
class Fault:
    """Something that goes wrong with one operation.

    Make one with ``fail``, ``lose_reply``, ``delay``, ``hang``, ``hold``, ``crash``, ``answer`` or
    ``meanwhile``. It does nothing until it is given to ``world.inject``, ``world.sweep`` or
    ``world.provider.script``. It has no state, so one can serve as a case of several contracts.

    A fault fires before the operation takes effect, unless ``after`` is true. ``event.fault`` is the one that
    hit an event.
    """

    kind: Literal["fail", "delay", "hang", "hold", "crash", "answer", "meanwhile"]
    after: bool = False
    value: Any = None
    deaf: bool = False

    def __str__(self) -> str:
        if self.kind == "fail" and self.after:
            return "reply lost"
        words: str = self.kind
        if self.kind == "delay":
            words = f"delay {duration(self.value)}"
        elif self.kind == "answer":
            words = f"answer {show(getattr(self.value, 'kind', self.value), 40)}"
        return f"{words} after" if self.after else words


@dataclass(eq=False, slots=True)
class Event:
    """One line of the journal: something that the runtime did to the world, or a note about it.

    ``point`` says what kind of thing happened, such as ``"tool.call"``, and ``data`` holds its facts by name.
    ``seq`` counts events from 0, ``time`` is in seconds since the scenario began, and ``incarnation`` says
    which life of the runtime did it. Once an operation is over, ``ended`` has the time, and ``result`` or
    ``error`` has what the runtime got. ``fault`` is the injected fault that hit it, if any.

    A ``TypedEvent`` gives the facts in ``data`` as attributes that a type checker knows.
    """

    seq: int
    time: float
    point: str
    incarnation: int
    data: dict[str, Any] = field(repr=False)
    words: str | Callable[[], str] = field(repr=False)
    quiet: bool = field(default=False, repr=False)
    """The event is left out of timelines, unless a fault hit it."""
    applied: bool = False
    """The operation took effect, whatever the runtime was told."""
    result: Any = None
    error: BaseException | None = None
    ended: float | None = None
    fault: Fault | None = None

    @property
    def detail(self) -> str:
        """The event in a few words, such as ``charge(cents=500)``."""
        return self.words if isinstance(self.words, str) else self.words()

    def story(self) -> str:
        """The event's line in a timeline: its detail, its fault, and how the operation ended."""
        parts = [self.detail]
        if self.fault is not None:
            parts.append(f"[{self.fault}]")
        waited = f" after {duration(self.ended - self.time)}" if self.ended and self.ended > self.time else ""
        if isinstance(self.error, Exception):
            parts.append(f"-> {describe_error(self.error, 80)}{waited}")
        elif self.error is not None:
            parts.append(f"-> abandoned{waited}")
        return " ".join(filter(None, parts))
