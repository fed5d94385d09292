"""How a contract judges: each failure says what was expected, what was observed, and where."""

from __future__ import annotations

from collections.abc import Awaitable
from types import FunctionType, GeneratorType, MethodType
from typing import Any

from .journal import Event
from .text import show
from .verdicts import Misuse, Violation

_ALWAYS_TRUE = (Awaitable, FunctionType, MethodType, GeneratorType)


def check(condition: object, *, expected: str, observed: str, at: Event | None = None) -> None:
    """The rule holds only if the condition does. ``at`` is the offending line of the timeline."""
    if isinstance(condition, _ALWAYS_TRUE):
        raise Misuse(
            f"check() was given {show(condition)}, which is always true. Await it, call it, or use all()."
        )
    if not condition:
        raise Violation(expected, observed, at)


class Expectation:
    def __init__(self, value: Any, what: str | None, at: Event | None) -> None:
        self._value, self._at = value, at
        self._what = what or (f"{value[0].point} events" if self._event(0) else "the value")

    def count(self, number: int) -> None:
        self._size(len(self._value) == number, f"exactly {number}", number)

    def at_most(self, number: int) -> None:
        self._size(len(self._value) <= number, f"at most {number}", number)

    def at_least(self, number: int) -> None:
        self._size(len(self._value) >= number, f"at least {number}", number)

    def none(self) -> None:
        self._size(not self._value, "none", 0)

    def equals(self, other: object) -> None:
        self._holds(self._value == other, f"is {show(other)}")

    def contains(self, part: object) -> None:
        self._holds(self._value is not None and part in self._value, f"contains {show(part)}")

    def lacks(self, part: object) -> None:
        self._holds(self._value is None or part not in self._value, f"does not contain {show(part)}")

    def is_in(self, *options: object) -> None:
        self._holds(self._value in options, f"is {' or '.join(map(show, options))}")

    def _holds(self, condition: bool, claim: str) -> None:
        if not condition:
            raise Violation(f"{self._what} {claim}", show(self._value, 200), self._at)

    def _size(self, condition: bool, bound: str, first_extra: int) -> None:
        if not condition:
            at = self._at or self._event(first_extra)
            raise Violation(f"{self._what}: {bound}", str(len(self._value) or "none"), at)

    def _event(self, index: int) -> Event | None:
        found = self._value[index] if isinstance(self._value, list) and index < len(self._value) else None
        return found if isinstance(found, Event) else None


def expect(value: Any, what: str | None = None, *, at: Event | None = None) -> Expectation:
    """``expect(world.journal.tool_calls("charge"), "charges").count(1)``"""
    if isinstance(value, Awaitable):
        raise Misuse(f"expect() was given {show(value)}, and not its result. Await it.")
    return Expectation(value, what, at)
