"""Checks the adapter's wiring once, so that a slip in it gets one message and accuses no runtime."""

from pytest_agentcontracts import World

from ..common.returns import Returns
from .driver import VerbsDriver
from .steps import issue, open_task


async def preflight(world: World, runtime: VerbsDriver) -> None:
    returns = Returns(VerbsDriver)
    open_task(world, runtime)
    await returns.outcome_of(issue(runtime))
    await returns.outcome_of(issue(runtime, "agent-2"))  # too late, so the status is another
