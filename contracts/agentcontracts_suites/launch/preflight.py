"""One message for a miswired adapter, in place of a violation for each contract."""

from pytest_agentcontracts import World

from ..common.returns import check_return
from .driver import LaunchDriver, TurnEvent
from .scenes import NAME, SESSION, offer_workflow


async def preflight(world: World, runtime: LaunchDriver) -> None:
    offer_workflow(world)
    await check_return(runtime.turn(SESSION, "Hello."), list[TurnEvent])
    await check_return(runtime.request_launch(SESSION, NAME), str | None)
    await check_return(runtime.launch_turn(SESSION, f"/{NAME}"), list[TurnEvent])
