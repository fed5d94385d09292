"""What the runtime would bill is what the provider has counted."""

from collections.abc import Iterable

from pytest_agentcontracts import (
    DriverCall,
    Event,
    Garbled,
    History,
    ProviderProbe,
    Turn,
    TurnDriver,
    World,
    check,
    invariant,
    misuse,
)

from ..events import AnyReply, Asking, SideAnswer
from ..returns import Returns


async def read_usage(world: World, runtime: TurnDriver) -> None:
    calls = world.journal.events(DriverCall)
    if calls and not world.crashed and all(event.call.done for event in calls):
        await world.sleep(0.1 if world.real_time else 1)  # it may be added up in the background
        if not world.crashed:
            await Returns(TurnDriver).outcome_of(runtime.usage())


@invariant(level="must", edition=3, needs={"usage"}, reads=read_usage)
def usage_is_what_was_counted(history: History) -> None:
    """`usage()` is no more than the provider has counted, and no less than its count for the turns that
    completed on whole, usable replies.

    Incident: a reply can be counted twice after a retry or a compaction, or not at all when it is streamed.
    Fix: count each reply once, where the request is made.
    Reference: agentcontracts_reference.usage:Usage.add
    """
    smooth = [turn for turn in history.turns if turn.is_alone and turn.returned and not turn.cancel]
    smooth = [turn for turn in smooth if not any(chunk.fault for chunk in turn.at("provider.chunk"))]
    plain = [turn for turn in smooth if all(map(_is_usable, AnyReply.among(turn.events)))]
    due = [event for turn in plain for event in AnyReply.among(turn.events)]
    # A body that is no answer may still have a count in it, which the journal does not know.
    answers = [event.data["answer"] for event in (*history.events(AnyReply), *history.events(SideAnswer))]
    is_known = not any(isinstance(answer, Garbled) for answer in answers)
    # And a runtime may estimate what the provider has not told it.
    is_known &= not any(event.reply and event.reply.shape == "no_usage" for event in history.events(AnyReply))
    is_known &= not any("embed" in event.path for event in history.events(ProviderProbe))  # those cost too
    expect_counted(history, due, has_a_limit=is_known)


@invariant(level="should", edition=3, needs={"usage"}, reads=read_usage)
def every_reply_is_counted(history: History) -> None:
    """`usage()` has each reply that arrived whole, also if it could not be used or its turn then failed.

    Incident: if usage is read only after a run has succeeded, one that fails or is stopped shows no tokens.
    Fix: count each reply as it arrives.
    Reference: agentcontracts_reference.provider:Provider.ask
    """
    cut_short = {one.data["request"] for one in history.events("provider.chunk") if one.fault}
    # A request that the runtime has given up may still be answered, with nobody left to read the count.
    cut_short |= {
        request
        for turn in history.turns
        for request in Asking.among(turn.events)
        if not _is_answered_in_time(request, turn)
    }
    whole = history.events(AnyReply, where=lambda event: event.request.data["connection"].complete)
    expect_counted(history, [event for event in whole if event.request not in cut_short], has_a_limit=False)


@invariant(level="must", edition=3, needs={"budget"})
def budget_is_kept(history: History) -> None:
    """Once the replies that an incarnation has received have used up `world.budget`, it begins one more
    request at most, such as one for a last word to the user.

    Incident: a retry, a summary or a sub-agent can reach the model by a path that does not look at the cap.
    Fix: compare where the request is made.
    Reference: agentcontracts_reference.usage:Usage.expect_room
    """
    if history.budget is None:
        return
    whole = history.events(AnyReply, where=lambda event: event.request.data["connection"].complete)
    beyond: list[Event] = []
    for request in history.events(Asking):
        received = [one for one in whole if (one.request.data["connection"].closed or 0) <= request.time]
        if (spent := sum(_sum(received, request, request.seq))) >= history.budget:
            beyond.append(request)
            check(
                sum(one.incarnation == request.incarnation for one in beyond) == 1,
                expected=f"the model is not asked once the budget of {history.budget:,} tokens is spent",
                observed=f"it was asked after {spent:,}",
                at=request,
            )


def _is_answered_in_time(request: Asking, turn: Turn) -> bool:
    if any(one.error and one.seq > request.seq for one in turn.shown):  # the reading stopped at the caller
        return False
    if turn.cancel is None:
        return any(reply.request is request for reply in AnyReply.among(turn.events))
    return request.connection.closed is not None and request.connection.closed < turn.cancel.time


def _is_usable(event: AnyReply) -> bool:
    reply = event.reply
    is_whole = event.request.data["connection"].complete
    return reply is None or (is_whole and bool(reply.text or reply.calls) and reply.stop in ("end", "calls"))


def expect_counted(history: History, due: Iterable[Event], *, has_a_limit: bool = True) -> None:
    """Each `usage()` has the replies that are `due` by then. It may leave out others, such as a title's."""
    counted, due = [*history.events(AnyReply), *history.events(SideAnswer)], list(due)
    for call in history.events(DriverCall, where=lambda event: event.method == "usage"):
        if (outcome := history.outcome_of(call)) is None or not outcome.returned:
            continue
        if len(reported := tuple(outcome.value)) != 2:
            misuse(f"usage() returned {reported}. It must return (input_tokens, output_tokens).")
        least, most = _sum(due, call, call.seq), _sum(counted, call, outcome.event.seq)
        is_low = any(count < low for count, low in zip(reported, least, strict=True))
        is_high = has_a_limit and any(count > high for count, high in zip(reported, most, strict=True))
        due_now = least if is_low else most
        check(
            not is_low and not is_high,
            expected=f"usage() is {due_now}, the provider's count of input and output tokens",
            observed=f"it is {reported}",
            at=outcome.event,
        )


def _sum(events: Iterable[Event], call: Event, before: int) -> tuple[int, int]:
    counts = [one.data["usage"] for one in events if one.incarnation == call.incarnation and one.seq < before]
    return sum(read for read, _ in counts), sum(written for _, written in counts)
