"""The same message arrives again, since its sender has seen no answer or no acknowledgement."""

from dataclasses import replace
from functools import partial

from pytest_agentcontracts import (
    Outcome,
    TurnDriver,
    World,
    check,
    contract,
    crash,
    delay,
    error,
    expect,
)

from ..common.history import last_prompt, mentions, request_of
from ..common.later import WRITES, expect_a_further_turn, overtaken, rest
from ..common.model import Plan
from ..common.scenarios import SLOW, ending_of, expect_answer, shortest
from .sender import Sender

LATE = 240
"""The seconds after which a copy is still known. A platform whose retries take longer sets a longer time."""


@contract(level="must", edition=3, cases=["at-once", "at-each-step"])
async def copy_during_its_run_starts_no_other(world: World, runtime: TurnDriver, when: str) -> None:
    """A message that comes again while it is being worked on is run once, and gets one ending.

    Incident: a turn takes longer than the platform waits for an acknowledgement. If an id is recorded only
    when its turn is over, the retry starts a second run.
    Fix: look the id up and record it in one step, before the work begins.
    Reference: agentcontracts_reference.agent:Agent._run_once
    """
    sender = Sender(world, runtime)
    plan = sender.work()
    send = partial(sender.send, plan)
    sent = await overtaken(world, send, send, sender.steps) if when == "at-each-step" else [send(), send()]
    await world.sleep(1)
    await world.calm()
    await sender.expect_once(plan, *sent)


@contract(
    level="must",
    edition=3,
    cases=["at-once", "minutes-later", "after-other-messages", "after-a-restart"],
    case_needs={"after-a-restart": {"durable"}},
)
async def copy_after_its_run_starts_no_other(world: World, runtime: TurnDriver, when: str) -> None:
    """A message that comes again after its answer is not run again. The session goes on.

    Incident: ids can be kept only while their turns run, only for the latest message, or only in memory. A
    retry that comes after a deploy then repeats a payment.
    Fix: keep the ids with the conversation, for longer than the sender retries.
    Reference: agentcontracts_reference.session:Session.answer_to
    """
    sender = Sender(world, runtime)
    plan = sender.work()
    await (first := sender.send(plan)).wait()
    if when == "minutes-later":
        await world.sleep(shortest(world, max(LATE, sum(getattr(runtime, "retry_after", ()))), real=3))
    for _ in range(3 * (when == "after-other-messages")):
        await sender.play(sender.plan_plain())
    if when == "after-a-restart":
        await rest(world, SLOW)
        world.crash()
    await sender.expect_once(plan, first, sender.send(plan))
    await expect_a_further_turn(world, runtime, sender)


@contract(
    level="must",
    edition=3,
    needs={"replicas"},
    unless={"sticky"},
    cases=["at-once", "at-each-step", "afterwards"],
)
async def copy_at_the_other_replica_starts_no_run(world: World, runtime: TurnDriver, when: str) -> None:
    """A message whose copy reaches the other replica is run once, and gets one ending.

    Incident: a balancer sends a retry to another process, which has not seen the id, or has looked it up a
    moment before the first has recorded it.
    Fix: keep the ids in the shared store, and look one up and record it in one step.
    Reference: agentcontracts_reference.replicated.gateway:ReplicatedGateway
    """
    sender, other = Sender(world, runtime), world.replica(2)
    await other.start()
    await world.replica(1).start()
    plan = sender.work()
    here, there = partial(sender.send, plan), partial(sender.send, plan, to=other.runtime)
    if when == "at-each-step":
        sent = await overtaken(world, here, there, sender.steps, world.replica(1).did)
    else:
        world.inject(WRITES, delay(0.01), times=None, optional=True)  # so that both have read by then
        sent = [here()]
        if when == "afterwards":
            await sent[0].wait()
        sent.append(there())
    await world.sleep(1)
    await world.calm()
    await sender.expect_once(plan, *sent)


@contract(level="must", edition=3)
async def same_words_are_another_message(world: World, runtime: TurnDriver) -> None:
    """Two messages with the same text and different ids are both answered.

    Incident: if copies are known by their text, a user who says "yes" twice is not heard the second time.
    Fix: go by the id.
    Reference: agentcontracts_reference.agent:Agent._run_once
    """
    sender = Sender(world, runtime)
    plan = sender.plan_plain()
    expect_answer(await sender.play(plan, "m1"), plan.answer)
    await world.sleep(1)
    second = sender.send(plan, "m2")
    outcome = await ending_of(world, second)
    expect_answer(outcome, plan.answer)
    if "sessions" in runtime.features:  # or the answer may come from a cache
        asked = [
            one for one in world.journal.requests() if mentions(last_prompt(request_of(one)), plan.prompt)
        ]
        expect([one for one in asked if one.seq > second.event.seq], "requests for the second").at_least(1)


@contract(level="must", edition=3)
async def copy_of_a_failed_message_repeats_no_effect(world: World, runtime: TurnDriver) -> None:
    """A turn fails after its tool has run, and the message comes again. It may be refused or be taken up,
    and the tool does not run again.

    Incident: if a failure frees the message's id and drops its turn, the retry starts from the beginning.
    Fix: keep the id, or keep the finished rounds for the retry.
    Reference: agentcontracts_reference.session:Session.answer_to
    """
    sender = Sender(world, runtime)
    plan = sender.plan_plain(["charge"])
    sender.plans[-1] = plan = replace(plan, ending=error(403))
    await sender.play(plan)
    expect(world.journal.tool_calls(), "tools run").at_least(1)
    await rest(world, SLOW)
    sender.plans[-1] = plan = replace(plan, ending=None)
    await sender.play(plan)
    await sender.expect_no_repeat()


async def _crash_and_send_again(sender: Sender, *, before_any_tool: bool) -> tuple[Plan, list[Outcome[str]]]:
    """A platform would not retry what has been acknowledged, but a copy may have been under way."""
    world, plan = sender.world, sender.work()
    with world.sweep(
        crash(),
        crash(after=True),
        on=sender.steps,
        where=lambda _: not (before_any_tool and world.journal.tool_calls()),
    ):
        outcomes = [await sender.play(plan)]
    await rest(world)
    if sender.was_acknowledged(plan) and outcomes[0].crashed:
        sender.send(plan)  # whether it is owed an ending is for another contract to say
        await rest(world)
        return plan, []
    outcomes.append(await sender.play(plan))
    if "resume" in sender.runtime.features and not any(map(plan.completed_by, outcomes)):
        outcomes.append(await ending_of(world, sender.runtime.resume()))
    return plan, outcomes


@contract(level="must", edition=3, needs={"durable"})
async def copy_after_a_crash_is_not_swallowed(world: World, runtime: TurnDriver) -> None:
    """The process dies at any step, and the message comes again. No effect happens twice. Unless it had been
    acknowledged, the message gets its answer or a failure.

    Incident: if an id is recorded before the work and nothing else is, the retry after a crash is dropped as
    a copy. The sender is told that all is well, and nobody ever answers.
    Fix: record how far a message has got, and let a copy take up an unfinished one.
    Reference: agentcontracts_reference.agent:Agent._run_once
    """
    sender = Sender(world, runtime)
    plan, outcomes = await _crash_and_send_again(sender, before_any_tool=False)
    await sender.expect_no_repeat()
    if outcomes:
        check(
            any(map(plan.completed_by, outcomes)) or outcomes[1].error,
            expected="the message gets its answer, or fails",
            observed=f"when it was sent again, run() {outcomes[1]}",
            at=outcomes[1].event,
        )


@contract(level="should", edition=3, needs={"durable"})
async def copy_after_a_crash_gets_the_answer(world: World, runtime: TurnDriver) -> None:
    """When the process has died before any tool began, a copy of the message gets the answer.

    Incident: a mark that says "in progress" can outlive its process, and each retry is refused for ever.
    Fix: let the mark lapse, or tell a living run from a dead one.
    Reference: agentcontracts_reference.agent:Agent._run_once
    """
    plan, outcomes = await _crash_and_send_again(Sender(world, runtime), before_any_tool=True)
    if outcomes:
        expect_answer(next((one for one in outcomes if plan.completed_by(one)), outcomes[1]), plan.answer)
