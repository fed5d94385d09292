"""Several incidents in one scenario, one after another. Starting a runtime costs more than a turn does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from .core import Core
from .verdicts import Finding, Violation

T = TypeVar("T")

_MOST_PARTS = 16
_MOST_REQUESTS = 100
"""No further part is begun after this many, so that a scenario stays within its limit on requests."""


@dataclass(frozen=True)
class Share:
    """The parts that one scenario plays: ``count`` from the ``first`` on, or as many as fit."""

    first: str | None = None
    count: int | None = None

    def __str__(self) -> str:
        return f"{self.first}+{self.count - 1}" if self.count and self.count > 1 else str(self.first)

    @classmethod
    def named(cls, text: str) -> Share:
        first, _, more = text.rpartition("+")
        return cls(first, int(more) + 1) if first and more.isdecimal() else cls(text, 1)


@dataclass
class Parts:
    """The ``names`` of a contract's parts, and those that one scenario has ``begun``.

    One that the contract has broken off is left for a new scenario, unless it was the first of this one.
    """

    share: Share
    names: list[str]
    begun: list[str] = field(default_factory=list)
    finished: int = 0
    sound: int = 0
    """How many had ended before anything was seen to be wrong."""

    @property
    def is_a_pack(self) -> bool:
        """If it fails, its parts are played again one by one, and those give the verdict."""
        return self.share.count is None and len(self.begun) > 1

    @property
    def suspects(self) -> list[str]:
        """Those that were begun, the likeliest cause first. What one leaves behind often shows later."""
        earlier, (shown_in, *later) = self.begun[: self.sound][::-1], self.begun[self.sound :]
        return [*earlier[:1], shown_in, *earlier[1:], *later]

    def note_the_offence(self, core: Core, finding: Finding | None) -> None:
        found = (finding, *finding.also) if isinstance(finding, Violation) else ()
        first = min((one.at.seq if one.at else 0 for one in found), default=0)
        self.sound = sum(one.seq <= first for one in core.journal.events("scenario.part")[1:])

    def after(self, count: int) -> Share | None:
        """What is left once this many of those that were begun are dealt with."""
        rest = self.names[self.names.index(self.begun[0]) + count :] if self.begun else []
        return Share(rest[0]) if rest else None

    def play(self, core: Core, values: Mapping[str, T]) -> Iterator[T]:
        first, count = self.share.first or next(iter(self.names), ""), self.share.count
        for name in self.names[self.names.index(first) :][:count] if first in self.names else ():
            if self.begun and count is None and self._is_full(core):
                return
            self.begun.append(name)
            core.note("scenario.part", name)
            yield values[name]
            self.finished += 1

    def _is_full(self, core: Core) -> bool:
        is_late = core.clock.is_real and 4 * core.clock.now > core.timeouts.real
        return is_late or self.finished >= _MOST_PARTS or len(core.journal.requests()) >= _MOST_REQUESTS
