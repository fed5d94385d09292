"""What contracts share in which a turn is taken up again by a later call."""

from collections.abc import Callable, Sequence

from pytest_agentcontracts import Call, Event, TurnDriver, World, check, hold

from .planner import Planner
from .scenarios import REST, ending_of, shortest

WRITES = ("store.put", "store.delete", "store.commit")
STEPS = ("provider.request", "tool.call", "store.get", *WRITES)


async def rest(world: World, seconds: float = REST) -> None:
    """The trouble is over, and a dead incarnation's lease lapses."""
    await world.calm()
    await world.sleep(shortest(world, seconds, real=1))


async def overtaken(
    world: World,
    first: Callable[[], Call[str]],
    second: Callable[[], Call[str]],
    on: Sequence[str],
    where: Callable[[Event], bool] | None = None,
) -> list[Call[str]]:
    """Both calls. The first is held at each of its steps in turn, while the second has time to act."""
    with world.sweep(hold(), on=tuple(on), where=where) as step:
        held = first()
        await world.until(lambda: step.fired or held.done)
        if step.fired:
            calls = [held, second()]
            await world.sleep(1)
            return calls
    return [held, second()]


async def expect_a_further_turn(
    world: World, runtime: TurnDriver, model: Planner, *rounds: Sequence[str]
) -> None:
    """It completes. The invariants then see whether it has remembered the earlier ones."""
    await rest(world)
    plan = model.plan_plain(*rounds)
    outcome = await ending_of(world, runtime.run(plan.prompt))
    expected = "the session is usable: the next turn completes"
    check(plan.completed_by(outcome), expected=expected, observed=f"it {outcome}", at=outcome.event)
