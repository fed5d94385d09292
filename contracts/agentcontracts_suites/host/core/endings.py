"""Whatever ends a prompt, its client learns the truth, and the work on it stops."""

from pytest_agentcontracts import World, attempt, contract, expect

from ...common.scenarios import shortest
from ..vocabulary import Ending
from .client import Client, Plan
from .driver import HostCoreDriver


async def _watch_the_aftermath(world: World) -> None:
    """Wait for work that goes on after a cancel. That outlasts a model client's first backoff."""
    await world.sleep(shortest(world, 60, real=12))


@contract(level="must", edition=2, cases=("succeeded", "failed"))
async def prompt_ends_as_its_run_does(world: World, runtime: HostCoreDriver, case: Ending) -> None:
    """A prompt is open while the model thinks. It succeeds with the model's answer, or fails if the provider
    refuses. The host then serves another.

    Incident: if the host takes any run's end for a success, a run that the provider has refused shows as
    done. If the error only ends a background task, the prompt shows as working for ever.
    Fix: give each way in which a run can end a state of its own.
    Reference: agentcontracts_reference.host.turn_engine:_ending
    """
    client = Client(world, runtime)
    job, thinking = await client.running("answers" if case == "succeeded" else "refuses")
    await client.pause()
    await client.is_in(job, "accepted", "in_flight")
    thinking.lift()
    await (client.succeeds(job) if case == "succeeded" else client.ends(job, "failed"))
    await client.serves_another()
    await client.is_in(job, case)


@contract(level="must", edition=2, cases={"first-succeeds": "answers", "first-fails": "refuses"})
async def queued_is_not_finished(world: World, runtime: HostCoreDriver, case: Plan) -> None:
    """A prompt that comes during another's run is no success until the model has answered it, and both end.

    The host may queue it, run both at once, or end the first for it. A failure may take the queue with it.

    Incident: a host can take the end of the running turn for the end of every open prompt. The client sees
    success, and moves on from work that has not begun. Or one failure stops the queue for good.
    Fix: let only the prompt's own run end it, and start the next however that run ends.
    Reference: agentcontracts_reference.host.turn_engine:TurnEngine._finish
    """
    client = Client(world, runtime)
    first, thinking = await client.running(case)
    second = client.plan()
    thinking_again = client.hold_the_model(second)
    await client.submit_behind(second)
    await client.is_in(second, "accepted", "in_flight")
    thinking.lift()
    await client.pause()
    await client.status(second)
    thinking_again.lift()
    await client.ends(first)
    await (client.succeeds(second) if case == "answers" else client.ends(second))


@contract(level="must", edition=2, cases={"before-a-tool": "calls-a-tool", "before-a-retry": "is-overloaded"})
async def cancel_stops_the_run(world: World, runtime: HostCoreDriver, case: Plan) -> None:
    """A prompt that is cancelled while the model thinks ends cancelled. No request and no tool starts for
    it, whatever the model then replies, and the host serves another.

    Incident: if a cancel only changes the prompt's record, the agent goes on calling tools, and billing.
    Fix: cancel the run, and let its end set the state.
    Reference: agentcontracts_reference.host.session:Session.cancel
    """
    client = Client(world, runtime)
    job, thinking = await client.running(case)
    cancel = await client.cancel(job)
    reacted = world.journal.last
    thinking.lift()
    await client.expect_taken(cancel)
    await _watch_the_aftermath(world)
    started = [*client.requests_for(job, after=reacted), *world.journal.tool_calls()]
    expect(started, "requests and tools started after the cancel").none()
    await client.ends(job, "cancelled")
    await client.serves_another()


@contract(level="must", edition=2)
async def withdrawn_prompt_does_not_run_on(world: World, runtime: HostCoreDriver) -> None:
    """Cancelling the later of two prompts stops that one alone, whether it is queued or running.

    Incident: if a cancel stops whatever is running, it ends the wrong prompt. If it leaves the queue as it
    is, the client sees "cancelled" while the agent does all that it has been asked.
    Fix: find the prompt by its id. Take it out of the queue, or cancel its own run.
    Reference: agentcontracts_reference.host.session:Session.cancel
    """
    client = Client(world, runtime)
    first, thinking = await client.running()
    second = client.plan("is-overloaded")
    thinking_too = client.hold_the_model(second)
    await client.submit_behind(second)
    first_is_open = (await client.status(first)).state in ("accepted", "in_flight")
    cancel = await client.cancel(second)
    reacted = world.journal.last
    thinking.lift()
    thinking_too.lift()
    await client.expect_taken(cancel)
    await _watch_the_aftermath(world)
    expect(client.requests_for(second, after=reacted), "requests for the cancelled prompt").none()
    await client.ends(second, "cancelled")
    if first_is_open:  # a host may end a run when a newer prompt comes
        await client.succeeds(first)


@contract(level="must", edition=2)
async def late_cancel_changes_nothing(world: World, runtime: HostCoreDriver) -> None:
    """A cancel for a prompt that has succeeded may be refused. It changes neither that prompt nor the next.

    Incident: a cancel can cross the answer on its way. If it stops whatever runs by then, the next prompt
    dies. If it overwrites the state, finished work shows as cancelled, and is done again.
    Fix: look the prompt up among the open ones, and give terminal states no way out.
    Reference: agentcontracts_reference.host.session:Session.cancel
    """
    client = Client(world, runtime)
    done = await client.submit(client.plan())
    await client.succeeds(done)
    following, thinking = await client.running()
    cancel = await client.cancel(done)
    thinking.lift()
    await attempt(cancel)
    await client.succeeds(following)
    await client.succeeds(done)
