"""Tells a miswired adapter from a broken host, before any contract accuses the host."""

from pytest_agentcontracts import World, misuse, start, succeed

from .driver import HostDriver
from .scene import WITNESS, Scene


async def preflight(world: World, runtime: HostDriver) -> None:
    scene = await Scene.open(world, runtime)
    call = start(runtime.prompt(scene.owner, scene.request()))
    await scene.pause()
    if not scene.engine.submissions:
        ending = f"it {call.outcome}" if call.done else "it is still waiting"
        misuse(f"prompt() did not reach the engine: {ending}. Give the host `self.world.engine`.")
    await scene.engine.accept(scene.engine.submissions[0])
    await scene.pause()
    if not call.done:
        misuse("prompt() gave no receipt after `accepted`. Pass on what `world.engine.next_report` gives.")
    if "uploads" in runtime.features:
        await scene.post_witness()
        gauge, size = await succeed(runtime.quota_in_use()), len(WITNESS.data)
        if gauge != size:
            misuse(
                f"quota_in_use() is {gauge} with one image of {size} bytes staged. Count its decoded bytes."
            )
