"""One message for a miswired adapter, in place of a violation for each contract."""

from pytest_agentcontracts import World, forever, says

from ..common.returns import check_return
from .driver import HoldDriver, TaskOutcome
from .scene import ANSWER, TASK, Scene


async def preflight(world: World, runtime: HoldDriver) -> None:
    Scene(world, runtime, leaves="succeeded")
    world.provider.script(forever(says(ANSWER)))
    await check_return(runtime.supervise(TASK), TaskOutcome)
