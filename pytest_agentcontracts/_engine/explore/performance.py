"""Plays one schedule: arms its faults, answers the workload's choices, and checks the invariants."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ..._kernel.core import Core
from ..._kernel.event import Fault
from ..._kernel.faults import Rule
from ..._kernel.journal import Journal
from ..._kernel.verdicts import Finding, Misuse, Unsupported, Violation
from ..contract import Notes
from ..registry import named_suite
from ..result import Result, make_result
from ..scenario import Play, Scenario
from ..suite import Exploration, Suite
from ..venue import Script
from ..world import World, stage_of
from .schedule import Schedule, Strike

T = TypeVar("T")

HOLD = 1.0
"""Virtual seconds for which held operations gather before one of them is released."""


class Chooser:
    def __init__(self, numbers: Sequence[int]) -> None:
        self._numbers = iter(numbers)
        self._made: list[int] = []

    def __call__(self, options: Sequence[T], /) -> T:
        self._made.append(next(self._numbers, 0) % len(options))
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


def fault_of(suite: Suite, strike: Strike) -> Fault:
    faults = exploration_of(suite).faults.get(strike.point, ())
    if strike.fault >= len(faults):
        raise Misuse(f"The suite {suite.name!r} has no fault number {strike.fault} at {strike.point!r}.")
    return faults[strike.fault]


class Performance:
    def __init__(self, suite: Suite, schedule: Schedule) -> None:
        self.broken: Callable[[Journal], None] | None = None
        self.violation: Violation | None = None
        self._suite, self._schedule = suite, schedule
        self._choose, self._release = Chooser(schedule.choices), Chooser(schedule.releases)
        self._armed: dict[Rule, Strike] = {}

    @property
    def as_played(self) -> Schedule:
        """The schedule less whatever had no effect."""
        strikes = tuple(
            replace(strike, times=1) if len(rule.fired) == 1 else strike
            for rule, strike in self._armed.items()
            if rule.fired
        )
        return Schedule(self._suite.name, self._choose.made, strikes, self._release.made)

    async def __call__(self, world: World, runtime: Any) -> None:
        exploration = exploration_of(self._suite)
        for strike in self._schedule.strikes:
            fault = fault_of(self._suite, strike)
            # A runtime that dies each time it starts could never be looked at.
            times = 1 if fault.kind in ("crash", "hold") else strike.times
            rule = world.inject(strike.point, fault, nth=strike.nth, times=times, optional=True)
            self._armed[rule] = strike
        holds = [rule for rule in stage_of(world).points.rules if rule.fault.kind == "hold"]
        releaser = asyncio.create_task(self._release_in_turn(world, holds))
        try:
            await exploration.workload(world, runtime, self._choose)
        finally:
            releaser.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await releaser
        for invariant in exploration.invariants:
            try:
                invariant(world.journal)
            except Violation as violation:
                self.broken, self.violation = invariant, violation
                raise

    async def _release_in_turn(self, world: World, rules: list[Rule]) -> None:
        def holding() -> list[Rule]:
            return [rule for rule in rules if rule.fired and rule.holds(rule.fired[-1])]

        while rules:
            if await world.until(holding):
                await world.sleep(HOLD)
            if held := holding():
                self._release(held).release()


UNNAMED = "survives_this_schedule"
_STANDING = Notes(
    "Under any faults the runtime ends each call, and sends only what the real service accepts."
)


class Scheduled(Script):
    """The script of one generated scenario."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._performance: Performance | None = None

    def bind(self, suite: Suite) -> Play:
        self._performance = Performance(suite, self._schedule)
        return self._performance

    def _broken(self, finding: Finding | None) -> Callable[[Journal], None] | None:
        played = self._performance
        return played.broken if played is not None and finding is played.violation else None

    def result(self, suite: Suite, driver: str, finding: Finding | None, core: Core | None) -> Result:
        broken = self._broken(finding)
        return make_result(
            id=f"{suite.name}.explore",
            case=None,
            driver=driver,
            level="must",
            edition=1,
            notes=Notes.of(broken) if broken else _STANDING,
            finding=finding,
            core=core if finding else None,
        )

    def observe(self, scenario: Scenario) -> tuple[Schedule, str, str | None]:
        """The schedule as it was played, a name for a contract that repeats it, and what was broken."""
        assert self._performance is not None
        finding, broken = scenario.finding, self._broken(scenario.finding)
        failure = "error" if isinstance(finding, Misuse) else None
        if isinstance(finding, Violation):
            failure = broken.__name__ if broken else finding.expected
        return self._performance.as_played, broken.__name__ if broken else UNNAMED, failure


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
    await Performance(played, schedule)(world, runtime)


def explored_fault(suite: str, point: str, number: int) -> Fault:
    """One of the faults that exploration tries at a point, for a contract that it has written."""
    return fault_of(named_suite(suite), Strike(point, number))
