"""The five verdicts, and the exceptions by which a scenario reaches one early."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, Literal, NoReturn

if TYPE_CHECKING:
    from .journal import Event

Verdict = Literal["passed", "violated", "unsupported", "inconclusive", "error"]
Level = Literal["must", "should"]


class Finding(Exception):
    """A scenario's verdict, where it is not ``passed``."""

    verdict: ClassVar[Verdict]
    at: Event | None = None


class Violation(Finding, AssertionError):
    """The runtime broke a rule. ``at`` is the line of the timeline that shows it."""

    verdict = "violated"

    def __init__(self, expected: str, observed: str, at: Event | None = None) -> None:
        super().__init__(f"Expected: {expected}\nObserved: {observed}")
        self.expected, self.observed, self.at = expected, observed, at


class Unsupported(Finding):
    verdict = "unsupported"


class Inconclusive(Finding):
    verdict = "inconclusive"


class Misuse(Finding):
    """An adapter, a contract or an option is wrong. The message names the cause and the fix."""

    verdict = "error"


def unsupported(reason: str) -> NoReturn:
    """End the contract: it does not apply to this runtime."""
    raise Unsupported(reason)


def inconclusive(reason: str) -> NoReturn:
    """End the contract: the runtime never got to where it could be judged."""
    raise Inconclusive(reason)


def misuse(cause_and_fix: str) -> NoReturn:
    """End the contract: the adapter is miswired, so no verdict would be about the runtime."""
    raise Misuse(cause_and_fix)


def unknown(kind: str, name: object, known: Iterable[str], *, listed: bool = True) -> Misuse:
    """``listed=False`` leaves out the choices, where there are too many to read."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(names) or '(none)'}." if listed else ""
    return Misuse(f"Unknown {kind} {name!r}.{hint}{choices}")
