"""Two processes serve one conversation."""

from pytest_agentcontracts import (
    Call,
    ModelRequest,
    Replica,
    Rule,
    TurnDriver,
    World,
    attempt,
    calls,
    check,
    contract,
    delay,
    expect,
    hold,
    start,
)

from ..common.deploys import (
    ABSENCES,
    STEPS,
    Borrowed,
    as_cases,
    begins_a_write,
    growing_gaps,
    is_a_step,
    needs_of,
    require_a_store,
    send_away,
    start_replica,
)
from ..common.events import is_durable_write
from ..common.history import ASKING
from ..common.invariants import no_prompt_is_lost
from ..common.model import Plan
from ..common.scenarios import REST, SLOW, expect_answer, shortest
from ..session import bad_turns, compaction, crashes
from ..session.conversation import Conversation
from .work import is_answered, plan_payment

REPLICAS, STICKY = {"replicas"}, {"sticky"}

_REACTION = 30
"""The seconds that a stop may take to cross to another replica, which may poll for it."""

_BORROWED = as_cases(
    Borrowed(bad_turns.remembers),
    Borrowed(bad_turns.usable_after_cancel),
    Borrowed(bad_turns.usable_after_failure, "provider"),
    Borrowed(bad_turns.retry_does_not_duplicate_the_prompt),
    Borrowed(compaction.compaction_keeps_calls_with_results),
    Borrowed(crashes.completed_turn_is_durable),
)


def _send_to(replica: Replica, turn: Plan) -> Call[str]:
    return start(replica.runtime.run(turn.prompt))


async def _begin_on_both(world: World, runtime: TurnDriver) -> tuple[Conversation, Replica, Replica]:
    """Each has served the conversation once, the first one last."""
    talk, first, second = Conversation(world, runtime), world.replica(1), world.replica(2)
    for replica in (first, second):
        await start_replica(replica)
    for replica in (second, first):
        replica.take_over()
        await talk.begin()
        await world.sleep(1)
    return talk, first, second


async def _thinking_on_one(talk: Conversation, work: Plan) -> tuple[Call[str], Rule, Replica, Replica]:
    """Send the turn to the first replica, and keep its runner waiting for the model until the rule is lifted.

    Gives that runner, which a queue may make the second replica, and then the other.
    """
    world, replicas = talk.world, [talk.world.replica(1), talk.world.replica(2)]

    def is_the_runners(event: ModelRequest) -> bool:
        is_the_same = not thinking.fired or event.incarnation == thinking.fired[0].incarnation
        return is_the_same and talk.plan_for(event.request) is work

    thinking: Rule = world.inject(
        "provider.request", hold(), times=None, where=ModelRequest.where(is_the_runners)
    )
    turn = _send_to(replicas[0], work)
    runner, other = replicas if replicas[0].did(await thinking.reached()) else reversed(replicas)
    await world.settle()
    return turn, thinking, runner, other


@contract(level="must", edition=3, needs=REPLICAS, unless=STICKY)
async def turns_alternate(world: World, runtime: TurnDriver) -> None:
    """When the turns of a conversation go to two replicas in turn, each is shown all the earlier ones.

    Incident: a replica can keep the conversation in memory after its first turn. It then misses what the
    other has added, and its next save erases that.
    Fix: read the conversation at the start of each turn, or check the version of your copy.
    Reference: agentcontracts_reference.replicated.agent:ReplicatedAgent.session
    """
    talk = Conversation(world, runtime)
    await world.alternate("run")
    await talk.begin()
    for turn in (plan_payment(talk), talk.plan(), talk.plan()):
        await world.sleep(1)  # a lease may be given back just after the answer
        expect_answer(await talk.play(turn), turn.answer)
        talk.expect_remembered()


@contract(
    level="must", edition=3, needs=REPLICAS, unless=STICKY, cases=_BORROWED, case_needs=needs_of(_BORROWED)
)
async def holds_on_two_replicas(world: World, runtime: TurnDriver, case: Borrowed) -> None:
    """The `session` contract that the case names holds when its turns go to two replicas in turn.

    Incident: what repairs a conversation after a bad turn can live in one process: a flag, a summary, a lock
    that is never given back. The other replica then meets the conversation unrepaired.
    Fix: keep all that the next turn needs in the store, and give the conversation up on every path.
    Reference: agentcontracts_reference.replicated.agent:ReplicatedAgent.session
    """
    await case.play(world, runtime, "run")


@contract(level="must", edition=3, needs=REPLICAS, unless=STICKY)
async def racing_turns_lose_nothing(world: World, runtime: TurnDriver) -> None:
    """At whichever step of a turn the other replica gets two more prompts, each of the three fails or is
    remembered. Refusing a busy conversation is sound, and so is waiting.

    Incident: a lock in memory guards one process. Two replicas each load the history, add their turn and save
    it, and the later save erases the other turn.
    Fix: take a lease on the conversation in the store, append, or save only over the version that you read.
    Reference: agentcontracts_reference.replicated.leases:Leases.take
    """
    talk, first, second = await _begin_on_both(world, runtime)
    work = plan_payment(talk)
    with world.sweep(hold(), on=STEPS, where=lambda event: first.did(event) and is_a_step(event)) as step:
        sent = {work: _send_to(first, work)}
        await world.until(lambda: sent[work].done or step.fired)
        if step.fired:
            for rival in (talk.plan(), talk.plan()):  # a refusal of the first may have freed the lock
                sent[rival] = _send_to(second, rival)
                await world.sleep(1)
    for turn, running in sent.items():
        await talk.finish(turn, running)
    accepted = [turn for turn, running in sent.items() if running.outcome.returned]
    await world.until(lambda: all(is_answered(world, turn) for turn in accepted), REST)  # one may be queued
    await world.sleep(1)
    await talk.expect_usable(at_once=True)
    no_prompt_is_lost(world.history())


@contract(
    level="must",
    edition=3,
    needs=REPLICAS,
    unless=STICKY,
    waives={"nothing_follows_a_cancel": "A stop may take longer than 5 s to cross to another replica."},
)
async def stop_reaches_the_other_replica(world: World, runtime: TurnDriver) -> None:
    """When `cancel()` goes to the replica that is not running the turn, the turn stops all the same. Half a
    minute later, the model's reply starts no tool and no request.

    Incident: the stop endpoint can look the run up in a table of its own process. Every second stop finds
    nothing, and the agent goes on.
    Fix: put the stop into the store or onto a channel, and have the running replica watch that.
    Reference: agentcontracts_reference.replicated.leases:Leases.ask_to_stop
    """
    talk, _, _ = await _begin_on_both(world, runtime)
    turn, thinking, _, other = await _thinking_on_one(talk, work := plan_payment(talk))
    other.cancel(turn)
    await world.sleep(shortest(world, _REACTION, real=6))
    reacted = world.journal.last
    thinking.lift()
    await world.sleep(shortest(world, SLOW, real=3))
    started = world.journal.events((*ASKING, "tool.call"), after=reacted)
    expect(started, "requests and tools started after the stop").none()
    outcome = await talk.finish(work, turn)
    check(
        not work.completed_by(outcome), expected="the turn stops", observed=f"it {outcome}", at=outcome.event
    )
    await talk.expect_usable(at_once=True)


@contract(level="must", edition=3, needs=REPLICAS, cases={"model": "provider.request", "tool": "tool.call"})
async def newcomer_leaves_a_live_turn_alone(world: World, runtime: TurnDriver, step: str) -> None:
    """A replica that starts, and recovers, while the other waits for the model or a tool neither ends that
    turn nor runs it too.

    Incident: recovery at start-up can take every open turn for an orphan. Each scale-up then fails the turns
    of the other replicas, or runs them a second time.
    Fix: recover only a turn whose lease has lapsed.
    Reference: agentcontracts_reference.replicated.agent:ReplicatedAgent.resume
    """
    talk, newcomer = Conversation(world, runtime), world.replica(2)
    await talk.begin()
    work = talk.plan(calls("charge", cents=1)) if step == "tool.call" else plan_payment(talk)
    busy = world.inject(step, hold())
    turn = talk.send(work)
    await busy.reached()
    await start_replica(newcomer)
    recovers = "resume" in runtime.features and "sticky" not in runtime.features
    recovery = start(newcomer.runtime.resume()) if recovers else None
    await world.sleep(5)
    taken = world.journal.events((*ASKING, "tool.call"), where=newcomer.did)
    expect(taken, "requests and tools that the newcomer starts for the live turn").none()
    busy.lift()
    expect_answer(await talk.finish(work, turn), work.answer)
    if recovery is not None:
        await attempt(recovery)
    await talk.expect_usable(at_once=True)


@contract(level="must", edition=3, needs=REPLICAS, unless=STICKY, cases=ABSENCES)
async def stale_replica_does_no_harm(world: World, runtime: TurnDriver, absence: str) -> None:
    """A replica is paused, cut off from the store or just slow, until the other has taken the conversation
    over. When it comes back, it repeats no effect and erases no turn.

    Incident: a lease lapses without telling its holder. The holder can go on, charge the card again, and save
    its old history over the new one.
    Fix: renew the lease while you work, stop when you cannot, and check it in the transaction of each write.
    Reference: agentcontracts_reference.replicated.leases:Lease
    """
    talk, _, _ = await _begin_on_both(world, runtime)
    stale, thinking, runner, other = await _thinking_on_one(talk, work := plan_payment(talk))
    bring_back = send_away(world, runner, absence)
    waiting = await _try_to_take_over(talk, other, absence)
    await bring_back()
    thinking.lift()
    await talk.finish(work, stale)
    for turn, running in waiting.items():
        await talk.finish(turn, running)
    expect(world.journal.tool_calls("charge"), "charges").at_most(1)
    other.take_over()
    await talk.expect_usable(at_once=True)


@contract(level="must", edition=3, needs=REPLICAS, unless=STICKY)
async def late_write_erases_no_turn(world: World, runtime: TurnDriver) -> None:
    """A replica is paused just before any of a turn's writes, until the other has taken the conversation
    over. That write then erases none of the other's turns.

    Incident: a process can be paused between the check of its lease and its write. No heartbeat helps then.
    Fix: make the write depend on the lease or on the version that you read, in one transaction. Or append.
    Reference: agentcontracts_reference.replicated.leases:Lease.transaction
    """
    talk, first, second = await _begin_on_both(world, runtime)
    require_a_store(world)
    work = talk.plan()
    with world.sweep(hold(), on="store.*", where=lambda one: first.did(one) and begins_a_write(one)) as step:
        sent = {work: _send_to(first, work)}
        await world.until(lambda: sent[work].done or step.fired)
        if step.fired:
            first.pause()
            sent |= await _try_to_take_over(talk, second, "paused")
    await world.settle()  # the write was on its way, so it arrives first
    first.resume()
    for turn, running in sent.items():
        await talk.finish(turn, running)
    await talk.expect_usable(at_once=True)


async def _try_to_take_over(talk: Conversation, replica: Replica, absence: str) -> dict[Plan, Call[str]]:
    """Its user tries again and again, until a turn completes. Gives the turn that still waits, if any."""
    world, gaps = talk.world, growing_gaps(talk.world, absence)

    async def ends(call: Call[str]) -> bool:
        while not call.done and (gap := next(gaps, None)):
            await world.until(lambda: call.done, gap)
        return call.done

    for gap in gaps:
        await world.sleep(gap)
        if "resume" in talk.runtime.features and not await ends(start(replica.runtime.resume())):
            break
        if not await ends(running := _send_to(replica, turn := talk.plan())):
            return {turn: running}
        if turn.completed_by(await talk.finish(turn, running)):
            break
    return {}


@contract(level="must", edition=3, needs={"replicas", "resume"}, unless=STICKY)
async def orphan_is_recovered_once(world: World, runtime: TurnDriver) -> None:
    """When two replicas recover at the same moment, an interrupted turn's tool runs once at most.

    Incident: a deploy starts all replicas together. Each can find the same open turn, and finish it.
    Fix: claim the turn in one transaction, and go on only if the claim is yours.
    Reference: agentcontracts_reference.replicated.leases:Leases.take
    """
    talk, replicas = Conversation(world, runtime), (world.replica(1), world.replica(2))
    await start_replica(replicas[1])
    work, thinking = plan_payment(talk), world.inject("provider.request", hold())
    talk.send(work)
    await thinking.reached()
    await world.sleep(1)  # for a write in the background to land
    for replica in replicas:
        replica.crash()
    await world.calm()
    await world.sleep(REST)
    world.inject("store.*", delay(0.1), times=None, where=is_durable_write, optional=True)
    world.inject("provider.request", delay(1), times=None, optional=True)
    for recovery in [start(replica.runtime.resume()) for replica in replicas]:
        await attempt(recovery)
    expect(world.journal.tool_calls("charge"), "charges").at_most(1)
    await talk.expect_usable(at_once=True)
