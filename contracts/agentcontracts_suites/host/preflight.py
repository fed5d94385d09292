"""Tells a miswired adapter from a broken host, before any contract accuses the host."""

from pytest_agentcontracts import World, misuse, start

from .driver import HostDriver
from .engine import Submission
from .scene import WITNESS, Scene
from .shapes import checked, outcome_of, require_event, require_submission, value_of
from .vocabulary import TOOL_ACTIVITY


async def preflight(world: World, runtime: HostDriver) -> None:
    scene = await Scene.open(world, runtime)
    await _play_a_prompt(scene)
    if "uploads" in runtime.features:
        await _stage_an_image(scene)


async def _play_a_prompt(scene: Scene) -> None:
    runtime, engine = scene.runtime, scene.engine
    if "capabilities" in runtime.features:
        await scene.connect(TOOL_ACTIVITY)
    call = start(runtime.prompt(scene.owner, scene.request()))
    await scene.pause()
    if not engine.submissions:
        ending = f"it {call.outcome}" if call.done else "it is still waiting"
        misuse(f"prompt() did not reach the engine: {ending}. Give the host `self.world.engine`.")
    submission = engine.submissions[0]
    require_submission(submission.text, submission.images)
    await engine.accept(submission)
    await scene.pause()
    if not call.done:
        misuse("prompt() gave no receipt after `accepted`. Pass on what `world.engine.next_report` gives.")
    if checked(call).returned:
        await _draw_every_event(scene, submission)
        await outcome_of(runtime.result(scene.owner, call.outcome.value))


async def _draw_every_event(scene: Scene, submission: Submission) -> None:
    run = await scene.engine.start(submission)
    await scene.engine.let_return(submission)
    await scene.engine.start_tool(run)
    await scene.engine.complete(run)
    await scene.pause()
    for line in scene.world.journal.events("transport.send"):
        require_event(line.data["event"])


async def _stage_an_image(scene: Scene) -> None:
    await scene.post_witness()
    gauge, size = await value_of(scene.runtime.quota_in_use()), len(WITNESS.data)
    if gauge != size:
        misuse(f"quota_in_use() is {gauge} with one image of {size} bytes staged. Count its decoded bytes.")
    submission = (await scene.send(await scene.stage())).submission
    require_submission(submission.text, submission.images)
