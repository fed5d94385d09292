"""A contract: a scripted incident, and the rule that must hold through it."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from .._kernel.verdicts import Level, Misuse, unknown

Body = Callable[..., Awaitable[None]]

EDITION = 3
"""The catalogue's current edition. It goes up with each release that adds contracts."""


@dataclass(frozen=True)
class Notes:
    """A docstring's parts. It is the only copy of that text: messages and catalogue pages come from it."""

    rule: str
    incident: str = ""
    fix: str = ""
    reference: str = ""
    source: str = ""

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Notes:
        rule, *rest = re.split(
            r"^(Incident|Fix|Reference|Source):", inspect.getdoc(function) or "", flags=re.MULTILINE
        )
        parts = {
            name.lower(): " ".join(text.split()) for name, text in zip(rest[::2], rest[1::2], strict=True)
        }
        return cls(" ".join(rule.split()) or function.__name__.replace("_", " "), **parts)


@dataclass(frozen=True, eq=False)
class Contract:
    """A scripted incident, and the rule that must hold through it. ``@contract()`` makes one.

    pytest collects it from a test file or an adapter's file, or you list it in a ``Suite``. The fields are
    the decorator's arguments. ``function`` is the decorated function, and ``notes`` has the parts of its
    docstring.
    """

    function: Body
    level: Level
    cases: Mapping[str, Any] = field(default_factory=dict)
    needs: frozenset[str] = frozenset()
    unless: frozenset[str] = frozenset()
    edition: int = 1
    case_editions: Mapping[str, int] = field(default_factory=dict)
    waives: Mapping[str, str] = field(default_factory=dict)
    case_needs: Mapping[str, frozenset[str]] = field(default_factory=dict)

    def needs_of(self, case: str | None) -> frozenset[str]:
        """The features without which this case is unsupported."""
        return self.needs.union(self.case_needs.get(case or "", ()))

    def edition_of(self, case: str | None) -> int:
        """The edition of the catalogue that introduced this case."""
        return self.case_editions.get(case or "", self.edition)

    @property
    def name(self) -> str:
        return self.function.__name__

    @functools.cached_property
    def notes(self) -> Notes:
        return Notes.of(self.function)


def contract(
    *,
    level: Level = "must",
    cases: Mapping[str, Any] | Iterable[str] = (),
    needs: Collection[str] = (),
    unless: Collection[str] = (),
    edition: int = 1,
    case_editions: Mapping[str, int] | None = None,
    waives: Mapping[str, str] | None = None,
    case_needs: Mapping[str, Collection[str]] | None = None,
) -> Callable[[Body], Contract]:
    """Make a contract of ``async def name(world, runtime)``, or ``(world, runtime, case)`` with ``cases``.

    ``cases`` maps each case's name to the value that the function gets. Each case has a verdict of its own.
    The contract is unsupported for a driver that lacks a feature in ``needs``, or has one in ``unless``.
    ``case_needs`` gives the further features that single cases need.

    ``--agent-edition N`` leaves out whatever is newer than edition N. A new contract sets ``edition``. A new
    case of an old contract is listed in ``case_editions``::

        @contract(cases={"500": error(500), "529": error(529)}, case_editions={"529": 2})
        async def overload_is_retried(world, runtime, failure):
            '''The rule, in a sentence or two.

            Incident: what went wrong in production.
            Fix: what to do about it.
            Reference: module:name of code that gets it right
            Source: the URL of a public report of the incident
            '''

    Failures and catalogue pages quote the docstring. Each of its labelled parts is optional.

    Each scenario is also judged on every invariant. ``waives`` maps the name of one that a sound runtime
    may break in this incident to the reason, which the catalogue shows.
    """
    if level not in get_args(Level):
        raise unknown("level", level, get_args(Level))
    refuse_bare_strings(cases=cases, needs=needs, unless=unless)
    waived = {} if waives is None else waives
    if not isinstance(waived, Mapping) or not all(
        isinstance(why, str) and why.strip() for why in waived.values()
    ):
        raise Misuse('`waives` gives a reason for each invariant, as in {"no_effect_twice": "why"}.')
    named = dict(cases) if isinstance(cases, Mapping) else {name: name for name in cases}
    newer = dict(case_editions or {})
    for case, since in newer.items():
        if case not in named:
            raise unknown("case in `case_editions`:", case, named)
        if since < edition:
            raise Misuse(f"The case {case!r} cannot be older than its contract, of edition {edition}.")

    further = dict(case_needs or {})
    refuse_bare_strings(**further)
    for case in further.keys() - named.keys():
        raise unknown("case in `case_needs`:", case, named)

    def define(function: Body) -> Contract:
        wanted = "world, runtime, case" if named else "world, runtime"
        arity = len(inspect.signature(function).parameters)
        if not inspect.iscoroutinefunction(function) or arity != wanted.count(",") + 1:
            raise Misuse(f"Write this contract as `async def {function.__name__}({wanted})`.")
        by_case = {case: frozenset(features) for case, features in further.items()}
        return Contract(
            function, level, named, frozenset(needs), frozenset(unless), edition, newer, waived, by_case
        )

    return define


def refuse_bare_strings(**options: object) -> None:
    for name, value in options.items():
        if isinstance(value, str):
            raise Misuse(f"`{name}` takes several names, so write {name}=[{value!r}].")
