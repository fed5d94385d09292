"""How long the clock waits for what it does not govern: local services, and code that the library misses.

A pipe or a socket that is merely open is no reason to wait. The runtime has an *outside wait* when it has
asked a server outside the scenario and had no answer, or when a process or a thread sleeps on a timer that
the page does not show. While there is one, virtual time does not jump.

Some such waits never end, because nothing depends on them: a long poll, or a child server that ticks. They
cannot be told from a slow answer except by waiting. So the first turn is played *carefully*, at the real
pace, and what it learns (``Lessons``) lets the other scenarios skip those waits. A quick scenario that had an
outside wait and did not pass is played again carefully, and that second verdict counts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["answer", "work", "timer", "more"]

STANDSTILL, CAREFUL_STANDSTILL = 1.0, 0.02
"""Real seconds for which virtual time stands still in an outside wait, so that timelines
repeat. Then it catches up, and follows real time until the wait ends."""

IDLE_PATIENCE = 1.5
"""Real seconds for which a wait is honoured while the contract has no call in progress."""

QUICK_LINGER, CAREFUL_LINGER = 0.03, 0.5
"""Real seconds for which more of an answer is expected after its beginning, if the runtime does not react."""


@dataclass(frozen=True)
class Wait:
    """One outside wait. ``what`` names it for people, and is also how it is recognised in another scenario.

    It is for an ``answer`` to a request, for a process or thread that is at ``work``, for a ``timer`` that
    the clock cannot see, or for ``more`` of an answer that has begun.
    """

    what: str
    kind: Kind


@dataclass(frozen=True)
class Lessons:
    background: frozenset[str] = frozenset()
    """The waits on which nothing depends."""
    linger: float = QUICK_LINGER


@dataclass(frozen=True)
class Pace:
    lessons: Lessons = Lessons()
    careful: bool = False
    learning: bool = False
    """It is a first turn, so a wait that outlasts an idle runtime is taken to be in the background."""


@dataclass
class Findings:
    """What one scenario has seen of the outside."""

    waited: bool = False
    """Something that Python's stand-ins do not see took part, so a second run may go otherwise."""
    has_program: bool = False
    """That was the runtime itself."""
    abandoned: list[Wait] = field(default_factory=list)
    """The waits that outlasted our patience while a call was in progress. Time jumped in spite of them."""
    lessons: Lessons = Lessons()


class Outside:
    """``progress`` counts the runtime's touches of the world. ``patience`` is in real seconds, or ``None``
    while no call is in progress. Each source gives the outside waits that it can see at this moment."""

    def __init__(self, pace: Pace | None = None) -> None:
        self.pace = pace or Pace()
        self.sources: list[Callable[[], Iterable[Wait]]] = []
        self.progress: Callable[[], int] = lambda: 0
        self.patience: Callable[[], float | None] = lambda: 10
        self.is_served: Callable[[], bool] = lambda: False
        """Whether a client that the clock cannot see is waiting for the world."""
        self.current: list[Wait] = []
        self.waited = self.has_program = False
        self.asked = 0
        """How often the runtime has started a child or written to a peer."""
        self._seen = -1
        self._spent: dict[Wait, float] = {}
        self._since: dict[Wait, int] = {}
        self._given_up: dict[Wait, bool] = {}
        self._overtaken: set[str] = set()
        self._answered: set[str] = set()
        self._longest_gap = 0.0

    def look(self) -> list[Wait]:
        """Every outside wait, whether or not it is still honoured."""
        return [wait for source in self.sources for wait in source()]

    def holds_time(self, waits: list[Wait], elapsed: float) -> bool:
        """Whether time has to wait. ``elapsed`` is the real time since this last returned True."""
        if not waits and not self._since:
            self.current = []
            return False
        self.waited = True
        if (progress := self.progress()) != self._seen:
            self._seen = progress
            self._spent.clear()
        self._since = {wait: self._since.get(wait, progress) for wait in waits}
        self._overtaken.update(
            one.what for one, since in self._since.items() if progress - since > 2 and one.kind != "work"
        )
        for wait in self.current:
            self._spent[wait] = self._spent.get(wait, 0) + elapsed
        if self.is_served():  # then it is the world's turn, and that takes virtual time
            waits = [wait for wait in waits if wait.kind == "work"]
        self.current = [wait for wait in waits if self._is_honoured(wait)]
        return bool(self.current)

    def _is_honoured(self, wait: Wait) -> bool:
        spent, careful = self._spent.get(wait, 0), self.pace.careful
        if wait.kind == "more":
            return spent < max(self.pace.lessons.linger, CAREFUL_LINGER if careful else 0)
        if wait in self._given_up:
            return False
        if wait.what in self.pace.lessons.background:
            return careful and spent < IDLE_PATIENCE
        patience = self.patience()
        if spent > (IDLE_PATIENCE if patience is None else patience):
            self._given_up[wait] = patience is not None
        return wait not in self._given_up

    def note_answer(self, what: str, *, late: bool = False) -> None:
        """A wait has ended by itself. A ``late`` answer went on after the runtime had read its beginning."""
        self.waited = True
        self._answered.add(what)
        if late:
            self._longest_gap = max(self._longest_gap, self._spent.pop(Wait(what, "more"), 0))

    def note_end(self, what: str) -> None:
        """A child has gone.

        If the turn had gone on without it, it was probably killed, which is no answer.
        """
        if what not in self._overtaken:
            self._answered.add(what)

    def findings(self) -> Findings:
        """A wait is in the background if it outlasted an idle runtime, or if the turn went on without it."""
        idle = {wait.what for wait, in_a_call in self._given_up.items() if not in_a_call}
        background = self.pace.lessons.background | idle | (self._overtaken - self._answered)
        linger = max(self.pace.lessons.linger, 2 * self._longest_gap)
        abandoned = [wait for wait, in_a_call in self._given_up.items() if in_a_call]
        return Findings(self.waited, self.has_program, abandoned, Lessons(frozenset(background), linger))
