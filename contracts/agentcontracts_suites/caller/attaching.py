"""A client comes back: to a run that has gone on without it, or to an agent that has been restarted."""

from dataclasses import replace

from pytest_agentcontracts import (
    TurnDriver,
    TypedEvent,
    World,
    check,
    contract,
    crash,
    delay,
    expect,
    lose_reply,
    says,
    streamed,
    unsupported,
)

from ..common import invariants
from ..common.model import Model
from ..common.scenarios import ending_of, expect_answer, shortest
from ..common.screens import seen, squeezed
from .work import FIRST, Opened, complete, work


class Replayed(TypedEvent, point="runtime.replay"):
    """An agent has answered ACP's `session/load`. `text` is the messages that it had sent by then."""

    text: str


@contract(level="must", edition=3, needs={"reattach"})
async def reattached_client_has_everything_once(world: World, runtime: TurnDriver) -> None:
    """When the connection drops after any event and the client attaches again, it ends up with the whole
    turn, once, and no work is done again. A service may say that there is no stream once the run is over.

    Incident: a replay can begin one event early or late, or in the middle of a message. The user reads a
    sentence twice, or the client throws on text that no start has announced.
    Fix: number the events in one log, and send those after `Last-Event-ID`, or else all of them.
    Reference: agentcontracts_reference.service.streams:Run.events
    """
    plan, pause = work(world), shortest(world, 2, real=0.6)
    world.inject("provider.request", delay(2 * pause), times=None)
    if "streaming" in runtime.features:
        plan = replace(plan, ending=streamed(says(plan.answer), pause=pause))
    Model(world, plan)
    with world.sweep(lose_reply(ConnectionResetError("the connection was lost")), on="caller.*") as step:
        outcome = await ending_of(world, runtime.run(plan.prompt))
    (turn,) = (history := world.history()).turns
    expect(turn.requests, "requests to the model").at_most(len(plan.rounds) + 1)
    closed = turn.requests[-1].connection.closed if len(turn.requests) > len(plan.rounds) else None
    if step.fired and closed is not None and closed <= step.fired.time + 1.1 and " 204" in str(outcome.error):
        return  # the run was over, and the client loads its history by a route of the service's own
    expect_answer(outcome, plan.answer)
    expect(seen(turn, "call"), "calls shown").at_most(len(plan.rounds))
    expect(seen(turn, "result"), "results shown").at_most(len(plan.rounds))
    invariants.text_is_shown_once(history)
    invariants.answer_is_shown(history)
    invariants.no_call_is_left_open(history)


@contract(level="must", edition=3, needs={"durable", "mcp"})
async def loaded_session_has_everything_once(world: World, runtime: TurnDriver) -> None:
    """When an ACP agent dies after any event and the editor loads the session, the agent replays each turn
    that had completed, once and in order, before it replies. Of the last turn it replays nothing twice.

    Incident: an agent can restore a session for the model and send none of it, though ACP says that it must.
    The editor shows an empty conversation.
    Fix: send each stored message as a `session/update`, and only then answer `session/load`.
    Reference: agentcontracts_reference.acp_server:AcpServer.load_session
    """
    model = Model(world, FIRST)
    await complete(world, runtime, FIRST)
    if not any(opened.data["replays"] for opened in world.journal.events(Opened)):
        unsupported("Only an agent that announces ACP's `loadSession` replays its sessions.")
    plan = model.add(work(world))
    with world.sweep(crash(after=True), on="caller.*"):
        outcome = await ending_of(world, runtime.run(plan.prompt))
    await world.restart()
    if not (replays := world.journal.events(Replayed)):
        unsupported("The agent has not loaded the session.")
    text, owed = squeezed(replays[-1].text), [FIRST.prompt, FIRST.answer, plan.prompt, plan.answer]
    for number, message in enumerate(owed):
        times = text.count(squeezed(message))
        check(
            times == 1 or (times == 0 and number >= 2 and not outcome.returned),
            expected="session/load replays each message once (ACP's page on session setup says so)",
            observed=f"it has {message!r} {times} times",
            at=replays[-1],
        )
    places = [text.index(squeezed(one)) for one in owed if squeezed(one) in text]
    check(places == sorted(places), expected="the replay is in order", observed="it is not", at=replays[-1])
