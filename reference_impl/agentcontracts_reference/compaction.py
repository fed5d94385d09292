"""Showing the model less of a history that no longer fits. The stored history stays whole."""

from collections.abc import Sequence

from .messages import Message

SUMMARISE = (
    "Summarise the conversation below for the assistant who carries it on. Keep every fact and request."
)
_LONGEST_TRANSCRIPT = 40_000


def visible(messages: Sequence[Message], cut: int) -> list[Message]:
    """The messages from `cut` on. If that is inside a turn, its prompt stays in front of them."""
    prompt = _latest_prompt(messages[: cut + 1])
    return [messages[prompt], *messages[max(cut, prompt + 1) :]]


def with_summary(summary: str, messages: list[Message]) -> list[Message]:
    return [Message("user", f"So far: {summary}"), *messages] if summary else messages


def transcript(summary: str, dropped: Sequence[Message]) -> Message:
    """What is to be summarised. The earlier summary is part of it, or all that it stood for would be lost.

    Each message is cut to an equal share, because these are the very messages that did not fit.
    """
    share = _LONGEST_TRANSCRIPT // len(dropped)
    lines = [f"Earlier summary: {summary}"] if summary else []
    for message in dropped:
        calls = "".join(f" {call.name}({call.arguments})" for call in message.calls)
        lines.append(f"{message.role}: {message.text}{calls}"[:share])
    return Message("user", "\n".join(lines))


def deeper_cut(messages: Sequence[Message], cut: int) -> int | None:
    """A cut that drops about half of what can go, earlier turns first; `None` if nothing can."""
    shown = len(visible(messages, cut))
    cuts = [
        index
        for index in range(cut + 1, len(messages))
        if messages[index].role != "tool"  # a result goes or stays with its call
        and len(visible(messages, index)) < shown
    ]
    newest_prompt = _latest_prompt(messages)
    cuts = [index for index in cuts if index <= newest_prompt] or cuts
    return cuts[len(cuts) // 2] if cuts else None


def _latest_prompt(messages: Sequence[Message]) -> int:
    return next(index for index in reversed(range(len(messages))) if messages[index].role == "user")
