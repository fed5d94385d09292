"""The process gets SIGTERM in the middle of a turn, and SIGKILL after its grace."""

from pytest_agentcontracts import (
    Call,
    CallerEvent,
    TurnDriver,
    World,
    calls,
    check,
    contract,
    expect,
    hold,
)

from ..common.deploys import DEPLOYS, DEPLOYS_NEED, Deploy, is_a_step, require_shutdown
from ..common.history import carries
from ..session.conversation import Conversation
from .work import is_answered, pay_and_wait, plan_payment, recover

_WHILE = {"model": "provider.request", "tool": "tool.call"}


@contract(level="must", edition=3, needs={"durable"}, cases=DEPLOYS, case_needs=DEPLOYS_NEED)
async def usable_after_a_deploy(world: World, runtime: TurnDriver, deploy: Deploy) -> None:
    """The session is usable after SIGTERM at any step of a turn, whether the step ends within the grace or
    not, and whether the successor starts before or after. The turn is not shown as cancelled.

    Incident: the code that runs on SIGTERM runs nowhere else. It can save half a turn, hand over a turn that
    is still running, or close the store under it.
    Fix: take no new turn, wait for the running ones, and leave the rest exactly as a crash would.
    Reference: agentcontracts_reference.replicated.agent:ReplicatedAgent.shut_down
    """
    require_shutdown(world)
    talk = Conversation(world, runtime)
    await talk.begin()
    work = plan_payment(talk)
    with world.sweep(hold(), on=deploy.steps, where=is_a_step) as step:
        turn = talk.send(work)
        await world.until(lambda: turn.done or step.fired)
        if step.fired:
            await deploy.play(world, step.release)
    if not step.fired:
        await deploy.play(world, step.release)
    await talk.finish(work, turn)
    stops = world.journal.events(CallerEvent, where=lambda event: event.how == "cancelled")
    expect(stops, "endings that are shown as the user's stop").none()
    await recover(talk, work)
    await talk.expect_usable(at_once=True)


async def _interrupt(talk: Conversation, deploy: Deploy | None) -> dict[str, bool]:
    """A crash or a deploy comes after a tool has run. Gives what is left of the turn afterwards."""
    world = talk.world
    work, turn, thinking = await pay_and_wait(talk)
    results = [run.result for run in world.journal.tool_calls() if run.seq > turn.event.seq]
    if deploy is None:
        world.crash()
        await world.calm()
        await world.restart()
    else:
        await deploy.play(world, thinking.release)
    await recover(talk, work)
    request = await talk.expect_usable(at_once=True)
    return {
        "the turn is finished": is_answered(world, work),
        "the model is shown the turn's prompt": carries(request, work.prompt),
        "the model is shown the tool's result": any(carries(request, one) for one in results),
    }


@contract(level="must", edition=3, needs={"durable"})
async def deploy_loses_no_more_than_a_crash(world: World, runtime: TurnDriver) -> None:
    """Of a turn that outlasts the grace, all is kept that a crash would keep: its prompt, its tool's result,
    and its place among the turns to finish.

    Incident: a shutdown can cancel its tasks, and the clean-up takes that for the user's stop. A turn that
    would have been resumed after a crash is closed by each deploy.
    Fix: tell a shutdown from a stop, and leave the turn open.
    Reference: agentcontracts_reference.replicated.agent:ReplicatedAgent.shut_down
    """
    deploy = DEPLOYS["past-the-grace"]
    require_shutdown(world)
    talk = Conversation(world, runtime)
    await talk.begin()
    after_a_crash = await _interrupt(talk, None)
    after_a_deploy = await _interrupt(talk, deploy)
    for what, is_kept in after_a_crash.items():
        check(
            after_a_deploy[what] or not is_kept,
            expected=f"after a deploy {what}, as after a crash",
            observed="it is not",
            at=world.journal.events("runtime.sigterm")[-1],
        )


@contract(level="should", edition=3, cases=_WHILE)
async def work_that_fits_the_grace_is_finished(world: World, runtime: TurnDriver, step: str) -> None:
    """A turn that needs two more seconds when SIGTERM comes completes, or the successor finishes it.

    Incident: if the process exits at once, every deploy fails each turn that is running.
    Fix: on SIGTERM take no new turn, and wait for the running ones, background tasks too.
    Reference: agentcontracts_reference.replicated.agent:ReplicatedAgent.shut_down
    """
    deploy = DEPLOYS["within-the-grace"]
    require_shutdown(world)
    talk = Conversation(world, runtime)
    work = talk.plan(calls("charge", cents=500)) if step == "tool.call" else talk.plan()
    busy = world.inject(step, hold())
    turn: Call[str] = talk.send(work)
    await busy.reached()
    await deploy.play(world, busy.release)
    outcome = await talk.finish(work, turn)
    if work.completed_by(outcome):
        return
    await recover(talk, work)
    is_kept = is_answered(world, work) and "durable" in runtime.features
    check(
        is_kept and carries(await talk.expect_usable(at_once=True), work.answer),
        expected="the turn completes, or its answer is in the conversation after the deploy",
        observed=f"it {outcome}, and was never finished",
        at=outcome.event,
    )
