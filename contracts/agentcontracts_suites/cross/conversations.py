"""Generated conversations: several turns, each an activity with up to three troubles."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import cast

from pytest_agentcontracts import Choose, Disk, Exploration, TurnDriver, World

from ..common.faults import UNKNOWN
from ..common.scenarios import REST, shortest
from .activities import ACTIVITIES, Activity, Afterwards, Manner, ToolRounds
from .troubles import KINDS, REQUEST
from .turns import FOR_GOOD, Mishap, arm, expect_usable, play_turn

_TOOLS = ("lookup", "charge", "transfer", "transfer", "clean_up", UNKNOWN)
_USUAL_POINTS = (REQUEST, "tool.call", "store.put", "caller.text", "disk.write")
_AFTERWARDS: list[Afterwards] = ["rest"] * 6
_AFTERWARDS += ["no rest", "restart"]
_BUDGET = 1_000
"""The tokens of a few requests."""
_MOST_REQUESTS = 100
"""No turn is begun after this many, so that a scenario stays within its limit on requests."""


@dataclass(frozen=True)
class PlannedTurn:
    activity: str
    mishaps: tuple[Mishap, ...]
    manner: Manner = field(default_factory=Manner)


@dataclass(frozen=True)
class Conversation:
    turns: tuple[PlannedTurn, ...]
    budget: int | None = None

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
    endless = choose([*[None] * 4 * len(turns), *range(len(turns))])
    turns = [replace(one, manner=_manner(choose, n == endless)) for n, one in enumerate(turns)]
    return Conversation(tuple(turns), choose([*[None] * 11, _BUDGET]))


def _turn(choose: Choose) -> PlannedTurn:
    activity, mishaps = choose([*ACTIVITIES, "sub-agent", "approvals"]), list[Mishap]()
    passed = (*_USUAL_POINTS, *ACTIVITIES[activity].own_points)
    while len(mishaps) < 3 and choose([False, True, True] if mishaps else [False, *[True] * 7]):
        kind = choose(list(KINDS.values()))
        name = choose(kind.troubles)
        point = choose([*kind.points, *[one for one in kind.points if one in passed] * 5])
        nth = choose([1, 2, 1, 2, 3, 4, 1, 1, 2])
        length = FOR_GOOD if kind.lasting else 1 if kind.then else choose([1, 1, 1, 2, 3, FOR_GOOD])
        mishap = Mishap(kind, name, point, nth, length)
        mishaps.append(Mishap(kind, name, REQUEST, nth, length) if mishap.is_a_twist else mishap)
    return PlannedTurn(activity, tuple(mishaps))


def _manner(choose: Choose, is_endless: bool) -> Manner:
    widths = choose([(), (), (), (1,), (2,), (3,), (2, 1)])
    rounds = tuple(tuple(choose(_TOOLS) for _ in range(width)) for width in widths)
    is_awkward = choose([False, True])
    return Manner(rounds, is_awkward, is_endless, choose(_AFTERWARDS))


def _fits(activity: Activity, mishap: Mishap) -> bool:
    world, needs = activity.world, mishap.kind.needs
    is_seen = needs == "streaming" and any(one.data["request"].stream for one in world.journal.requests())
    return activity.can_meet(mishap.trouble) and (needs is None or is_seen or needs in world.driver.features)


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    """What the driver cannot do is played as plain tool rounds, so a token fits each driver."""
    if "durable" in runtime.features:
        world.add(Disk)
    planned, activity = conversation(choose), Activity(world, runtime)
    if "budget" in runtime.features:
        world.budget = planned.budget
    for turn in planned.turns:
        is_rested = activity.manner.afterwards != "no rest"
        doing = ACTIVITIES[turn.activity]
        activity = (doing if doing.fits(world) else ToolRounds)(world, runtime, activity)
        activity.manner = turn.manner
        await _play(activity, [one for one in turn.mishaps if _fits(activity, one)], is_rested=is_rested)
        if len(world.journal.requests()) > _MOST_REQUESTS:
            break
    if world.budget is None:
        await expect_usable(Activity(world, runtime, activity))
        if any(one.fault for one in world.journal.tool_calls()):
            await _play(ToolRounds(world, runtime, activity), [], is_rested=True)


async def _play(activity: Activity, mishaps: list[Mishap], *, is_rested: bool) -> None:
    """A turn that no harm has struck has to succeed, once any lease or circuit breaker has lapsed."""
    world, manner = activity.world, activity.manner
    if is_rested and world.journal.requests():
        await world.sleep(shortest(world, REST, real=0))
    has_struck = await play_turn(activity, mishaps) and not all(one.trouble.harmless for one in mishaps)
    is_plain = not manner.is_endless and not any(UNKNOWN in tools for tools in manner.rounds)
    if is_rested and is_plain and not (has_struck or world.real_time or world.budget):
        history = world.history()
        plan = next(one for one in activity.plans if one.prompt == history.turns[-1].prompt)
        turn = next(one for one in history.turns if one.prompt == plan.prompt)
        activity.expect_success(history, plan, turn)


EXPLORATION = Exploration(workload=workload, faults={}, plan=conversation)
