"""Checks the adapter's wiring once, so that a slip in it gets one message and accuses no runtime."""

from pytest_agentcontracts import World, misuse

from ..common.returns import Returns
from .driver import RoomsDriver
from .steps import ADA, Setup


async def preflight(world: World, runtime: RoomsDriver) -> None:
    returns = Returns(RoomsDriver)
    setup = Setup(world, runtime, await returns.value_of(runtime.create_room("Launch", [ADA])))
    post = setup.begin()
    outcome = await setup.end(post)
    if not setup.calls("submit"):
        refused = "".join(
            f" The gateway refused {e.detail}." for e in world.journal.events("gateway.refused")
        )
        misuse(
            f"With no fault at all, post() {outcome} and submitted nothing.{refused} "
            "Send the runtime's JSON-RPC text through `self.world.gateway.send`."
        )
    returns.checked(post)
    await returns.value_of(runtime.log(setup.room))
