"""Generated scenarios: a client stays or leaves in each of its turns, and another user intrudes."""

from pytest_agentcontracts import (
    Call,
    Choose,
    Exploration,
    ServiceDriver,
    World,
    attempt,
    calls,
    check,
    expect,
    start,
)

from ..common.events import Asking
from ..common.faults import faults
from ..common.history import ASKING, carries
from ..common.model import Model, Plan
from ..common.scenarios import REST, ending_of, shortest
from .clients import NOTICING

_INTRUSION = Plan("What has become of it?", "There is no news.")


async def workload(world: World, runtime: ServiceDriver, choose: Choose) -> None:
    model, plans = Model(world, _INTRUSION), list[Plan]()
    for number in range(1, 1 + choose([1, 2, 3])):
        steps = (calls("charge", cents=number),)
        plans.append(
            model.add(Plan(f"Please settle order {number:03}.", f"Order {number:03} is settled.", steps))
        )
        turn: Call[str] = start(runtime.run(plans[-1].prompt))
        if (stay := choose([None, 0.02, 0.08, 1, 30])) and not await world.until(lambda: turn.done, stay):  # noqa: B023
            await _leave(world, runtime)
        await ending_of(world, turn)
        if choose([False, True]) and "sessions" in runtime.features and await runtime.names_its_users():
            await _intrude(world, runtime, plans)


async def _leave(world: World, runtime: ServiceDriver) -> None:
    left = world.note("user.disconnect")
    await runtime.disconnect()
    await world.sleep(shortest(world, REST, real=NOTICING + 2))
    if "detached" not in runtime.features:
        late = world.journal.events((*ASKING, "tool.call"), where=lambda one: one.time > left.time + NOTICING)
        expect(late, "requests and tools started after the client had left").none()


async def _intrude(world: World, runtime: ServiceDriver, plans: list[Plan]) -> None:
    await attempt(runtime.intrude(_INTRUSION.prompt))
    for request in world.journal.events(Asking, where=lambda one: carries(one, _INTRUSION.prompt)):
        check(
            not any(carries(request, plan.prompt) for plan in plans),
            expected="no request has both the owner's history and another user's prompt",
            observed="this one has",
            at=request,
        )


EXPLORATION = Exploration(
    workload=workload,
    faults={"provider.request": faults("slow", "500", "429-with-a-long-hint"), "tool.call": faults("slow")},
)
