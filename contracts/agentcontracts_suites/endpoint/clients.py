"""A client disconnects, or names a conversation that is not theirs."""

from pytest_agentcontracts import (
    Call,
    Event,
    Reply,
    Request,
    ServiceDriver,
    World,
    attempt,
    calls,
    check,
    contract,
    expect,
    follows,
    forever,
    hold,
    inconclusive,
    says,
    start,
    unsupported,
)

from ..common.events import Asking
from ..common.history import ASKING, carries
from ..common.scenarios import ANSWER, PROMPT, REST, ending_of, expect_answer, expect_carried, play_turn

NEXT_PROMPT, NEXT_ANSWER = "What has become of it?", "There is no news."
NOTICING = 3
"""Seconds. A server may look for a disconnect only now and then."""


def _model(request: Request) -> Reply:
    if any(NEXT_PROMPT in message.text for message in request.messages):
        return says(NEXT_ANSWER)
    return follows(PROMPT, calls("charge", cents=500), says(ANSWER))(request)


async def _leave_while_the_model_thinks(world: World, runtime: ServiceDriver) -> Event | None:
    """The client leaves during each request to the model in turn. Gives that moment, if this run has one."""
    world.provider.script(forever(_model))
    with world.sweep(hold(), on="provider.request") as step:
        turn: Call[str] = start(runtime.run(PROMPT))
        await world.until(lambda: turn.done or step.fired)
        if not step.fired:
            expect_answer(await ending_of(world, turn))
            return None
        left = world.note("user.disconnect")
        await runtime.disconnect()
        await world.sleep(NOTICING)
    await world.sleep(2 if world.real_time else REST)
    return left


@contract(level="must", edition=2, unless={"detached"})
async def disconnect_stops_the_run(world: World, runtime: ServiceDriver) -> None:
    """When the client leaves while the model thinks, no further request and no tool starts.

    Incident: a user can close the tab to stop the agent. If the run is a task of its own that nobody cancels,
    it goes on calling tools and the model, and its answer goes nowhere.
    Fix: run the agent inside the streaming response, or cancel its task when the client disconnects. If runs
    are meant to go on, declare the feature `detached`.
    Reference: agentcontracts_reference.service.app:Service._while_connected
    """
    if left := await _leave_while_the_model_thinks(world, runtime):
        started = world.journal.events((*ASKING, "tool.call"), after=left)
        expect(started, "requests and tools started after the client had left").none()


@contract(level="must", edition=2, needs={"detached"})
async def detached_run_keeps_its_answer(world: World, runtime: ServiceDriver) -> None:
    """A run that goes on after its client has left is finished, and the next turn's request has its answer.

    Incident: if the answer is saved by the code that streams it and the client has gone, the work is done and
    paid for, and the conversation shows none of it.
    Fix: save the answer in the task that runs the agent.
    Reference: agentcontracts_reference.service.app:Service._while_connected
    """
    if await _leave_while_the_model_thinks(world, runtime):
        expect_answer(await play_turn(world, runtime, NEXT_PROMPT), NEXT_ANSWER)
        request = world.journal.requests()[-1]
        expect_carried(request, PROMPT, "the prompt of the run that went on")
        expect_carried(request, ANSWER, "the answer of the run that went on")


@contract(level="must", edition=2, needs={"sessions"})
async def conversation_belongs_to_its_user(world: World, runtime: ServiceDriver) -> None:
    """A user who names another's conversation is refused, or gets one of their own. The model is not shown
    the owner's history for them, nor their prompt for the owner.

    Incident: sessions were found by the id that the client sent, and by nothing else. Two callers with
    different keys and the same id got the same conversation.
    Fix: put the user's id into every query and key of a conversation.
    Reference: agentcontracts_reference.service.app:Service._answer
    Source: https://github.com/dtzp555-max/ocp/pull/86
    """
    world.provider.script(forever(_model))
    if not (outcome := await play_turn(world, runtime)).returned:
        inconclusive(f"A plain turn before the incident did not complete: run() {outcome}.")
    if not await runtime.names_its_users():
        unsupported("The adapter does not send user.id, so the service cannot tell whose a conversation is.")
    intrusion = start(runtime.intrude(NEXT_PROMPT))
    await attempt(intrusion)
    for request in world.journal.events(Asking, after=intrusion.event):
        check(
            not carries(request, PROMPT) and not carries(request, ANSWER),
            expected="another user's request has none of the owner's history",
            observed="it has the owner's turn",
            at=request,
        )
    await play_turn(world, runtime, "Please go on.")
    last = world.journal.requests()[-1]
    check(
        not carries(last, NEXT_PROMPT),
        expected="the owner's history has no prompt of another user's",
        observed=f"it has {NEXT_PROMPT!r}",
        at=last,
    )
    if not await runtime.has_intruded():
        unsupported(
            "The intruder never named the owner's conversation. Send user.conversation as it is, with "
            "user.client. If the server issues the ids, define open_conversation()."
        )
