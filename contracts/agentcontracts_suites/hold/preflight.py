"""Checks the adapter's wiring once, so that a slip in it gets one message and accuses no runtime."""

from pytest_agentcontracts import World, forever, says

from ..common.returns import Returns
from .driver import HoldDriver
from .steps import ANSWER, TASK, Setup


async def preflight(world: World, runtime: HoldDriver) -> None:
    returns = Returns(HoldDriver)
    Setup(world, runtime, leaves="succeeded")
    world.provider.script(forever(says(ANSWER)))
    await returns.outcome_of(runtime.supervise(TASK))
