"""One message for a miswired adapter, in place of a violation for each contract."""

from pytest_agentcontracts import World, misuse

from .driver import Line, RoomsDriver, Turn
from .scene import Scene


async def preflight(world: World, runtime: RoomsDriver) -> None:
    scene = await Scene.open(world, runtime)
    if not isinstance(scene.room, str):
        misuse(f"create_room() must return the room's id as a string, not {scene.room!r}.")
    outcome = await scene.post()
    if not scene.calls("submit"):
        refused = "".join(
            f" The gateway refused {e.detail}." for e in world.journal.events("gateway.refused")
        )
        misuse(
            f"With no fault at all, post() {outcome} and submitted nothing.{refused} "
            "Send the runtime's JSON-RPC text through `self.world.gateway.send`."
        )
    if outcome.returned:
        _require_list("post", outcome.value, Turn)
    _require_list("log", await scene.lines(), Line)


def _require_list(method: str, value: object, kind: type) -> None:
    if not isinstance(value, list | tuple) or not all(isinstance(item, kind) for item in value):
        misuse(f"{method}() must return a list of {kind.__name__}, not {value!r}.")
