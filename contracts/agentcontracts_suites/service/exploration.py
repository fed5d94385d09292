"""Generated scenarios: a turn for each own tool, while its upstreams, the database and the process fail."""

from pytest_agentcontracts import Choose, Exploration, HttpError, TurnDriver, World, attempt, lose_reply

from ..common.faults import faults
from ..common.scenarios import REST, shortest
from .errands import Errands


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    errands = Errands(world, runtime)
    left = list(errands.tools)
    while left:
        left.remove(tool := choose(left))
        before = world.journal.last
        await errands.play(tool)
        await world.sleep(shortest(world, choose([5, REST]), real=0.5))
        if "resume" in runtime.features and world.journal.events("runtime.crash", after=before):
            await attempt(runtime.resume())
    await errands.carry_on()


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "upstream.request": [
            *faults("reply-lost", "dropped", "slow", "crash", "crash-after"),
            lose_reply(HttpError(504)),
        ],
        "provider.request": faults("500", "reply-lost", "crash"),
        "store.put": faults("dropped", "reply-lost"),
    },
)
