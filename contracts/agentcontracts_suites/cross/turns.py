"""One turn of an activity, with the troubles that strike it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_agentcontracts import Call, ChannelDriver, Event, Fault, Rule, World, attempt, check

from ..common.answers import read
from ..common.faults import TABLE, Trouble
from ..common.history import request_of
from ..common.scenarios import REST, SLOW, ending_of, expect_answer, shortest
from .activities import Activity
from .troubles import REQUEST, Kind, send_again

FOR_GOOD = 1_000_000


@dataclass(frozen=True)
class Mishap:
    """A trouble at the `nth` passage of a point in a turn, and at as many as its `length` says."""

    kind: Kind
    name: str
    point: str
    nth: int
    length: int = 1

    def __repr__(self) -> str:
        return f"{self.point}#{self.nth}:{self.name}"

    @property
    def trouble(self) -> Trouble:
        return TABLE[self.name]

    @property
    def is_a_twist(self) -> bool:
        """It is made from the reply that the model meant, so the model has to give it."""
        return callable(self.trouble.what)

    def fault(self, world: World) -> Fault:
        fault = self.trouble.fault
        return replace(fault, value=shortest(world, fault.value, real=2)) if fault.kind == "delay" else fault


def arm(activity: Activity, mishaps: Sequence[Mishap]) -> dict[Rule, Mishap]:
    rules = {}
    for one in mishaps:
        if one.is_a_twist:
            activity.twist(one.trouble, range(one.nth, one.nth + one.length))
        else:
            rules[_inject(activity, one)] = one
    return rules


def _inject(activity: Activity, mishap: Mishap) -> Rule:
    def is_hit(event: Event) -> bool:
        """An outage spares a shorter request, so that a layer which starts the turn again is seen to."""
        is_shorter = rule.fired and event.point == REQUEST and _length(event) < _length(rule.fired[0])
        return not is_shorter and activity.is_its_step(event)

    world, fault = activity.world, mishap.fault(activity.world)
    rule = world.inject(mishap.point, fault, nth=mishap.nth, times=mishap.length, where=is_hit, optional=True)
    return rule


def _length(event: Event) -> int:
    return len(request_of(event).messages)


async def play_turn(activity: Activity, mishaps: Sequence[Mishap]) -> bool:
    """Whether any of them has struck. After an earlier trouble, a runtime may take other steps."""
    for _ in range(activity.most_turns):
        if (has_struck := await _play_once(activity, mishaps)) or activity.has_come():
            break
    return has_struck


async def _play_once(activity: Activity, mishaps: Sequence[Mishap]) -> bool:
    world, plan = activity.world, await activity.prepare()
    rules = arm(activity, mishaps)
    turn = activity.begin(plan)
    await asyncio.gather(*(_react(activity, turn, rule, one.kind) for rule, one in rules.items()))
    outcome = await attempt(turn)
    has_struck = activity.untwist() or any(rule.fired for rule in rules)
    for rule in rules:
        rule.lift()
    if has_struck and all(one.trouble.harmless for one in mishaps):
        expect_answer(read(world.journal, outcome), plan.answer)
    await rest(activity)
    # A platform does not retry what a runtime has acknowledged, so after a crash it may be owed nothing.
    if not (outcome.crashed and issubclass(world.driver, ChannelDriver)) and (
        copy := send_again(activity, turn)
    ):
        await copy.wait()
        await rest(activity)
    return has_struck


async def _react(activity: Activity, turn: Call[str], rule: Rule, kind: Kind) -> None:
    if kind.then and await activity.world.until(lambda: rule.fired or turn.done) and rule.fired:
        await kind.then(activity, turn, rule)
    if kind.then:
        rule.lift()  # or it would hold a later step, with nobody to let that go


async def rest(activity: Activity) -> None:
    await activity.finish()
    world, afterwards = activity.world, activity.manner.afterwards
    if afterwards == "restart" and "durable" in world.driver.features:
        world.crash()
    if afterwards != "no rest":
        await world.sleep(shortest(world, SLOW, real=0.5))


async def expect_usable(activity: Activity) -> None:
    world, plan = activity.world, activity.plan_plain()
    await world.calm()
    await world.sleep(shortest(world, REST, real=0))
    outcome = await ending_of(world, activity.runtime.run(plan.prompt))
    if world.real_time and not plan.completed_by(outcome):
        await world.sleep(REST)  # waited only if it turns out to matter
        outcome = await ending_of(world, activity.runtime.run((plan := activity.plan_plain()).prompt))
    expected = "the next turn completes"
    check(plan.completed_by(outcome), expected=expected, observed=f"it {outcome}", at=outcome.event)
