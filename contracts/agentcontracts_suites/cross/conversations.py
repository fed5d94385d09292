"""Generated conversations: several turns, each an activity with up to three troubles."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from pytest_agentcontracts import Choose, Disk, Exploration, TurnDriver, World

from .activities import ACTIVITIES, Activity, ToolRounds
from .troubles import KINDS, REQUEST
from .turns import FOR_GOOD, Mishap, arm, expect_usable, play_turn


@dataclass(frozen=True)
class PlannedTurn:
    activity: str
    mishaps: tuple[Mishap, ...]


@dataclass(frozen=True)
class Conversation:
    turns: tuple[PlannedTurn, ...]

    def prompts(self, world: World) -> Iterator[str]:
        """For a plain test: scripts the model and the faults of each turn, and then gives its prompt.

        What takes a driver or a user, such as a crash or a cancel, is left out.
        """
        activity = None
        for turn in self.turns:
            doing = ACTIVITIES[turn.activity]
            activity = (ToolRounds if doing.needs else doing)(world, cast("TurnDriver", None), activity)
            rules = arm(activity, [one for one in turn.mishaps if not one.kind.then and _fits(activity, one)])
            yield activity.plan_plain(*activity.rounds).prompt
            for rule in rules:
                rule.lift()


def conversation(choose: Choose) -> Conversation:
    """Each part is preceded by the choice to have it, so that shrinking can take it out whole."""
    turns = [_turn(choose)]
    while len(turns) < 6 and choose([False, True, True, True]):
        turns.append(_turn(choose))
    return Conversation(tuple(turns))


def _turn(choose: Choose) -> PlannedTurn:
    activity, mishaps = choose(list(ACTIVITIES)), list[Mishap]()
    while len(mishaps) < 3 and choose([False, True, True] if mishaps else [False, *[True] * 7]):
        kind = choose(list(KINDS.values()))
        name, point, nth = choose(kind.troubles), choose(kind.points), choose([1, 2, 1, 2, 3, 4])
        length = FOR_GOOD if kind.lasting else 1 if kind.then else choose([1, 1, 1, 2, 3, FOR_GOOD])
        mishap = Mishap(kind, name, point, nth, length)
        mishaps.append(Mishap(kind, name, REQUEST, nth, length) if mishap.is_a_twist else mishap)
    return PlannedTurn(activity, tuple(mishaps))


def _fits(activity: Activity, mishap: Mishap) -> bool:
    world, needs = activity.world, mishap.kind.needs
    is_seen = needs == "streaming" and any(one.data["request"].stream for one in world.journal.requests())
    return activity.can_meet(mishap.trouble) and (needs is None or is_seen or needs in world.driver.features)


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    """What the driver cannot do is played as plain tool rounds, so a token fits each driver."""
    if "durable" in runtime.features:
        world.add(Disk)
    activity = Activity(world, runtime)
    for turn in conversation(choose).turns:
        doing = ACTIVITIES[turn.activity]
        activity = (doing if doing.fits(world) else ToolRounds)(world, runtime, activity)
        await play_turn(activity, [one for one in turn.mishaps if _fits(activity, one)])
    await expect_usable(Activity(world, runtime, activity))


EXPLORATION = Exploration(workload=workload, faults={}, plan=conversation)
