"""The five verdicts, and the exceptions that end a scenario with one."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import ClassVar, Literal, NoReturn

from .event import Event

Verdict = Literal["passed", "violated", "unsupported", "inconclusive", "error"]
Level = Literal["must", "should"]


class Finding(Exception):
    """A scenario's verdict, where it is not ``passed``."""

    verdict: ClassVar[Verdict]
    at: Event | None = None


class Violation(Finding, AssertionError):
    """The runtime broke a rule. Raising it ends a contract as ``violated``, as ``check`` and ``expect`` do.

    ``expected`` says what should have happened, and ``observed`` what did. ``at`` is the event that the
    failure marks in the timeline.

    A baseline knows the check by its ``name``, which by default is made from ``expected``. ``way`` is for a
    check that can fail in ways that differ in their harm, such as "too few" and "too many": an entry for one
    way does not excuse another. ``is_wordless`` says that ``expected`` is generic, and that the check's line
    of code should name it instead.
    """

    verdict = "violated"
    also: tuple[Violation, ...] = ()
    """The other violations of the same scenario."""

    def __init__(
        self,
        expected: str,
        observed: str,
        at: Event | None = None,
        *,
        way: str = "",
        name: str = "",
        is_wordless: bool = False,
    ) -> None:
        super().__init__(f"Expected: {expected}\nObserved: {observed}")
        self.expected, self.observed, self.at = expected, observed, at
        self.way, self.name, self.is_wordless = way, name, is_wordless


class Unsupported(Finding):
    verdict = "unsupported"


class Inconclusive(Finding):
    verdict = "inconclusive"


class Misuse(Finding):
    """An adapter, a contract or an option is wrong. The message names the cause and the fix."""

    verdict = "error"


def unsupported(reason: str) -> NoReturn:
    """End the contract as ``unsupported``: it does not apply to this runtime, and never will as it is.

    pytest shows the case as skipped, with the reason. Say in it what would let the contract apply::

        unsupported("The runtime sends no images.")

    For a feature that a driver declares, use ``@contract(needs=...)`` instead.
    """
    raise Unsupported(reason)


def inconclusive(reason: str) -> NoReturn:
    """End the contract as ``inconclusive``: the runtime never got to where it could be judged.

    This fails the run without accusing the runtime, and no baseline excuses it::

        if not world.journal.requests():
            inconclusive("The turn ended before it had asked the model.")
    """
    raise Inconclusive(reason)


def misuse(cause_and_fix: str) -> NoReturn:
    """End the contract as ``error``: the adapter is miswired, so no verdict would be about the runtime.

    Name the cause and the fix. Called from a suite's ``preflight``, it fails once, and the driver's other
    contracts are skipped::

        misuse("The runtime does not offer the scripted tools. Give it self.world.tools.")
    """
    raise Misuse(cause_and_fix)


def unknown(kind: str, name: object, known: Iterable[str], *, listed: bool = True) -> Misuse:
    """``listed=False`` leaves out the choices, where there are too many to read."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(names) or '(none)'}." if listed else ""
    return Misuse(f"Unknown {kind} {name!r}.{hint}{choices}")
