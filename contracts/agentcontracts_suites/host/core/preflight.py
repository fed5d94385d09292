"""Plays one plain prompt, so that a slip in the adapter gets one message and accuses no host."""

from pytest_agentcontracts import Violation, World, misuse, start

from ...common.preflight import expect_contact
from .client import RETURNS, Client
from .driver import HostCoreDriver


async def preflight(world: World, runtime: HostCoreDriver) -> None:
    client = Client(world, runtime)
    job = client.plan()
    thinking = client.hold_the_model(job)
    call = start(runtime.submit(job.text))
    await world.until(lambda: thinking.fired or (call.done and not call.outcome.returned))
    await client.pause()
    expect_contact(world, f"submit() {call.outcome if call.done else 'is still waiting'}")
    if not thinking.fired:
        misuse(f"The model was asked, but no user message had the prompt {job.text!r}. Pass it on as it is.")
    if not call.done:
        misuse("submit() waits for the model. Have it give the id at once: in A2A, set `returnImmediately`.")
    thinking.lift()
    try:
        job.id = await RETURNS.value_of(call)
        await client.succeeds(job)
    except Violation as failure:
        misuse(f"A plain turn does not complete. Expected: {failure.expected}. Observed: {failure.observed}.")
    await client.pause()
    if (made := len(world.journal.requests())) > 1:
        misuse(
            f"A prompt of one round made {made} model requests. If one is for a title, a plan or a router, "
            "define is_side_request(body) on the driver so that it picks that one out."
        )
