"""How a contract judges: each failure says what was expected, what was observed, and where."""

from __future__ import annotations

import sys
from collections.abc import Awaitable
from pathlib import Path
from types import FunctionType, GeneratorType, MethodType
from typing import Any, NoReturn

from .._clock import internals
from .event import Event
from .text import clip, show
from .verdicts import Misuse, Violation

_ALWAYS_TRUE = (Awaitable, FunctionType, MethodType, GeneratorType)
_FINISH_IT = "Finish it with a method such as .equals(x), .count(n) or .none(), or use check()."
_LISTED = 3
"""How many of the counted items a failure spells out."""

_unfinished: dict[Expectation, str] = {}
"""The expectations that have judged nothing yet, each with the place where it was made."""


def check(
    condition: object, *, expected: str, observed: str, at: Event | None = None, name: str = ""
) -> None:
    """End the contract as ``violated`` unless the condition is true.

    ``expected`` says what should have happened and ``observed`` what did, each as a clause. ``at`` is the
    event that the failure marks in the timeline. Without it, the last event is marked. ::

        check(outcome.returned, expected="the turn completes", observed=f"it {outcome}", at=outcome.event)

    A baseline knows the check by the words of ``expected``. Give it a ``name`` if those may change, or if
    another check of the contract has the same ones.

    A coroutine, function or generator is always true, so passing one gives the verdict ``error``.
    """
    if isinstance(condition, _ALWAYS_TRUE):
        raise Misuse(
            f"check() was given {show(condition)}, which is always true. Await it, call it, or use all()."
        )
    if not condition:
        raise Violation(expected, observed, at, way=_how_it_ended(at), name=name)


def _how_it_ended(at: Event | None) -> str:
    """A call that fails and one that returns the wrong thing may fail one check, but are two faults."""
    outcome = at.data.get("outcome") if at is not None and at.point == "driver.return" else None
    return "" if outcome is None else "returned" if outcome.returned else "failed"


class Expectation:
    """What ``expect`` returns. Each method ends the contract as ``violated`` if its claim is false."""

    def __init__(self, value: Any, what: str | None, at: Event | None, name: str) -> None:
        self._value, self._at, self._name, self._is_wordless = value, at, name, what is None
        self._what = what or (f"{value[0].point} events" if self._event(0) else "the value")

    def count(self, number: int) -> None:
        """There are exactly this many items."""
        self._size(number, number, f"exactly {number}")

    def at_most(self, number: int) -> None:
        """There are this many items, or fewer."""
        self._size(0, number, f"at most {number}")

    def at_least(self, number: int) -> None:
        """There are this many items, or more."""
        self._size(number, sys.maxsize, f"at least {number}")

    def none(self) -> None:
        """There are no items. ``None`` counts as no items."""
        _unfinished.pop(self, None)
        if self._value:
            self._size(0, 0, "none")

    def equals(self, other: object) -> None:
        """The value is equal to this one."""
        self._holds(self._value == other, f"is {show(other)}")

    def contains(self, part: object) -> None:
        """``part in value`` is true. ``None`` contains nothing."""
        self._holds(self._value is not None and part in self._value, f"contains {show(part)}")

    def lacks(self, part: object) -> None:
        """``part in value`` is false. ``None`` lacks everything."""
        self._holds(self._value is None or part not in self._value, f"does not contain {show(part)}")

    def is_in(self, *options: object) -> None:
        """The value is equal to one of these."""
        self._holds(self._value in options, f"is {' or '.join(map(show, options))}")

    def __bool__(self) -> NoReturn:
        _unfinished.pop(self, None)
        raise Misuse(f"The result of expect() is neither true nor false. {_FINISH_IT}")

    def _holds(self, condition: bool, claim: str) -> None:
        _unfinished.pop(self, None)
        if not condition:
            self._fail(f"{self._what} {claim}", show(self._value, 200), self._at, _how_it_ended(self._at))

    def _size(self, least: int, most: int, bound: str) -> None:
        _unfinished.pop(self, None)
        if not least <= len(self._value) <= most:
            way = "too many" if len(self._value) > most else "too few"
            self._fail(f"{self._what}: {bound}", self._items(), self._at or self._event(most), way)

    def _fail(self, expected: str, observed: str, at: Event | None, way: str) -> NoReturn:
        raise Violation(expected, observed, at, way=way, name=self._name, is_wordless=self._is_wordless)

    def _items(self) -> str:
        """What was counted, so that a failure says what happened and not only how often."""
        if isinstance(self._value, str | bytes):
            return f"{len(self._value)}: {show(self._value)}"
        items = list(self._value)
        shown = [_happening(item) if isinstance(item, Event) else show(item, 80) for item in items[:_LISTED]]
        rest = f"; and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
        count = f"{len(items)}: " if len(items) > 1 else ""
        return count + "; ".join(shown) + rest if items else "none"

    def _event(self, index: int) -> Event | None:
        found = self._value[index] if isinstance(self._value, list) and index < len(self._value) else None
        return found if isinstance(found, Event) else None


def _happening(event: Event) -> str:
    detail = clip(event.detail, 60)
    if event.point == "tool.call":
        return f"{detail} ran"
    return f"{event.point} ({detail})" if detail else event.point


def expect(value: Any, what: str | None = None, *, at: Event | None = None, name: str = "") -> Expectation:
    """Begin a claim about a value or a collection, which one method then finishes::

        expect(world.journal.tool_calls("charge"), "charges").count(1)
        expect(outcome.value, "the answer", at=outcome.event).contains("settled")

    For collections there are ``count``, ``at_most``, ``at_least`` and ``none``. For values there are
    ``equals``, ``contains``, ``lacks`` and ``is_in``. A false claim ends the contract as ``violated``.

    ``what`` names the value in the failure, and ``at`` is the event that it marks in the timeline. In a list
    of events, the first one too many is marked by default. ``name`` is as for ``check``. An ``expect`` that
    is never finished checks nothing, so it gives the verdict ``error``.
    """
    if isinstance(value, Awaitable):
        raise Misuse(f"expect() was given {show(value)}, and not its result. Await it.")
    expectation, caller = Expectation(value, what, at, name), internals.frame_above(1)
    _unfinished[expectation] = f"{Path(caller.f_code.co_filename).name}:{caller.f_lineno}"
    return expectation


def take_unfinished() -> Misuse | None:
    """The error for the first ``expect`` since the last call that was never finished, if there is one."""
    places = list(_unfinished.values())
    _unfinished.clear()
    return Misuse(f"The expect() at {places[0]} checks nothing. {_FINISH_IT}") if places else None
