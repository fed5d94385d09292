"""Two servers share the prompts."""

from pytest_agentcontracts import Replica, Rule, World, answer, contract, error, expect, hold, inconclusive

from ...common.deploys import ABSENCES, Borrowed, as_cases, growing_gaps, needs_of, send_away, start_replica
from ...common.scenarios import shortest
from ..vocabulary import ENDINGS
from . import endings, restarts
from .client import Client, Job, offers_the_tool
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
    for gap in growing_gaps(world):
        await world.sleep(gap)
        if (await client.status(job)).state in ENDINGS:
            break
    is_taken_over = (await client.status(job)).state in ENDINGS
    if is_taken_over:  # so that an end of its own would differ from its successor's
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
