"""The user types on while a turn is at work."""

from pytest_agentcontracts import (
    Call,
    TurnDriver,
    World,
    answer,
    calls,
    contract,
    error,
    hold,
    inconclusive,
)

from ..common.invariants import no_prompt_is_lost
from ..common.model import Plan
from .conversation import Conversation

_STEPS = ("provider.request", "tool.call", "store.put", "store.commit")


async def _type_on(talk: Conversation, prompts: int = 2) -> dict[Plan, Call[str]]:
    """At least two more prompts, because a queue may have room for only one."""
    sent = {}
    for turn in [talk.plan() for _ in range(prompts)]:
        sent[turn] = talk.send(turn)
        await talk.world.sleep(2 / prompts)
    return sent


async def _expect_none_lost(talk: Conversation, sent: dict[Plan, Call[str]]) -> None:
    for turn, running in sent.items():
        await talk.finish(turn, running)
    await talk.rest()
    if not talk.world.journal.requests():
        inconclusive("The runtime never asked the model.")
    no_prompt_is_lost(talk.world.history())


@contract(level="must", edition=2, needs={"sessions"})
async def accepted_prompt_is_not_lost(world: World, runtime: TurnDriver) -> None:
    """At whichever step of a turn two more prompts arrive, each is refused with an error, or reaches the
    model with no further word from the user.

    Incident: a message that was sent while the agent was answering disappeared, with no error and no sign
    that it was waiting.
    Fix: queue it, add it to the running turn, or raise. Look at the queue once more when the turn ends.
    Reference: agentcontracts_reference.agent:Agent.session
    Source: https://github.com/craft-ai-agents/craft-agents-oss/issues/616
    https://github.com/cfal/garcon/pull/216
    """
    talk = Conversation(world, runtime)
    work = talk.plan(calls("lookup", query="order"))
    with world.sweep(hold(), on=_STEPS) as step:
        sent = {work: talk.send(work)}
        await world.until(lambda: sent[work].done or step.fired)
        if step.fired:
            sent |= await _type_on(talk)
    await _expect_none_lost(talk, sent)


@contract(level="must", edition=2, needs={"sessions"}, cases=["fails", "is-cancelled"])
async def waiting_prompt_outlives_the_turn(world: World, runtime: TurnDriver, ending: str) -> None:
    """Prompts that wait behind a turn are not lost when it fails or is cancelled. Each reaches the model, or
    its `run` fails.

    Incident: if the queue is worked off only after a turn that completes, a user can be told that their
    message is queued behind a turn that then fails. The message is never seen.
    Fix: work off or refuse the queue on every path out of a turn.
    Reference: agentcontracts_reference.agent:Agent.session
    """
    talk = Conversation(world, runtime)
    work = talk.plan()
    thinking = world.inject("provider.request", hold())
    if ending == "fails":
        world.inject("provider.request", answer(error(403)))
    running = talk.send(work)
    await thinking.reached()
    sent = await _type_on(talk)
    if ending == "is-cancelled":
        running.cancel()
        await world.sleep(1)
    thinking.release()
    await running.wait()
    await _expect_none_lost(talk, sent)


@contract(level="must", edition=2, needs={"sessions"})
async def full_queue_refuses_aloud(world: World, runtime: TurnDriver) -> None:
    """When forty prompts arrive during one turn, each is refused with an error, or reaches the model.

    Incident: the queue of waiting messages had a cap. Past it the user was still told that a message was
    queued, and it was dropped.
    Fix: raise when the queue is full.
    Reference: agentcontracts_reference.agent:Agent.session
    Source: https://github.com/NousResearch/hermes-agent/issues/113233
    """
    talk = Conversation(world, runtime)
    work, thinking = talk.plan(), world.inject("provider.request", hold())
    sent = {work: talk.send(work)}
    await thinking.reached()
    sent |= await _type_on(talk, 40)
    thinking.release()
    await _expect_none_lost(talk, sent)
