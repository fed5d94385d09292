"""An invariant: a rule that holds in every scenario, as a function of the scenario's history."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

import pytest

from .._kernel.checks import blamed_line, failed_assertion
from .._kernel.text import describe_error
from .._kernel.verdicts import Finding, Inconclusive, Level, Misuse, Unsupported, Violation, unknown
from .contract import Body, Notes, refuse_bare_strings
from .events import ModelRequest
from .history import History

Check = Callable[[History], None]


@dataclass(frozen=True, eq=False)
class Invariant:
    """A rule that holds in every scenario. ``@invariant()`` makes one, and the fields are its arguments.

    A contract whose incident is about this very rule calls it, as in ``no_effect_twice(world.history())``.
    It is then that contract's own check: it has the contract's level, and no pinned edition leaves it out.
    """

    function: Check
    level: Level = "must"
    needs: frozenset[str] = frozenset()
    edition: int = 1
    reads: Body | None = None

    @property
    def name(self) -> str:
        return self.function.__name__

    @functools.cached_property
    def notes(self) -> Notes:
        return Notes.of(self.function)

    def __call__(self, history: History) -> None:
        try:
            self.function(history)
        except Broken:
            raise
        except Violation as violation:
            raise Broken(self, violation) from None
        except (AssertionError, pytest.fail.Exception) as error:
            raise Broken(self, failed_assertion(error, "the invariant's")) from None


class Broken(Violation):
    """A violation of an invariant. ``is_own`` unless the harness has checked it unasked."""

    def __init__(self, invariant: Invariant, cause: Violation) -> None:
        super().__init__(cause.expected, cause.observed, cause.at, way=cause.way, name=invariant.name)
        self.invariant, self.is_own = invariant, True


def invariant(
    *, level: Level = "must", needs: Collection[str] = (), edition: int = 1, reads: Body | None = None
) -> Callable[[Check], Invariant]:
    """Make an invariant of ``def name(history)``. It judges a ``History`` with ``check`` and ``expect``::

        @invariant(level="must")
        def no_large_charge(history):
            '''No charge is over 1,000 cents.

            Fix: check the amount in the tool.
            '''
            large = [run for run in history.tool_calls("charge") if run.arguments["cents"] > 1000]
            expect(large, "large charges").none()

    Put it into an adapter's file or a test file, or list it in a ``Suite``. It is then checked after every
    scenario of each driver that the file or the suite judges, whoever wrote the scenario. So it has to hold
    for a sound runtime whatever goes wrong, and at whichever moment the scenario ends. The docstring has the
    parts of a contract's.

    It is left out for a driver that lacks a feature in ``needs``, and by an ``--agent-edition`` below
    ``edition``. ``reads`` is an ``async def`` of ``(world, runtime)`` that runs when the scenario is over, to
    get into the journal what only a question can show, such as a counter of the runtime's.
    """
    if level not in get_args(Level):
        raise unknown("level", level, get_args(Level))
    refuse_bare_strings(needs=needs)
    if reads is not None and not inspect.iscoroutinefunction(reads):
        raise Misuse("`reads` is an `async def` of (world, runtime).")

    def define(function: Check) -> Invariant:
        is_plain = not (inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function))
        if not is_plain or len(inspect.signature(function).parameters) != 1:
            raise Misuse(f"Write this invariant as a plain `def {function.__name__}(history)`.")
        return Invariant(function, level, frozenset(needs), edition, reads)

    return define


@invariant(level="must")
def requests_are_valid(history: History) -> None:
    """Every request is one that the real service accepts.

    Incident: one call without its result, or one empty message, can get every later request refused.
    Fix: answer each call before the next request, and keep out of the history what the provider would not
    take back.
    """
    for event in history.events(ModelRequest):
        if event.request.refusal is not None:
            expected = "every request is one that the real service accepts"
            raise Violation(expected, f"400: {event.request.refusal}", event)


def broken_in(history: History, invariants: Iterable[Invariant]) -> Iterator[Broken]:
    """Raises ``Misuse`` for an invariant that is itself faulty."""
    for one in invariants:
        try:
            one(history)
        except Broken as broken:
            broken.is_own = False
            yield broken
        except (Unsupported, Inconclusive):  # it has nothing to judge in this scenario
            continue
        except Misuse:
            raise
        except Exception as error:
            where = blamed_line(error)
            raise Misuse(f"The invariant {one.name} raised {describe_error(error)}, at {where}") from error


def with_invariants(
    own: Finding | None, broken: Sequence[Broken], invariants: Sequence[Invariant]
) -> Finding | None:
    """A scenario's finding, from the contract's own and the invariants that were broken.

    Evidence of a violation outweighs a contract that could not be judged. Only a ``should`` does not hide
    an inconclusive contract, because that would turn a failing run into a passing one.
    """
    found: dict[str, Violation] = {one.invariant.name: one for one in broken}
    if isinstance(own, Violation):
        found[own.invariant.name if isinstance(own, Broken) else ""] = own
    is_mild = all(one.invariant.level == "should" for one in broken)
    if not found or (isinstance(own, Inconclusive) and is_mild):
        return own
    ranks = {one.name: rank for rank, one in enumerate(invariants)}
    first, *others = (found[name] for name in sorted(found, key=lambda name: ranks.get(name, len(ranks))))
    first.also = tuple(others)
    return first
