"""One message for a miswired adapter, in place of a violation for each contract."""

from pytest_agentcontracts import World

from ..common.returns import check_return
from .driver import VerbResult, VerbsDriver
from .scenes import issue, open_task


async def preflight(world: World, runtime: VerbsDriver) -> None:
    open_task(world, runtime)
    await check_return(issue(runtime), VerbResult)
    await check_return(issue(runtime, "agent-2"), VerbResult)  # too late, so the status is another
