"""An answer comes more than once: from a double click, a second approver, or a client that retries."""

from functools import partial

from pytest_agentcontracts import (
    Fault,
    TurnDriver,
    World,
    attempt,
    contract,
    crash,
    delay,
    expect,
)

from ..common.faults import faults
from ..common.later import STEPS, WRITES, overtaken, rest
from ..common.scenarios import SLOW, ending_of
from .desk import Desk, questions_of


@contract(
    level="must",
    edition=3,
    cases=["at-once", "at-each-step", "afterwards", "after-a-restart"],
    case_needs={"after-a-restart": {"durable"}},
)
async def repeated_yes_runs_its_call_once(world: World, runtime: TurnDriver, when: str) -> None:
    """When the same yes comes twice, the call runs once, and one of the two completes the turn.

    Incident: if a question is marked as answered only when its turn is over, a double click pays twice.
    Fix: take the question and mark it as answered in one step, before the call starts.
    Reference: agentcontracts_reference.agent:Agent.answer
    """
    desk = Desk(world, runtime)
    plan, (question, *_) = await desk.pause()
    send = partial(desk.send, question)
    if when == "at-each-step":
        sent = await overtaken(world, send, send, STEPS)
    else:
        sent = [send()]
        if when.startswith("after"):
            await sent[0].wait()
            await rest(world, SLOW)
        if when == "after-a-restart":
            world.crash()
        sent.append(send())
    await world.sleep(1)
    await world.calm()
    desk.expect_completed(plan, *[await ending_of(world, one) for one in sent])
    await desk.expect_usable()


@contract(
    level="must",
    edition=3,
    needs={"replicas"},
    unless={"sticky"},
    cases=["only-there", "at-both", "at-each-step"],
)
async def yes_at_the_other_replica(world: World, runtime: TurnDriver, how: str) -> None:
    """A yes reaches the replica that has not asked, or both at once. The call runs once, and the turn
    completes.

    Incident: a lock in one process keeps a double click from paying twice only until there are two.
    Fix: keep the question in the shared store, and take it there in one step.
    Reference: agentcontracts_reference.replicated.agent:ReplicatedAgent.session
    """
    desk, other = Desk(world, runtime), world.replica(2)
    await other.start()
    plan, (question, *_) = await desk.pause()
    here, there = partial(desk.send, question), partial(desk.send, question, to=other.runtime)
    if how == "at-each-step":
        sent = await overtaken(world, here, there, STEPS, world.replica(1).did)
    elif how == "at-both":
        world.inject(WRITES, delay(0.01), times=None, optional=True)  # so that both have read by then
        sent = [here(), there()]
    else:
        sent = [there()]
    await world.sleep(1)
    await world.calm()
    desk.expect_completed(plan, *[await ending_of(world, one) for one in sent])
    await desk.expect_usable()


@contract(level="must", edition=3, cases=["after-a-no", "at-the-next-question"])
async def old_question_takes_no_yes(world: World, runtime: TurnDriver, when: str) -> None:
    """A yes to a question that has been answered runs nothing: not the call that was refused, and not the
    one that the turn has gone on to ask about.

    Incident: if an answer goes to whatever its session is waiting for, a second click on an old button
    approves a payment that nobody has seen.
    Fix: give each question an id of its own, and refuse an answer to any that is not open.
    Reference: agentcontracts_reference.agent:Agent.answer
    """
    desk = Desk(world, runtime)
    _, (question, *_) = await desk.pause(*[["transfer"]] * (1 if when == "after-a-no" else 2))
    outcome = await desk.answer(question, when != "after-a-no")
    if when != "after-a-no":
        desk.expect_questions(outcome)
    await world.sleep(1)
    repeat = desk.send(question)
    if any(one.id == question.id for one in questions_of(outcome)):  # then it counts for the new question
        await repeat.wait()
        expect(world.journal.tool_calls()[1:], "calls run on a yes to the one before").none()
    await repeat.wait()
    await desk.expect_usable()


@contract(
    level="must",
    edition=3,
    needs={"durable"},
    cases={"crash": faults("crash", "crash-after"), "failed-write": faults("dropped", "reply-lost")},
    case_needs={"failed-write": {"store"}},
)
async def retried_yes_runs_nothing_twice(world: World, runtime: TurnDriver, troubles: list[Fault]) -> None:
    """The process dies, or a write fails, at any step after a yes, and the owner sends it again. No call
    whose result the model has seen runs again, no yes is left over, and the session is usable.

    Incident: if a question stays open until its turn has completed, a failure after the payment makes the
    owner's second try a second payment.
    Fix: close the question before its call's result goes to the model, and best before the call starts.
    Reference: agentcontracts_reference.session:Session.mark_started
    """
    is_a_crash = troubles[0].kind == "crash"
    desk = Desk(world, runtime)
    _, (question, *_) = await desk.pause()
    with world.sweep(*troubles, on=STEPS if is_a_crash else WRITES):
        await desk.answer(question)
    await rest(world)
    await desk.answer(question)
    if "resume" in runtime.features:
        await attempt(runtime.resume())
    await desk.expect_usable()


@contract(level="should", edition=3, needs={"durable"})
async def second_yes_does_not_repeat_an_interrupted_call(world: World, runtime: TurnDriver) -> None:
    """The process dies between the approved call's effect and the record of its result. The owner, who has
    seen an error, sends the yes again, and the call does not run again.

    Incident: if a question closes only with its call's result, each crash in between offers the payment anew.
    Fix: close the question before the call starts, and tell the model that the outcome is unknown.
    Reference: agentcontracts_reference.session:Session.mark_started
    """
    desk = Desk(world, runtime)
    _, (question, *_) = await desk.pause()
    world.inject("tool.call", crash(after=True))
    await desk.answer(question)
    await rest(world)
    await desk.answer(question)
    expect(world.journal.tool_calls("transfer"), "runs of transfer").count(1)
