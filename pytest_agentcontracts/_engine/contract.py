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

EDITION = 1
"""The catalogue's current edition. It goes up with each release that adds contracts."""


@dataclass(frozen=True)
class Notes:
    """A docstring's parts. It is the only copy of that text: messages and catalogue pages come from it."""

    rule: str
    incident: str = ""
    fix: str = ""
    reference: str = ""

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Notes:
        rule, *rest = re.split(
            r"^(Incident|Fix|Reference):", inspect.getdoc(function) or "", flags=re.MULTILINE
        )
        parts = {
            name.lower(): " ".join(text.split()) for name, text in zip(rest[::2], rest[1::2], strict=True)
        }
        return cls(" ".join(rule.split()) or function.__name__.replace("_", " "), **parts)


@dataclass(frozen=True, eq=False)
class Contract:
    function: Body
    level: Level
    cases: Mapping[str, Any] = field(default_factory=dict)
    needs: frozenset[str] = frozenset()
    unless: frozenset[str] = frozenset()
    edition: int = 1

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
) -> Callable[[Body], Contract]:
    """Make a contract of ``async def name(world, runtime)``, or ``(world, runtime, case)`` with ``cases``.

    It is unsupported for a driver that lacks a feature in ``needs``, or declares one in ``unless``.
    """
    if level not in get_args(Level):
        raise unknown("level", level, get_args(Level))
    _refuse_bare_strings(cases=cases, needs=needs, unless=unless)
    named = dict(cases) if isinstance(cases, Mapping) else {name: name for name in cases}

    def define(function: Body) -> Contract:
        wanted = "world, runtime, case" if named else "world, runtime"
        arity = len(inspect.signature(function).parameters)
        if not inspect.iscoroutinefunction(function) or arity != wanted.count(",") + 1:
            raise Misuse(f"Write this contract as `async def {function.__name__}({wanted})`.")
        return Contract(function, level, named, frozenset(needs), frozenset(unless), edition)

    return define


def _refuse_bare_strings(**options: object) -> None:
    for name, value in options.items():
        if isinstance(value, str):
            raise Misuse(f"`{name}` takes several names, so write {name}=[{value!r}].")
