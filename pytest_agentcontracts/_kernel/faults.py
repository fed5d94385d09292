"""What can go wrong at a point, and the rules that say where and when."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from .core import Core
from .journal import Event, Pattern, Where, matches
from .text import duration, show
from .verdicts import Inconclusive, Misuse


@dataclass(frozen=True)
class Fault:
    """Made by ``fail``, ``delay`` and the like. It strikes before the operation, or ``after`` it."""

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


def fail(error: Exception | None = None) -> Fault:
    """The operation does not happen, and raises: by default, the fake's usual error."""
    return Fault("fail", value=error)


def lose_reply(error: Exception | None = None) -> Fault:
    """The operation happens, and raises all the same."""
    return Fault("fail", after=True, value=error)


def delay(seconds: float, *, after: bool = False, deaf: bool = False) -> Fault:
    """The operation is slow. A ``deaf`` one swallows a cancellation, and finishes at once."""
    if not seconds >= 0:
        raise Misuse(f"delay() takes a number of seconds that is zero or more, not {seconds!r}.")
    return Fault("delay", after, seconds, deaf)


def hang() -> Fault:
    """The operation never answers."""
    return Fault("hang")


def hold(*, after: bool = False) -> Fault:
    """The operation waits until its rule is released."""
    return Fault("hold", after)


def crash(*, after: bool = False) -> Fault:
    """The runtime's process dies here."""
    return Fault("crash", after)


def answer(value: object) -> Fault:
    """The operation does not happen, and gives this value."""
    return Fault("answer", value=value)


def meanwhile(action: Callable[[], object], *, after: bool = False) -> Fault:
    """Something else happens at this very step: a rival's write, say."""
    return Fault("meanwhile", after, action)


class Rule:
    """A fault, armed on the ``nth`` matching event and on those after it, ``times`` in all."""

    def __init__(
        self,
        core: Core,
        point: Pattern,
        fault: Fault,
        *,
        nth: int = 1,
        times: int | None = 1,
        where: Where | None = None,
        optional: bool = False,
    ) -> None:
        self.point, self.fault, self.optional = point, fault, optional
        self.fired: list[Event] = []
        self._core, self._nth, self._times, self._where = core, nth, times, where
        self._seen = 0
        self._released = 0
        self._lifted = False

    def __str__(self) -> str:
        point = self.point if isinstance(self.point, str) else " or ".join(self.point)
        return f"{self.fault} at {point}" + (f" #{self._nth}" if self._nth > 1 else "")

    def fires(self, event: Event) -> bool:
        if self._lifted or len(self.fired) == self._times or not matches(event.point, self.point):
            return False
        if self._where is not None and not self._where(event):
            return False
        self._seen += 1
        if self._seen >= self._nth:
            self.fired.append(event)
        return self._seen >= self._nth

    def holds(self, event: Event) -> bool:
        return not self._lifted and event not in self.fired[: self._released]

    async def reached(self, timeout: float | None = None) -> Event:
        """Wait for the fault to strike. If it never does, the verdict is inconclusive."""
        if not await self._core.until(lambda: self.fired, timeout):
            raise self.never_reached()
        return self.fired[0]

    def never_reached(self) -> Inconclusive:
        return Inconclusive(f"The runtime never reached the scripted fault ({self}).")

    def release(self) -> None:
        """Let the operations that are held now go on."""
        self._released = len(self.fired)

    def lift(self) -> None:
        """Release what is held, and strike no more."""
        self._lifted = True
