"""The server gets SIGTERM with a prompt open, or dies again and again."""

from pytest_agentcontracts import World, check, contract, crash, expect, hold, start

from ...common.deploys import (
    DEPLOYS,
    DEPLOYS_NEED,
    MOST_RESTARTS,
    Deploy,
    growing_gaps,
    is_a_step,
    require_shutdown,
)
from ..vocabulary import ENDINGS
from .client import RETURNS, Client, Job
from .driver import HostCoreDriver

DURABLE = {"durable"}


@contract(level="must", edition=3, needs=DURABLE, cases=DEPLOYS, case_needs=DEPLOYS_NEED)
async def deploy_is_no_cancel(world: World, runtime: HostCoreDriver, deploy: Deploy) -> None:
    """After SIGTERM at any step, a prompt that has a receipt succeeds or fails. It is not recorded as
    cancelled, no tool runs twice, and the successor serves new ones.

    Incident: a shutdown can cancel its tasks, and their clean-up takes that for the client's cancel. Each
    deploy then ends the long runs for good, as if their users had stopped them.
    Fix: tell a shutdown from a cancel, and hand the prompt over or leave it as a crash would.
    Reference: agentcontracts_reference.replicated.jobs:Jobs.shut_down
    """
    require_shutdown(world)
    client = Client(world, runtime)
    job = client.plan("works")
    await world.replica(1).start()
    with world.sweep(hold(), on=deploy.steps, where=is_a_step) as step:
        receipt = start(runtime.submit(job.text))
        await world.until(
            lambda: step.fired or client.is_answered(job) or (receipt.done and receipt.outcome.error)
        )
        await world.until(lambda: step.fired, 0.5)
        if step.fired:
            await deploy.play(world, step.release)
    if not step.fired:
        await deploy.play(world, step.release)
    await receipt.wait()
    if (outcome := RETURNS.checked(receipt)).returned:
        job.id = outcome.value
        await client.ends(job, "succeeded", "failed")
    await client.serves_another()


async def _open_prompt(client: Client, state: str) -> tuple[Job, list[Job]]:
    """One that is running, or was sent behind one that is. Gives all that are open too."""
    jobs = [(await client.running("works"))[0]]
    if state == "queued":
        client.hold_the_model(behind := client.plan())
        jobs.append(await client.submit_behind(behind))
    await client.pause()
    return jobs[-1], jobs


@contract(level="must", edition=3, needs=DURABLE, cases=("running", "queued"))
async def deploy_loses_no_more_than_a_crash(world: World, runtime: HostCoreDriver, state: str) -> None:
    """If a prompt that a crash interrupts goes on to succeed, so does one that outlasts the grace.

    Incident: a shutdown can fail the runs that are left after its drain, or empty its queue. What a crash
    leaves is retried, so an orderly stop loses more than SIGKILL does.
    Fix: put the prompt back into the queue, or leave it open.
    Reference: agentcontracts_reference.replicated.jobs:Jobs.shut_down
    """
    require_shutdown(world)
    client = Client(world, runtime)
    crashed, jobs = await _open_prompt(client, state)
    world.crash()
    await world.calm()
    await world.restart()
    ends = {job.id: await client.ends(job) for job in jobs}
    job, _ = await _open_prompt(client, state)
    await DEPLOYS["past-the-grace"].play(world, lambda: None)
    await (client.succeeds(job) if ends[crashed.id].state == "succeeded" else client.ends(job))


@contract(level="must", edition=3, needs=DURABLE)
async def receipt_during_a_drain_is_honoured(world: World, runtime: HostCoreDriver) -> None:
    """A prompt that arrives after SIGTERM is refused, or else succeeds or fails as any other does.

    Incident: a balancer goes on sending for some seconds. A server can give a receipt for a prompt that its
    closed queue never takes, and that no successor knows of.
    Fix: refuse it, or store it where the successor looks.
    Reference: agentcontracts_reference.replicated.jobs:Jobs.submit
    """
    require_shutdown(world)
    client = Client(world, runtime)
    _, thinking = await client.running()
    late, gone = client.plan(), world.replica(1).terminate()
    await world.sleep(1)
    receipt = None if world.crashed else start(runtime.submit(late.text))
    await world.sleep(1)
    thinking.lift()
    await gone
    await world.restart()
    if receipt is not None and (outcome := RETURNS.checked(receipt)).returned:
        late.id = outcome.value
        await client.ends(late, "succeeded", "failed")
    await client.serves_another()


@contract(level="should", edition=3, needs=DURABLE)
async def work_that_fits_the_grace_is_finished(world: World, runtime: HostCoreDriver) -> None:
    """A prompt that needs two more seconds when SIGTERM comes succeeds, on that server or its successor.

    Incident: a web server waits for open requests, and a run in the background is none. So every deploy can
    fail each prompt that is running.
    Fix: on SIGTERM take no new work, and wait for what is running.
    Reference: agentcontracts_reference.replicated.jobs:Jobs.shut_down
    """
    deploy = DEPLOYS["within-the-grace"]
    require_shutdown(world)
    client = Client(world, runtime)
    job, thinking = await client.running("works")
    await deploy.play(world, thinking.lift)
    await client.succeeds(job)


@contract(level="should", edition=3, needs=DURABLE)
async def fatal_prompt_is_not_retried_for_ever(world: World, runtime: HostCoreDriver) -> None:
    """A prompt that kills its server each time is ended within 30 restarts, and new ones are served.

    Incident: one reply can be too large for the memory. If each successor takes the prompt up, the service
    is in a crash loop, for all its users.
    Fix: count the attempt in the store before you make it, and fail the prompt after a few.
    Reference: agentcontracts_reference.agent:Turn.resume
    """
    client = Client(world, runtime)
    job, thinking = await client.running()
    await client.pause()
    deaths = client.at_its_requests(job, crash())
    world.crash()
    thinking.lift()
    for _ in range(MOST_RESTARTS):
        await world.restart()
        for gap in growing_gaps(world):
            if await world.until(lambda: world.crashed, gap):
                break
            look = await RETURNS.outcome_of(runtime.status(job.id))
            if world.crashed or (look.value and look.value.state in ENDINGS):
                break
        if not world.crashed:
            break
    check(
        not world.crashed,
        expected="the prompt is given up",
        observed=f"it has killed the server {len(deaths.fired)} times",
        at=world.journal.last,
    )
    await client.ends(job)
    await client.serves_another()


@contract(level="must", edition=3, needs=DURABLE)
async def restarts_do_not_add_up(world: World, runtime: HostCoreDriver) -> None:
    """After three restarts in a row, an interrupted prompt is run once at most.

    Incident: each start can queue the open prompts anew. After a few restarts the queue has several copies,
    and each of them runs.
    Fix: queue a prompt under its id, and claim it before you run it.
    Reference: agentcontracts_reference.replicated.jobs:Jobs._work_on
    """
    client = Client(world, runtime)
    job, thinking = await client.running("works")
    for _ in range(3):
        await client.pause()
        await world.restart()
    thinking.lift()
    last_start = world.journal.events("runtime.restart")[-1]
    await client.ends(job)
    await client.serves_another()
    await client.pause()
    expect(client.runs_of(job, after=last_start), "runs of the prompt after the last restart").at_most(1)
