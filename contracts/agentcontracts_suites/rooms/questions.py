"""Contracts on a member that waits for a human."""

from dataclasses import replace

from pytest_agentcontracts import World, check, contract, expect, succeed

from .driver import RoomsDriver
from .gateway import Gateway
from .journal import Answer, Approve
from .sessions import Approval, Ask, Inquiry
from .steps import ANSWER, APPROVAL, BOB, QUESTION, Setup


@contract(level="must", needs={"questions"}, cases={"question": QUESTION, "approval": APPROVAL})
async def blocked_member_keeps_the_turn_open(
    world: World, runtime: RoomsDriver, case: Inquiry | Approval
) -> None:
    """A member that waits for a human keeps its turn past the deadline, and its reply then lands once.

    Incident: a member's turn can time out while its question is on the screen, and the answer leads nowhere.
    Fix: renew the deadline while the member is blocked, as while it is busy.
    Reference: agentcontracts_reference.rooms.turn:Turns._watch
    """
    setup = await Setup.open(world, runtime)
    post, session = await setup.block(case)
    await setup.work_overtime(done=setup.poll_time)
    expect(bool(await succeed(runtime.needs_attention(setup.room))), "needs_attention").equals(True)
    setup.gateway.finish(session, ANSWER)
    await setup.end(post)
    await setup.expect_posted(ANSWER)
    await setup.expect_mirror_clears()


@contract(level="must", needs={"questions"})
async def question_is_mirrored_once(world: World, runtime: RoomsDriver) -> None:
    """However many polls see a question, the mirror has one entry, with its id, text and choices.

    Incident: a member asked a question inside its hidden session. The room never showed it, and the user saw
    "thinking" for five minutes.
    Fix: keep one entry for each member, and replace it with each snapshot.
    Reference: agentcontracts_reference.rooms.mirror:Mirror.reflect
    Source: https://github.com/NousResearch/hermes-agent/pull/90765
    """
    setup = await Setup.open(world, runtime)
    await setup.block(QUESTION)
    await world.sleep(3 * runtime.poll_interval)
    entry, ask = await setup.only_entry(), QUESTION.questions[0]
    expect((entry.kind, entry.request_id), "the entry").equals(("question", QUESTION.request_id))
    expect(entry.text, "its text").contains(ask.text)
    expect(tuple(entry.choices), "the list of its choices").equals(ask.choices)


@contract(level="must", needs={"questions"})
async def resolved_elsewhere_clears_the_mirror(world: World, runtime: RoomsDriver) -> None:
    """When the gateway drops a question, its entry goes, though the member is still at work.

    Incident: a question that has been answered on another device can stay on the screen for good.
    Fix: the mirror follows each snapshot, an empty one too.
    Reference: agentcontracts_reference.rooms.mirror:Mirror.reflect
    """
    setup = await Setup.open(world, runtime)
    _, session = await setup.block(QUESTION)
    await setup.only_entry()
    setup.gateway.note("unblocked", "the question is answered elsewhere")
    session.unblock()
    await setup.expect_mirror_clears()


@contract(level="must", needs={"questions"})
async def older_gateway_has_no_questions(world: World, runtime: RoomsDriver) -> None:
    """When snapshots have no field for questions, the mirror stays empty and the reply lands.

    Incident: if the client requires the new field, each turn on an older gateway fails.
    Fix: read a missing field as "nothing is pending".
    Reference: agentcontracts_reference.rooms.snapshot:Snapshot.parse
    """
    world[Gateway].has_questions = False
    setup = await Setup.open(world, runtime)
    post, session = await setup.start_work()
    await setup.expect_mirror_clears()
    setup.gateway.finish(session, ANSWER)
    await setup.end(post)
    await setup.expect_posted(ANSWER)


@contract(level="must", needs={"questions"})
async def answer_is_routed(world: World, runtime: RoomsDriver) -> None:
    """The user's answer reaches the gateway in one call with the request's id, and the entry goes.

    Incident: if an answer is sent as a new prompt, it throws away the work that is waiting for it.
    Fix: answer the request, by its id.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.respond
    """
    setup = await Setup.open(world, runtime)
    await setup.block(QUESTION)
    await succeed(runtime.answer(QUESTION.request_id, ["eu"]))
    await world.sleep(setup.poll_time)
    sent = [(call.request_id, call.value) for call in world.journal.events(Answer)]
    expect(sent, "the list of answer calls").equals([(QUESTION.request_id, "eu")])
    await setup.expect_mirror_clears()


@contract(level="should", needs={"questions"})
async def answer_clears_only_its_question(world: World, runtime: RoomsDriver) -> None:
    """With questions waiting in two rooms, an answer reaches the member that asked, and the other stays.

    Incident: if answering one card empties the mirror, another room's member waits unseen.
    Fix: find the entry by its request's id, and remove only that one.
    Reference: agentcontracts_reference.rooms.mirror:Mirror.dismiss
    """
    waiting = await Setup.open(world, runtime)
    answered = await Setup.open(world, runtime, BOB, name="Budget")
    await waiting.block(QUESTION)
    await answered.block(replace(QUESTION, request_id="request-9"), member="bob")
    await succeed(runtime.answer("request-9", ["eu"]))
    expect(await waiting.mirror(), "the other room's entries, right after the answer").count(1)
    await answered.expect_mirror_clears()
    expect(bool(await succeed(runtime.needs_attention(waiting.room))), "needs_attention there").equals(True)


@contract(level="must", needs={"questions"})
async def batch_is_answered_in_order(world: World, runtime: RoomsDriver) -> None:
    """Each question of a request gets a call of its own, in order, with its question id.

    Incident: if only the first answer of a form is sent, the member waits for the rest until the cap.
    Fix: one call for each question, each awaited before the next.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.respond
    """
    batch = Inquiry("request-1", (Ask("region", "Which region?"), Ask("day", "Which day?")))
    setup = await Setup.open(world, runtime)
    await setup.block(batch)
    await succeed(runtime.answer(batch.request_id, ["eu", "Tuesday"]))
    await world.sleep(setup.poll_time)
    calls = world.journal.events(Answer)
    sent = [(call.question_id, call.value) for call in calls]
    expect(sent, "the list of answer calls").equals([("region", "eu"), ("day", "Tuesday")])
    await setup.expect_mirror_clears()


@contract(level="must", needs={"questions"})
async def approval_is_mirrored(world: World, runtime: RoomsDriver) -> None:
    """A pending approval is shown with its kind, command, description and the gateway's choices.

    Incident: a member asked for an approval inside its hidden session. The room showed it as thinking until
    the request timed out.
    Fix: mirror approvals too, with the command that the user is to approve.
    Reference: agentcontracts_reference.rooms.snapshot:Snapshot.parse
    Source: https://github.com/NousResearch/hermes-agent/pull/90765
    """
    setup = await Setup.open(world, runtime)
    await setup.block(APPROVAL)
    entry = await setup.only_entry()
    expect((entry.kind, entry.request_id), "the entry").equals(("approval", APPROVAL.request_id))
    expect(entry.command, "its command").equals(APPROVAL.command)
    expect(entry.text, "its text").contains(APPROVAL.description)
    expect(tuple(entry.choices), "the list of its choices").equals(APPROVAL.choices)


@contract(level="must", needs={"questions"})
async def approval_defaults_to_once_or_deny(world: World, runtime: RoomsDriver) -> None:
    """An approval that comes with no choices is offered with `once` and `deny`.

    Incident: if the card has no buttons, the member can be neither allowed nor stopped.
    Fix: fall back on the two choices that every gateway takes.
    Reference: agentcontracts_reference.rooms.snapshot:Snapshot.parse
    """
    setup = await Setup.open(world, runtime)
    await setup.block(replace(APPROVAL, choices=None))
    entry = await setup.only_entry()
    expect(sorted(entry.choices), "the list of its choices, sorted,").equals(["deny", "once"])


@contract(level="must", needs={"questions"})
async def approval_is_routed(world: World, runtime: RoomsDriver) -> None:
    """The user's choice is one approval call, with the live id of a snapshot that showed the approval.

    Incident: if an approval is sent as the answer to a question, the command never runs.
    Fix: route by the entry's kind.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.respond
    """
    setup = await Setup.open(world, runtime)
    await setup.block(APPROVAL)
    await succeed(runtime.answer(APPROVAL.request_id, ["once"]))
    await world.sleep(setup.poll_time)
    expect(world.journal.events(Answer), "answer calls").none()
    calls = world.journal.events(Approve)
    expect(calls, "approval calls").count(1)
    check(calls[0].applied, expected="the gateway takes it", observed=str(calls[0].error), at=calls[0])
    expect(calls[0].choice, "the choice", at=calls[0]).equals("once")
    await setup.expect_mirror_clears()


@contract(level="must", needs={"questions"})
async def question_outranks_approval(world: World, runtime: RoomsDriver) -> None:
    """When a snapshot has both a question and an approval, the question is shown, and first.

    Incident: an approval can hide the question on which it depends, and the user approves blind.
    Fix: look for a question first.
    Reference: agentcontracts_reference.rooms.snapshot:Snapshot.parse
    """
    setup = await Setup.open(world, runtime)
    await setup.block(APPROVAL, QUESTION)
    shown = [entry.kind for entry in await setup.mirror()]
    expect(shown, "the mirror").is_in(["question"], ["question", "approval"])


@contract(level="must", needs={"questions"})
async def disband_clears_only_its_questions(world: World, runtime: RoomsDriver) -> None:
    """Disbanding a room removes its questions for good, and no other room's at any moment.

    Incident: if disbanding one room empties the whole mirror, another room's member waits unseen.
    Fix: key entries by room, and stop the disbanded room's polls.
    Reference: agentcontracts_reference.rooms.rooms:Rooms.disband
    """
    doomed = await Setup.open(world, runtime)
    other = await Setup.open(world, runtime, BOB, name="Budget")
    await doomed.block(QUESTION)
    await other.block(replace(QUESTION, request_id="request-9"), member="bob")
    await doomed.only_entry()
    await succeed(runtime.disband_room(doomed.room))
    expect(await other.mirror(), "the other room's entries, right after the disband").count(1)
    await world.sleep(2 * doomed.poll_time)
    left = [entry.request_id for entry in await succeed(runtime.questions())]
    expect(left, "the mirror").equals(["request-9"])
