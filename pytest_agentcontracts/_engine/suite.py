"""A suite: the contracts for one kind of driver, with the fakes that they need."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol, TypeVar

from .._kernel.event import Fault
from .._kernel.fake import Fake
from .._kernel.verdicts import Misuse, unknown
from .._runtimes.driver import Driver
from .contract import Body, Contract
from .invariant import Check, Invariant, requests_are_valid

T = TypeVar("T")

LOCAL = "local"
"""The suite of the contracts that stand in an adapter's file or a test file."""


class Choose(Protocol):
    """What an exploration's workload makes its choices with: ``choose(["a", "b"])`` returns one option.

    Make every choice with it, never with ``random``, so that a scenario can be replayed. Put the simplest
    option first, because shrinking moves towards it. Repeat an option to make it likelier.
    """

    def __call__(self, options: Sequence[T], /) -> T: ...


@dataclass(frozen=True, kw_only=True)
class Exploration:
    """How to generate scenarios for a suite: a workload, what may go wrong in it, and what must hold.

    Each scenario is judged on the suite's invariants. Those in ``invariants`` are checked as well, in any
    edition. They may rely on what the workload notes, and a plain function among them is a ``must``.

    If the workload makes all its choices by calling one function that needs no world, give that as ``plan``.
    Hypothesis then draws and shrinks each choice for what it is. Otherwise it draws a list of numbers.

    A replay token, and a contract pasted from a failure, name options and faults by their positions. So
    that they keep their meaning, options and faults are only ever appended, never removed or reordered,
    and a new choice comes after all the others, with the old behaviour as its first option.
    """

    workload: Callable[[Any, Any, Choose], Awaitable[None]]
    faults: Mapping[str, Sequence[Fault]]
    invariants: Sequence[Check] = ()
    plan: Callable[[Choose], object] | None = None


class Suite:
    """The contracts for one kind of driver. Return it from the hook ``pytest_agent_suites``::

        def pytest_agent_suites():
            return [Suite("billing", driver=BillingDriver, contracts=[refunds], fakes=[Bank])]

    The suite judges each runtime whose driver derives from ``driver`` and has the features in ``needs``.
    ``contracts`` holds contracts, or modules that define some. Their ids are ``<name>.<function>``. ``fakes``
    are added to each of their worlds, and ``summary`` is a line for the catalogue.

    ``invariants`` holds invariants, the costliest first, or modules that define some. They are checked after
    each scenario of a driver that the suite judges, also another suite's, if its world has these ``fakes``.

    ``preflight`` is an ``async def`` of ``(world, runtime)``. It runs once for each driver, and calls
    ``misuse`` if the adapter is miswired. With an ``exploration``, ``--agent-explore`` generates scenarios
    for the suite. ``applies`` is given a driver's class, and leaves the suite out of its run if it is false.
    ``--agent-quick`` leaves out what is ``costly``: contracts by their ids, and cases as ``id[case]``.
    """

    def __init__(
        self,
        name: str,
        *,
        driver: type[Driver],
        contracts: Iterable[Contract | ModuleType],
        invariants: Iterable[Invariant | ModuleType] = (),
        summary: str = "",
        fakes: Iterable[type[Fake]] = (),
        needs: Collection[str] = (),
        preflight: Body | None = None,
        exploration: Exploration | None = None,
        applies: Callable[[type[Driver]], bool] = lambda driver: True,
        costly: Collection[str] = (),
    ) -> None:
        if not name.isidentifier():
            raise Misuse(f"A suite's name is one word, such as 'billing', not {name!r}.")
        self.name, self.driver, self.summary = name, driver, summary
        self.fakes, self.needs, self.costly = tuple(fakes), frozenset(needs), frozenset(costly)
        self.preflight, self.exploration, self._applies = preflight, exploration, applies
        self.contracts: dict[str, Contract] = {}
        for one in (one for source in contracts for one in _members(Contract, source)):
            if self.contracts.setdefault(f"{name}.{one.name}", one) is not one or one.name == "explore":
                raise Misuse(f"The id {name}.{one.name} is taken: rename one of the contracts.")
        self.invariants = _by_name(one for source in invariants for one in _members(Invariant, source))

    def among(self, suites: Collection[Suite], driver: type[Driver]) -> Suite:
        """This suite as it judges one driver in a run, which is on the invariants of the other suites too."""
        fitting = [
            suite
            for suite in suites
            if suite.judges(driver) and suite.needs <= {*driver.features} and {*suite.fakes} <= {*self.fakes}
        ]
        joined = copy.copy(self)
        joined.invariants = _by_name(one for suite in (*fitting, self) for one in suite.invariants.values())
        known = {requests_are_valid.name}.union(self.invariants, *(suite.invariants for suite in suites))
        for name, contract in self.contracts.items():
            if strange := contract.waives.keys() - known:
                raise unknown(f"invariant in the `waives` of {name}:", min(strange), known, listed=False)
        return joined

    def invariants_of(self, edition: int | None) -> list[Invariant]:
        """Those that a run with this pinned edition checks."""
        return [one for one in self.invariants.values() if edition is None or one.edition <= edition]

    def judges(self, driver: type[Driver]) -> bool:
        return issubclass(driver, self.driver) and self._applies(driver)

    def __repr__(self) -> str:
        return f"<Suite {self.name}>"


def _members(kind: type[T], source: T | ModuleType) -> list[T]:
    if isinstance(source, kind):
        return [source]
    if not isinstance(source, ModuleType):
        name = kind.__name__.lower()
        raise Misuse(f"{source!r} is no {name}: decorate it with @{name}().")
    return [one for one in vars(source).values() if isinstance(one, kind)]


def _by_name(invariants: Iterable[Invariant]) -> dict[str, Invariant]:
    named: dict[str, Invariant] = {}
    for one in invariants:
        if named.setdefault(one.name, one) is not one or one.name == requests_are_valid.name:
            raise Misuse(f"Two invariants are named {one.name}. Baselines go by that name: rename one.")
    return named
