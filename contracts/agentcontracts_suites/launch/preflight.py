"""Checks the adapter's wiring once, so that a slip in it gets one message and accuses no runtime."""

from pytest_agentcontracts import World

from ..common.returns import Returns
from .driver import LaunchDriver
from .steps import NAME, SESSION, carrying, offer_workflow


async def preflight(world: World, runtime: LaunchDriver) -> None:
    returns = Returns(LaunchDriver)
    offer_workflow(world)
    await returns.outcome_of(runtime.turn(SESSION, "Hello."))
    await returns.outcome_of(runtime.request_launch(SESSION, NAME))
    await returns.outcome_of(runtime.launch_turn(SESSION, carrying(runtime)))
