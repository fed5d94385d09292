"""Plays one schedule: arms its faults, and answers the workload's choices."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..._kernel.core import Core
from ..._kernel.event import Fault
from ..._kernel.faults import Rule
from ..._kernel.verdicts import Finding, Misuse, Unsupported
from ..contract import Notes
from ..invariant import Invariant, requests_are_valid
from ..registry import named_suite
from ..result import Result, breaches_of, make_result
from ..runner import Script
from ..scenario import Play, Scenario
from ..suite import Exploration, Suite
from ..world import World, rig_of
from .schedule import Injection, Schedule

T = TypeVar("T")

HOLD = 1.0
"""Virtual seconds for which held operations gather before one of them is released."""


class Chooser:
    def __init__(self, numbers: Sequence[int]) -> None:
        self._numbers = iter(numbers)
        self._made: list[int] = []
        self.widths: list[int] = []

    def __call__(self, options: Sequence[T], /) -> T:
        self._made.append(next(self._numbers, 0) % len(options))
        self.widths.append(len(options))
        return options[self._made[-1]]

    @property
    def made(self) -> tuple[int, ...]:
        return without_final_zeros(self._made)


def without_final_zeros(numbers: Sequence[int]) -> tuple[int, ...]:
    kept = list(numbers)
    while kept and not kept[-1]:
        kept.pop()
    return tuple(kept)


def exploration_of(suite: Suite) -> Exploration:
    if suite.exploration is None:
        raise Misuse(f"The suite {suite.name!r} cannot be explored: it has no `exploration`.")
    return suite.exploration


def _listed_by(suite: Suite) -> list[Invariant]:
    listed = exploration_of(suite).invariants
    return [one if isinstance(one, Invariant) else Invariant(one) for one in listed]


def fault_of(suite: Suite, injection: Injection) -> Fault:
    faults = exploration_of(suite).faults.get(injection.point, ())
    if injection.fault >= len(faults):
        raise Misuse(
            f"The suite {suite.name!r} has no fault number {injection.fault} at {injection.point!r}."
        )
    return faults[injection.fault]


class ScheduleRun:
    def __init__(self, suite: Suite, schedule: Schedule) -> None:
        self._suite, self._schedule = suite, schedule
        self.choose, self.release = Chooser(schedule.choices), Chooser(schedule.releases)
        self._armed: dict[Rule, Injection] = {}

    @property
    def as_played(self) -> Schedule:
        """The schedule less whatever had no effect."""
        injections = tuple(
            replace(injection, times=1) if len(rule.fired) == 1 else injection
            for rule, injection in self._armed.items()
            if rule.fired
        )
        return Schedule(self._suite.name, self.choose.made, injections, self.release.made)

    async def __call__(self, world: World, runtime: Any) -> None:
        exploration = exploration_of(self._suite)
        for injection in self._schedule.injections:
            fault = fault_of(self._suite, injection)
            # A runtime that dies each time it starts could never be looked at.
            times = 1 if fault.kind in ("crash", "hold") else injection.times
            rule = world.inject(injection.point, fault, nth=injection.nth, times=times, optional=True)
            self._armed[rule] = injection
        holds = [rule for rule in rig_of(world).points.rules if rule.fault.kind == "hold"]
        releaser = asyncio.create_task(self._release_in_turn(world, holds))
        try:
            await exploration.workload(world, runtime, self.choose)
        finally:
            releaser.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await releaser

    async def _release_in_turn(self, world: World, rules: list[Rule]) -> None:
        def holding() -> list[Rule]:
            return [rule for rule in rules if rule.fired and rule.holds(rule.fired[-1])]

        while rules:
            if await world.until(holding):
                await world.sleep(HOLD)
            if held := holding():
                self.release(held).release()


UNNAMED = "survives_this_schedule"
_STANDING = Notes("Under any faults the runtime ends each call.")


@dataclass(frozen=True)
class Observation:
    """The ``schedule`` as it was played, what was broken, and a ``name`` for a contract that repeats it."""

    schedule: Schedule
    failure: str | None
    name: str = UNNAMED
    widths: tuple[Sequence[int], Sequence[int]] = ((), ())
    """How many options each choice and each release had."""
    steps: frozenset[str] = frozenset()
    """Each pair of events that followed one another."""

    def follows(self, other: Schedule) -> bool:
        """Whether the other's numbers lead to the same choices and releases."""
        mine, theirs = (self.schedule.choices, self.schedule.releases), (other.choices, other.releases)
        return all(
            without_final_zeros(list(map(operator.mod, numbers, widths))) == made
            for made, numbers, widths in zip(mine, theirs, self.widths, strict=True)
        )


class Scheduled(Script):
    """The script of one generated scenario."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._run: ScheduleRun | None = None

    def bind(self, suite: Suite) -> Play:
        self._run = ScheduleRun(suite, self._schedule)
        return self._run

    def invariants(self, suite: Suite, edition: int | None) -> list[Invariant]:
        listed, pinned = _listed_by(suite), suite.invariants_of(edition)
        every = dict.fromkeys([*suite.invariants.values(), requests_are_valid, *listed])
        return [one for one in every if one in (*pinned, requests_are_valid, *listed)]

    def result(self, suite: Suite, driver: str, finding: Finding | None, core: Core | None) -> Result:
        return make_result(
            id=f"{suite.name}.explore",
            case=None,
            driver=driver,
            level="must",
            edition=1,
            notes=_STANDING,
            finding=finding,
            core=core if finding else None,
        )

    def observe(self, scenario: Scenario) -> Observation:
        run = self._run
        assert run is not None
        name, failure = UNNAMED, "error" if isinstance(scenario.finding, Misuse) else None
        for breach, _ in breaches_of(scenario.finding, "must", _STANDING)[:1]:
            name, failure = breach["invariant"] or UNNAMED, breach["invariant"] or breach["check"]
        events = (f"{one.point} {one.fault}" for one in scenario.rig.core.journal if not one.quiet)
        steps = frozenset(map(", ".join, itertools.pairwise(events)))
        return Observation(run.as_played, failure, name, (run.choose.widths, run.release.widths), steps)


async def rehearse(
    world: World,
    runtime: Any,
    suite: str,
    *,
    choices: Sequence[int] = (),
    releases: Sequence[int] = (),
) -> None:
    """Play a suite's workload with these choices and the faults injected so far; check its invariants.

    It is unsupported for a driver that the suite does not judge: an adapter's file may hold several.
    """
    played = named_suite(suite)
    if not issubclass(world.driver, played.driver):
        raise Unsupported(f"The suite {suite!r} judges a {played.driver.__name__}.")
    if missing := played.needs - set(world.driver.features):
        raise Unsupported(f"The driver does not declare {', '.join(map(repr, sorted(missing)))}.")
    schedule = Schedule(suite, tuple(choices), (), tuple(releases))
    await ScheduleRun(played, schedule)(world, runtime)
    history = world.history()
    for one in _listed_by(played):
        if one.needs <= {*world.driver.features}:
            one(history)


def explored_fault(suite: str, point: str, number: int) -> Fault:
    """One of the faults that exploration tries at a point, for a contract that it has written."""
    return fault_of(named_suite(suite), Injection(point, number))
