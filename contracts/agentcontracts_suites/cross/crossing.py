"""Plays one activity against one kind of trouble, with a turn for each step at which that can strike."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_agentcontracts import Outcome, TurnDriver, World, inconclusive, unsupported

from ..common.faults import TABLE
from ..common.history import request_of
from ..common.invariants.billing import read_usage
from ..common.model import Plan
from ..common.scenarios import ending_of
from .activities import Activity
from .troubles import KINDS, REQUEST, Kind
from .turns import FOR_GOOD, Mishap, expect_usable, play_turn, rest

MOST_STEPS = 48
"""Of a turn with more steps than this, as many are taken, evenly spread."""

Step = tuple[str, int]


async def cross(world: World, runtime: TurnDriver, doing: type[Activity], name: str) -> None:
    kind, activity = KINDS[name], doing(world, runtime)
    if not doing.fits(world):
        unsupported("The driver declares the feature 'sticky'.")
    if not (steps := await steps_of(activity, kind.points)):
        may_show_nothing = kind.needs == "events"
        refuse = unsupported if may_show_nothing or doing.may_take_no_step else inconclusive
        refuse(f"The turn took no step at {' or '.join(kind.points)}.")
    # By now the runtime has shown which form of its wire it speaks, and what it leaves to the provider.
    asked = [request_of(one) for one in world.journal.requests()]
    troubles = [
        one
        for one in kind.troubles
        if activity.can_meet(TABLE[one]) and any(map(TABLE[one].can_strike, asked))
    ]
    if not troubles:
        unsupported("The wire cannot express this.")
    await play_each(activity, list(_mishaps(kind, troubles, steps)))


async def play_each(activity: Activity, mishaps: Sequence[Mishap]) -> None:
    for mishap in activity.world.parts({repr(one): one for one in mishaps}):
        if not await play_turn(activity, [mishap]):
            break
        if "usage" in activity.runtime.features:  # so that a wrong count is seen in the part that has it
            await read_usage(activity.world, activity.runtime)
    await expect_usable(activity)


async def steps_of(activity: Activity, points: Sequence[str]) -> list[Step]:
    """What a turn with no trouble does. It is the second of its session, as the first may do more."""
    world, opening = activity.world, activity.plan_plain()
    if "sessions" in activity.runtime.features:
        _expect_complete(opening, await ending_of(world, activity.runtime.run(opening.prompt)))
    for _ in range(activity.most_turns):
        plan = await activity.prepare()
        turn = activity.begin(plan)
        _expect_complete(plan, outcome := await ending_of(world, turn))
        if activity.has_come():
            break
    activity.expect_it_to_have_happened()
    passed: Counter[str] = Counter()
    steps = []
    for event in world.journal.events(tuple(points), after=turn.event, where=activity.is_its_step):
        if event.seq < outcome.event.seq:
            passed[event.point] += 1
            steps.append((event.point, passed[event.point]))
    await rest(activity)
    count = min(len(steps), MOST_STEPS)
    return [steps[index * len(steps) // count] for index in range(count)]


def _mishaps(kind: Kind, troubles: list[str], steps: list[Step]) -> Iterator[Mishap]:
    for number, name in enumerate(troubles):
        fitting = [step for step in steps if step[0] == REQUEST or not callable(TABLE[name].what)]
        if kind.lasting and TABLE[name].harmless:
            fitting = fitting[:1]  # from where it reaches all the others
        elif number >= kind.everywhere and not TABLE[name].relies_on:
            fitting = fitting and [fitting[-number % len(fitting)]]  # from the last, with the most to lose
        yield from (Mishap(kind, name, *step, FOR_GOOD if kind.lasting else 1) for step in fitting)


def _expect_complete(plan: Plan, outcome: Outcome[str]) -> None:
    if not plan.completed_by(outcome):
        inconclusive(f"With no trouble at all the turn did not complete: it {outcome}.")
