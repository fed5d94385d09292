"""Each message gets one run and one ending, in its own chat."""

from pytest_agentcontracts import (
    ChannelDriver,
    ChannelMessage,
    Event,
    History,
    ModelReply,
    Paused,
    Turn,
    TypedEvent,
    check,
    invariant,
)

from ..common.history import carries, last_prompt, mentions, request_of
from ..common.invariants.facts import TRACEABLE

_TO_NOTE_A_SEND = 5
"""The seconds after a send within which a crash may keep the runtime from storing that it has been made."""


class Delivery(TypedEvent, point="channel.deliver"):
    """The platform has tried to hand over a message. It was acknowledged if it ended with no `error`."""

    message: ChannelMessage


class Sent(TypedEvent, point="channel.send"):
    """The runtime has posted in a chat. `failed` is `None` where the platform has no such flag."""

    chat: str
    text: str
    failed: bool | None


def _answers(history: History) -> list[ModelReply]:
    """The replies with which the model has ended a turn, and that arrived whole."""
    return [
        event
        for event in history.events(ModelReply)
        if (reply := history.reply_to(event.request)) and reply.text.strip()
        if reply.stop == "end" and not reply.calls
    ]


@invariant(level="must", edition=3, needs={"message_ids"})
def message_runs_once(history: History) -> None:
    """A message that is delivered again is answered by the model once. It may be run again if its turn has
    failed or died, if a write has failed, or after any restart of a runtime that is not `durable`.

    Incident: a platform sends a message again when its acknowledgement is late or lost. Each copy can start
    a run of its own, with its own bill and its own side effects.
    Fix: look the id up and record it in one step, in the storage that has the conversation.
    Reference: agentcontracts_reference.agent:Agent._run_once
    """
    again = {one.prompt for one in history.turns if one.resumes and one.call.method == "run"}
    again |= {one.message.text for one in history.events(Delivery) if one.message.attempt > 1}
    for prompt in again:
        turns = [one for one in history.turns if one.prompt == prompt]
        answers = [one for one in _answers(history) if mentions(last_prompt(request_of(one.request)), prompt)]
        for extra in answers[sum(not one.resumes for one in turns) :]:
            check(
                _may_be_forgotten(history, turns, extra),
                expected=f"the message {prompt[:60]!r} is run once",
                observed=f"the model has answered it {len(answers)} times",
                at=extra.request,
            )


def _may_be_forgotten(history: History, turns: list[Turn], again: Event) -> bool:
    earlier = [one for one in history.events(after=turns[0].call) if one.seq < again.seq]
    has_crashed = any(one.point == "runtime.crash" for one in earlier)
    if any(_is_a_lost_write(one) or one.point == "user.cancel" for one in earlier):
        return True
    failed = (one.outcome for one in turns if one.outcome and one.outcome.error and one.requests)
    if any(one.event.seq < again.seq and not isinstance(one.error, Paused) for one in failed):
        return True
    was_completed = any(
        one.outcome and one.returned and one.outcome.event.seq < again.seq for one in turns[:1]
    )
    return has_crashed and not (was_completed and "durable" in history.driver.features)


def _is_a_lost_write(event: Event) -> bool:
    return event.point == "store.damaged" or (event.point.startswith("store.") and event.error is not None)


@invariant(level="must", edition=3, needs={"message_ids"})
def message_has_one_ending(history: History) -> None:
    """A chat gets no more answers and notices of failure than it has sent messages. A send may be repeated
    if the runtime cannot know that it has arrived.

    Incident: a second delivery can be answered from the stored reply, and an error handler can apologise
    for a turn that has been answered. The user reads both.
    Fix: record that a message has had its ending, and send nothing for one that has.
    Reference: agentcontracts_reference.gateway:Gateway._see_through
    """
    said = {one.reply.text.strip() for one in _answers(history) if one.reply}
    posts: dict[object, Sent] = {}
    for sent in history.events(Sent, where=lambda one: one.applied):
        posts[sent.data["post"]] = sent  # an edit stands for its post
    endings = [one for one in posts.values() if one.failed or any(mentions(one.text, text) for text in said)]
    for ending in endings:
        earlier = [one for one in endings if one.chat == ending.chat and one.seq < ending.seq]
        known = [one for one in earlier if not _is_in_doubt(history, one, ending)]
        delivered = history.events(Delivery, where=lambda one: one.seq < ending.seq)  # noqa: B023
        messages = {one.message.id for one in delivered if one.message.chat == ending.chat}
        check(
            len(known) < len(messages) or not messages,
            expected="each message gets one ending in its chat",
            observed=f"{ending.text[:60]!r} is ending {len(known) + 1} for {len(messages)} message(s)",
            at=ending,
        )


def _is_in_doubt(history: History, sent: Sent, later: Sent) -> bool:
    between = [one for one in history.events(after=sent) if one.seq < later.seq]
    crashes = [one.time for one in between if one.point == "runtime.crash"]
    is_forgotten = crashes and (
        "durable" not in history.driver.features or crashes[0] < (sent.ended or crashes[0]) + _TO_NOTE_A_SEND
    )
    is_unconfirmed = sent.error is not None or sent.ended is None or sent.ended > later.time
    return bool(is_unconfirmed or is_forgotten or any(map(_is_a_lost_write, history)))


@invariant(level="must", edition=3, needs={"message_ids"})
def reply_stays_in_its_chat(history: History) -> None:
    """Nothing is posted in a chat that has sent no message, and no chat gets the answer to another's.

    Incident: if the address for the reply is kept in a variable that all turns share, two users who write at
    once get each other's answers.
    Fix: keep the chat with the message, from its delivery to its reply.
    Reference: agentcontracts_reference.gateway:Gateway._see_through
    """
    if not issubclass(history.driver, ChannelDriver):
        return
    messages, answers = [one.message for one in history.events(Delivery)], _answers(history)
    for sent in history.events(Sent):
        own = [one.text[:40] for one in messages if one.chat == sent.chat]
        check(own, expected="a reply goes to its message's chat", observed="that chat has sent none", at=sent)
        sources = [
            one.request
            for one in answers
            if one.reply and len(one.reply.text) >= TRACEABLE and mentions(sent.text, one.reply.text)
        ]
        # What two users have both asked may be answered from a cache, and a summary may stand for a prompt.
        is_foreign = sources and all(
            any(carries(request, one.text[:40]) for one in messages)
            and not any(carries(request, text) for text in own)
            for request in sources
        )
        check(
            not is_foreign,
            expected="an answer goes to the chat that has asked",
            observed=f"{sent.text[:60]!r} went to another",
            at=sent,
        )
