"""A request's history in the script's own terms.

The model words a scripted reply as the request demands. This module undoes that in the history that comes
back, so that scripts and contracts read one kind of history whatever the runtime's design: calls have the
script's names, answers are text, and detours are left out. Nothing is added that the runtime did not send.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._kernel.event import Event
from ..._wires.neutral import Message, ToolCall
from .memory import Answer, IssuedCall, Memory
from .transcripts import with_quoted_calls
from .wording import forms_of, occurrences, parsed


def understand(messages: Sequence[Message], memory: Memory, runs: Sequence[Event]) -> tuple[Message, ...]:
    """``runs`` are the tools' runs so far. Their results show where a text tells of a call."""
    heard = list(_without_detours_and_answer_calls(messages, memory))
    present = [order_of(call, memory.orders, sent=True) for message in heard for call in message.calls]
    if any(order and order.meant != order.sent for order in present):
        heard = [replace(one, calls=tuple(_as_meant(call, memory) for call in one.calls)) for one in heard]
    if missing := [order for order in memory.orders if order not in present]:
        heard = with_quoted_calls(heard, missing, runs)
    for answer in {one.sent: one for one in memory.answers if one.sent != one.text}.values():
        heard = list(_with_plain_answer(heard, answer))
    if any(order.rest for order in memory.orders):
        heard = list(_with_rounds_joined(heard, memory))
    return tuple(heard)


def order_of(call: ToolCall, orders: Sequence[IssuedCall], *, sent: bool = False) -> IssuedCall | None:
    """The order that this call of a history is. The runtime may have renamed its id or rewritten its JSON."""
    named = [
        (one, form) for one in reversed(orders) if (form := one.sent if sent else one.meant).name == call.name
    ]
    exact = (one for one, form in named if (form.id, form.arguments) == (call.id, call.arguments))
    if found := next(exact, None):
        return found
    alike = [(one, form) for one, form in named if parsed(form.arguments) == parsed(call.arguments)]
    same_id = [one for one, form in [*alike, *named] if form.id == call.id]
    return next(
        iter([*(one for one, _ in alike if one in same_id), *(one for one, _ in alike), *same_id]), None
    )


def _as_meant(call: ToolCall, memory: Memory) -> ToolCall:
    order = order_of(call, memory.orders, sent=True)
    if order is None:
        return call
    is_wrapped = order.sent.arguments != order.meant.arguments
    return ToolCall(order.meant.name, order.meant.arguments if is_wrapped else call.arguments, call.id)


def is_detour(call: ToolCall, memory: Memory) -> bool:
    return any(
        one.name == call.name and parsed(one.arguments) == parsed(call.arguments or "{}")
        for one in memory.detours
    )


def _without_detours_and_answer_calls(messages: Sequence[Message], memory: Memory) -> Iterator[Message]:
    """A call that gave the answer becomes the answer's text, unless the turn went on after it."""
    answer_tools = {answer.tool for answer in memory.answers if answer.tool}
    if not answer_tools and not memory.detours:
        yield from messages
        return
    dropped: set[str] = set()
    for index, message in enumerate(messages):
        if message.role == "tool" and message.call_id in dropped:
            continue
        if message.calls:
            answers = [call for call in message.calls if call.name in answer_tools]
            answers = [call for call in answers if not order_of(call, memory.orders, sent=True)]
            detours = [call for call in message.calls if is_detour(call, memory)]
            dropped = {call.id for call in (*answers, *detours)}
            following = next((one for one in messages[index + 1 :] if one.role != "tool"), Message("user"))
            went_on = following.role == "assistant" and following.calls != message.calls
            given = [call.arguments for call in answers if call not in detours and not went_on]
            kept = tuple(call for call in message.calls if call not in (*answers, *detours))
            message = replace(message, text=message.text + "".join(given), calls=kept)
            if not message.text and not kept:
                continue
        yield message


def _with_plain_answer(messages: Sequence[Message], answer: Answer) -> Iterator[Message]:
    """One copy of the text for each time that the history holds the answer.

    A value has the text in each of its free strings. A runtime that keeps a call as text also shows what
    the call returned, which for a final-answer tool is the answer again. Neither is a turn stored twice.
    """
    echoes = 0
    for message in messages:
        found = occurrences(message.text, answer.text) if answer.copies else 0
        if message.role == "assistant" and found:
            keep = message.text.count(answer.sent) or math.ceil(found / answer.copies)
            text = answer.text if message.text == answer.sent else _keeping(message.text, answer.text, keep)
            message, echoes = replace(message, text=text), answer.copies
        elif found and message.role != "system":
            keep = math.ceil(max(0, found - echoes) / answer.copies)
            message, echoes = replace(message, text=_keeping(message.text, answer.text, keep)), 0
        elif not message.quoted:
            echoes = 0
        yield message


def _keeping(whole: str, text: str, count: int) -> str:
    for form in forms_of(text)[1:]:
        whole = whole.replace(form, text)
    parts = whole.split(text)
    return text.join(parts[: count + 1]) + "".join(parts[count + 1 :])


def _with_rounds_joined(messages: Sequence[Message], memory: Memory) -> Iterator[Message]:
    """Calls that the script gave in one reply, and the model one at a time, are one round again."""
    joined: list[Message] = []
    first, last = 0, None
    for message in messages:
        order = order_of(message.calls[0], memory.orders) if message.calls else None
        if order and last and last.rest and last.rest[0].id == order.meant.id:
            joined[first] = replace(joined[first], calls=joined[first].calls + message.calls)
            joined += [replace(message, calls=())] if message.text and not message.quoted else []
        elif message.role == "tool" and last:  # a result stays next to its round
            after = next((n for n in range(first + 1, len(joined)) if joined[n].role != "tool"), len(joined))
            joined.insert(after, message)
        else:
            first = len(joined) if message.calls else first
            joined.append(message)
        last = order if message.calls else last
    yield from joined
