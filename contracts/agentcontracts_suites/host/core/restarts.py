"""What a client finds after the host has crashed."""

from pytest_agentcontracts import World, contract, expect, inconclusive

from ..vocabulary import Ending
from .client import Client, Job
from .driver import HostCoreDriver


async def _ends_or_is_forgotten(client: Client, job: Job) -> None:
    """A host that keeps nothing may not know the id. Its client can see that, and need not wait."""
    if "durable" in client.runtime.features or await client.look(job) is not None:
        await client.ends(job)


@contract(level="must", edition=2, cases=("running", "queued"))
async def crash_leaves_no_prompt_open(world: World, runtime: HostCoreDriver, case: str) -> None:
    """A prompt that a crash left open is ended or finished by the successor, which serves new ones.

    Without the feature `durable`, the successor may not know the prompt.

    Incident: if a successor loads its records and leaves them as they are, clients poll for ever for prompts
    that nothing works on.
    Fix: end each open record at startup, or go on with it.
    Reference: agentcontracts_reference.host.session:Session.recover
    """
    client = Client(world, runtime)
    job, _ = await client.running()
    jobs = [job]
    if case == "queued":
        jobs.append(client.plan())
        client.hold_the_model(jobs[-1])
        await client.submit_behind(jobs[-1])
    await client.pause()
    world.crash()
    await world.calm()
    await world.restart()
    for job in reversed(jobs):
        await _ends_or_is_forgotten(client, job)
    await client.serves_another()


@contract(level="must", edition=2, needs={"durable"})
async def receipt_follows_the_durable_write(world: World, runtime: HostCoreDriver) -> None:
    """A host that crashes as soon as it has given a prompt's id knows that id after the restart.

    Incident: if the host replies and then writes, a crash leaves the client polling an id that nobody knows.
    Fix: await the write before the receipt.
    Reference: agentcontracts_reference.host.session:Session.admit
    """
    client = Client(world, runtime)
    client.slow_down_writes()
    job = client.plan()
    client.hold_the_model(job)
    await client.submit(job)
    world.crash()
    await world.calm()
    await world.restart()
    await client.status(job)


@contract(level="must", edition=2, needs={"durable"}, cases=("succeeded", "failed", "cancelled"))
async def announced_end_is_on_record(world: World, runtime: HostCoreDriver, case: Ending) -> None:
    """An end that a client has been told is the same after a crash, and the prompt does not run again.

    Incident: if status is served from memory and saved later, finished prompts come back as interrupted
    after a deploy, and clients send them again.
    Fix: record an end before you tell of it, with its answer.
    Reference: agentcontracts_reference.host.ledger:Ledger.flush
    """
    client = Client(world, runtime)
    client.slow_down_writes()
    job, thinking = await client.running("refuses" if case == "failed" else "answers")
    await client.pause()
    if case == "cancelled":
        await client.cancel_and_watch(job)
    thinking.lift()
    told = await client.ends(job)
    world.crash()
    crashed = world.journal.last
    await world.calm()
    await world.restart()
    await client.pause()
    result = await client.is_in(job, told.state)
    if told.state == "succeeded":
        client.has_its_answer(job, result)
    expect(client.requests_for(job, after=crashed), "requests for the prompt after the restart").none()


@contract(level="must", edition=2, needs={"durable"})
async def recovery_repeats_no_effect(world: World, runtime: HostCoreDriver) -> None:
    """A prompt whose tool has run before a crash ends after it, and the tool does not run again.

    Incident: if recovery submits whatever is in flight afresh, a card can be charged twice.
    Fix: fail a prompt that may have had effects as interrupted, or go on from its stored history.
    Reference: agentcontracts_reference.host.session:Session.recover
    """
    client = Client(world, runtime)
    job, thinking = await client.running("calls-a-tool")
    thinking_again = client.hold_the_model(job)
    thinking.lift()
    if not await world.until(lambda: thinking_again.fired and world.journal.tool_calls("charge")):
        inconclusive("The host did not run the tool and ask the model again.")
    await client.pause()
    world.crash()
    await world.calm()
    await world.restart()
    await client.ends(job)
    expect(world.journal.tool_calls("charge"), "charges").count(1)
