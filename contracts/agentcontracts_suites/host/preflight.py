"""Tells a miswired adapter from a broken host, before any contract accuses the host."""

from pytest_agentcontracts import World, misuse, start

from .driver import HostDriver
from .engine import Submission
from .journal import Send
from .shapes import checked, outcome_of, require_event, require_submission, value_of
from .steps import BALLAST, Setup
from .vocabulary import TOOL_ACTIVITY


async def preflight(world: World, runtime: HostDriver) -> None:
    setup = await Setup.open(world, runtime)
    await _play_a_prompt(setup)
    if "uploads" in runtime.features:
        await _stage_an_image(setup)


async def _play_a_prompt(setup: Setup) -> None:
    runtime, engine = setup.runtime, setup.engine
    if "capabilities" in runtime.features:
        await setup.connect(TOOL_ACTIVITY)
    call = start(runtime.prompt(setup.owner, setup.request()))
    await setup.pause()
    if not engine.submissions:
        ending = f"it {call.outcome}" if call.done else "it is still waiting"
        misuse(f"prompt() did not reach the engine: {ending}. Give the host `self.world.engine`.")
    submission = engine.submissions[0]
    require_submission(submission.text, submission.images)
    await engine.accept(submission)
    await setup.pause()
    if not call.done:
        misuse("prompt() gave no receipt after `accepted`. Pass on what `world.engine.next_report` gives.")
    if checked(call).returned:
        await _draw_every_event(setup, submission)
        await outcome_of(runtime.result(setup.owner, call.outcome.value))


async def _draw_every_event(setup: Setup, submission: Submission) -> None:
    run = await setup.engine.start(submission)
    await setup.engine.let_return(submission)
    await setup.engine.start_tool(run)
    await setup.engine.complete(run)
    await setup.pause()
    for line in setup.world.journal.events(Send):
        require_event(line.event)


async def _stage_an_image(setup: Setup) -> None:
    await setup.stage_ballast()
    gauge, size = await value_of(setup.runtime.quota_in_use()), len(BALLAST.data)
    if gauge < size:
        misuse(f"quota_in_use() is {gauge} with one image of {size} bytes staged. It has to count bytes.")
    submission = (await setup.send(await setup.stage())).submission
    require_submission(submission.text, submission.images)
