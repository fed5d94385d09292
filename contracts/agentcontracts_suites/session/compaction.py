"""The conversation no longer fits into the model's window."""

from typing import Any

from pytest_agentcontracts import (
    Event,
    ModelReply,
    Reply,
    Request,
    TurnDriver,
    World,
    answer,
    call,
    calls,
    contract,
    error,
    forever,
    inconclusive,
    reply,
    says,
)

from ..common.events import SideRequest
from ..common.history import request_of, size_of
from ..common.scenarios import expect_answer, expect_carried
from .conversation import Conversation

PAGE = "A line of the order's long record. " * 60


def share_the_window(world: World) -> None:
    """A runtime may take an overflow to its fallback first. What has not fitted does not fit there either."""

    def is_too_long(event: Event) -> bool:
        last = world.journal.events(ModelReply)[-1:]
        overflows = [one.request for one in last if one.answer == error("context_overflow")]
        elsewhere = [one for one in overflows if one.data["provider"] != event.data["provider"]]
        return any(size_of(request_of(event)) >= size_of(request_of(one)) for one in elsewhere)

    if "fallback" in world.driver.features:
        overflow = answer(error("context_overflow"))
        world.inject("provider.request", overflow, where=is_too_long, times=None, optional=True)


@contract(level="must", needs={"compaction"})
async def compaction_keeps_calls_with_results(world: World, runtime: TurnDriver) -> None:
    """Wherever the provider's window overflows, the shorter history is valid and has the newest prompt.

    Incident: trimming kept the last so many messages. The cut could fall between a call and its result, which
    made the next request invalid.
    Fix: cut only between rounds, and keep the prompt that is being worked on.
    Reference: agentcontracts_reference.compaction:deeper_cut
    Source: https://github.com/shareAI-lab/learn-claude-code/issues/325
    https://github.com/bug-ops/zeph/pull/3256
    """
    talk = Conversation(world, runtime)
    share_the_window(world)
    for _ in range(4):
        await talk.begin(talk.plan_work())
    with world.sweep(answer(error("context_overflow")), on="provider.request") as step:
        for widths in ((1,), (3, 1), (2, 4)):  # so that a cut at a fixed depth falls everywhere
            turn = talk.plan(*(_lookups(len(talk.plans), width) for width in widths))
            await talk.play(turn)
            if step.fired:
                _expect_shorter(world, step.fired, turn.prompt)
                break


def _lookups(turn: int, width: int) -> Reply:
    return reply(*(call("lookup", {"query": f"item {turn}.{width}.{index}"}) for index in range(width)))


def _expect_shorter(world: World, overflow: Event, prompt: str) -> None:
    expect_carried(requests_after_compaction(world, overflow)[-1], prompt, "the newest prompt")


def requests_after_compaction(world: World, overflow: Event) -> list[Event]:
    """A runtime that is tuned to a real window may find nothing to cut in a history as short as ours."""
    later = world.journal.events("provider.request", after=overflow)
    if not any(size_of(request_of(request)) < size_of(request_of(overflow)) for request in later):
        inconclusive("The driver declares 'compaction', but no shorter request followed the overflow.")
    return later


@contract(level="should", needs={"compaction"})
async def conversation_outgrows_the_window(world: World, runtime: TurnDriver) -> None:
    """When the window holds four turns and the conversation has ten, each turn completes, and the model sees
    the result that it has just asked for.

    Incident: compaction can drop too little, or always from the same place. It helps once, and then the
    longest conversations fail on every turn.
    Fix: cut deeper until the request fits, earlier turns first.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    """
    await _outgrow(world, runtime, PAGE, room=5 * len(PAGE))


@contract(level="should", edition=2, needs={"compaction"})
async def request_for_a_summary_fits_the_window(world: World, runtime: TurnDriver) -> None:
    """A conversation outgrows the window, and each turn still completes, though requests for a summary have
    the same window.

    Incident: the request for a summary carried the whole history that had just been refused as too long. It
    was refused too, and the session could not go on.
    Fix: summarise a part of the history, or shorten it first.
    Reference: agentcontracts_reference.compaction:transcript
    Source: https://github.com/earendil-works/pi/issues/8196
    https://github.com/justrach/codegraff/issues/163
    """
    await _outgrow(world, runtime, 3 * PAGE, room=13 * len(PAGE), summaries_too=True)


async def _outgrow(
    world: World, runtime: TurnDriver, page: str, room: int, summaries_too: bool = False
) -> None:
    """Ten turns each add a page. The window has this much room beyond the first request."""
    talk = Conversation(world, runtime)
    await talk.begin()
    window = size_of(request_of(world.journal.requests()[0])) + room

    def model(request: Request) -> Any:
        return talk.respond(request) if size_of(request) <= window else error("context_overflow")

    world.provider.script(forever(model))
    if summaries_too:
        world.provider.side_script(
            forever(
                lambda request: says("Noted.") if size_of(request) <= window else error("context_overflow")
            )
        )
    for number in range(10):
        world.tools.returns("lookup", f"Record {number}. {page}")
        turn = talk.plan(calls("lookup", query=f"record {number}"))
        outcome = await talk.play(turn)
        overflows = [one for one in world.journal.requests() if size_of(request_of(one)) > window]
        is_stuck = summaries_too and any(
            size_of(request_of(one)) > window for one in world.journal.events(SideRequest)
        )
        if overflows and not is_stuck and not turn.completed_by(outcome):
            requests_after_compaction(world, overflows[0])
        expect_answer(outcome, turn.answer)
        expect_carried(world.journal.requests()[-1], f"Record {number}.", "the newest result")
