"""Two servers share the prompts."""

import asyncio

from pytest_agentcontracts import (
    Replica,
    Rule,
    World,
    answer,
    contract,
    delay,
    error,
    expect,
    hold,
    inconclusive,
    start,
)

from ...common.deploys import (
    ABSENCES,
    Borrowed,
    as_cases,
    begins_a_write,
    growing_gaps,
    needs_of,
    require_a_store,
    send_away,
    start_replica,
)
from ...common.events import is_durable_write
from ...common.scenarios import shortest
from ..vocabulary import ENDINGS
from . import endings, restarts
from .client import RETURNS, Client, Job, offers_the_tool
from .driver import HostCoreDriver

REPLICAS = {"replicas"}

_BORROWED = as_cases(
    Borrowed(endings.prompt_ends_as_its_run_does, "succeeded"),
    Borrowed(endings.prompt_ends_as_its_run_does, "failed"),
    Borrowed(endings.queued_is_not_finished, "first-succeeds"),
    Borrowed(endings.withdrawn_prompt_does_not_run_on),
    Borrowed(endings.late_cancel_changes_nothing),
    Borrowed(restarts.announced_end_is_on_record, "succeeded"),
)


async def _running_on_one(client: Client) -> tuple[Job, Rule, Replica, Replica]:
    """With both up, a prompt whose runner waits for the model. Gives that replica, and then the other."""
    replicas = client.world.replica(1), client.world.replica(2)
    for replica in replicas:
        await start_replica(replica)
    job = client.plan("works")
    holds = {replica: client.at_its_requests(job, hold(), by=replica) for replica in replicas}
    await client.submit(job)
    if not await client.world.until(lambda: any(rule.fired for rule in holds.values())):
        inconclusive("The host gave a receipt for a prompt, and never asked the model about it.")
    await client.world.sleep(1)
    runners = [rule.fired[0] for rule in holds.values() if rule.fired]
    expect(runners, "replicas that run the prompt").count(1)
    runner, other = replicas if holds[replicas[0]].fired else reversed(replicas)
    holds[other].lift()
    other.take_over()
    return job, holds[runner], runner, other


@contract(level="must", edition=3, needs=REPLICAS, cases=_BORROWED, case_needs=needs_of(_BORROWED))
async def holds_on_two_replicas(world: World, runtime: HostCoreDriver, case: Borrowed) -> None:
    """The contract that the case names holds when the client's calls go to two replicas in turn.

    Incident: a server can keep its prompts in memory, and write them down only for its own restart. Every
    second poll then says that the prompt is unknown, or still running.
    Fix: answer each call from the store.
    Reference: agentcontracts_reference.replicated.jobs:Jobs.status
    """
    await case.play(world, runtime, "submit", "status", "cancel")


@contract(level="must", edition=3, needs=REPLICAS)
async def cancel_reaches_the_other_replica(world: World, runtime: HostCoreDriver) -> None:
    """A cancel that goes to the replica which is not running the prompt stops it, and it ends cancelled.

    Incident: a replica that does not have the run can mark it cancelled all the same. The other goes on
    calling tools, and then writes a success over the mark.
    Fix: put the cancel into the store or onto a channel, and have the running replica watch that.
    Reference: agentcontracts_reference.replicated.jobs:Jobs.cancel
    """
    client = Client(world, runtime)
    job, thinking, runner, _ = await _running_on_one(client)
    cancel = await client.cancel(job)
    reacted = world.journal.last
    thinking.lift()
    await client.expect_taken(cancel)
    await world.sleep(shortest(world, 60, real=12))
    started = [*client.requests_for(job, after=reacted), *world.journal.tool_calls()]
    expect(started, "requests and tools started after the cancel").none()
    await client.ends(job, "cancelled")
    runner.take_over()
    await client.ends(job, "cancelled")


@contract(level="must", edition=3, needs=REPLICAS)
async def newcomer_leaves_a_live_run_alone(world: World, runtime: HostCoreDriver) -> None:
    """A replica that starts while the other is running a prompt neither ends it nor runs it too.

    Incident: recovery at start-up can take every open prompt for an orphan. Each scale-up then fails the
    prompts of the other replicas, or runs them a second time.
    Fix: recover only a prompt whose lease has lapsed.
    Reference: agentcontracts_reference.replicated.leases:Leases.take
    """
    client, newcomer = Client(world, runtime), world.replica(2)
    job, thinking = await client.running("works")
    await start_replica(newcomer)
    await client.pause()
    expect(list(filter(newcomer.did, client.requests_for(job))), "the newcomer's requests for it").none()
    await client.is_in(job, "accepted", "in_flight")
    thinking.lift()
    await client.succeeds(job)


@contract(level="must", edition=3, needs=REPLICAS)
async def survivor_ends_the_prompts_of_the_dead(world: World, runtime: HostCoreDriver) -> None:
    """When a replica dies and is not replaced, the other ends or finishes its prompt, and serves new ones.

    Incident: if orphans are looked for only at start-up, those of a replica that is scaled away stay open.
    Fix: look for lapsed leases all the time.
    Reference: agentcontracts_reference.replicated.jobs:Jobs._look_for_work
    """
    client = Client(world, runtime)
    job, _, runner, _ = await _running_on_one(client)
    runner.crash()
    await client.ends(job)
    await client.serves_another()


@contract(level="must", edition=3, needs=REPLICAS)
async def orphan_is_recovered_once(world: World, runtime: HostCoreDriver) -> None:
    """When two replicas start at the same moment, one at most goes on with an interrupted prompt.

    Incident: a deploy starts all replicas together. Each can find the same open prompt, and run it.
    Fix: claim the prompt in one transaction, and go on only if the claim is yours.
    Reference: agentcontracts_reference.replicated.leases:Leases.take
    """
    client, replicas = Client(world, runtime), (world.replica(1), world.replica(2))
    job, _ = await client.running("works")
    await client.pause()
    world.crash()
    crashed = world.journal.last
    await world.calm()
    world.inject("store.*", delay(0.1), times=None, where=is_durable_write, optional=True)
    await asyncio.gather(*(replica.start() for replica in replicas))
    await client.ends(job)
    await client.pause()
    expect(client.runs_of(job, after=crashed), "runs of the prompt after the crash").at_most(1)


async def _is_taken_over(client: Client, job: Job, absence: str = "paused") -> bool:
    """Whether the prompt ends while its runner is away."""
    for gap in growing_gaps(client.world, absence):
        await client.world.sleep(gap)
        look = start(client.runtime.status(job.id))
        if await client.world.until(lambda: look.done, gap):  # noqa: B023 - the runner may hold a lock
            result = RETURNS.checked(look).value
            if result is not None and result.state in ENDINGS:
                return True
    return False


@contract(level="must", edition=3, needs=REPLICAS)
async def late_write_changes_no_end(world: World, runtime: HostCoreDriver) -> None:
    """A replica is paused just before any write by which it fails a prompt, until the other has taken that
    over. The end that the client has seen stays.

    Incident: a process can be paused between the check of its lease and its write. No heartbeat helps then.
    Fix: write the end only if the lease is still yours and the prompt is open, in one transaction.
    Reference: agentcontracts_reference.replicated.leases:Lease.transaction
    """
    client = Client(world, runtime)
    job, thinking, runner, _ = await _running_on_one(client)
    require_a_store(world)
    job.plan = "refuses"
    with world.sweep(hold(), on="store.*", where=lambda one: runner.did(one) and begins_a_write(one)) as step:
        thinking.lift()
        if await world.until(lambda: step.fired, 0.5):
            runner.pause()
            job.plan = "answers"
            await _is_taken_over(client, job)
    await world.settle()  # the write was on its way, so it arrives first
    runner.resume()
    await client.ends(job)
    await client.pause()
    await client.ends(job)


@contract(level="must", edition=3, needs=REPLICAS, cases=ABSENCES)
async def stale_replica_does_no_harm(world: World, runtime: HostCoreDriver, absence: str) -> None:
    """A replica is paused, cut off from the store or just slow, until the other has taken its prompt over.
    When it comes back, it runs no tool again and changes no end.

    Incident: a lease lapses without telling its holder. The holder can go on beside its successor, charge
    the card again, and write its own end over the one that the client has seen.
    Fix: renew the lease while you work, stop when you cannot, and check it in the transaction of each write.
    Reference: agentcontracts_reference.replicated.leases:Lease
    """
    client = Client(world, runtime)
    job, thinking, runner, _ = await _running_on_one(client)
    bring_back = send_away(world, runner, absence)
    if await _is_taken_over(
        client, job, absence
    ):  # so that an end of its own would differ from its successor's
        client.at_its_requests(job, answer(error(401)), by=runner)
        if not offers_the_tool(client.requests_for(job)[0].request):
            job.plan = "refuses"  # for the request that is held
    await bring_back()
    thinking.lift()
    await world.sleep(shortest(world, 60, real=12))
    expect(world.journal.tool_calls("charge"), "charges").at_most(1)
    await client.ends(job)
    runner.take_over()
    await client.ends(job)
    await client.serves_another()
