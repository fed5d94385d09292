"""Finding the model's calls, and their results, in a history that keeps them as text.

Runtimes write such a record in any way they like: ``Calling tools: [...]`` and ``Observation: ...``, a
ReAct scratchpad, a line for each result. A live model reads them all. This one looks for the calls that it
has made, by their text, their id, their name and arguments, or their result. What it finds is added to the
history as ``quoted`` messages, and the runtime's own text stays where it is.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..._kernel.event import Event
from ..._wires.neutral import Message
from .memory import IssuedCall
from .wording import forms_of, parsed

_OUTCOME = re.compile(r"error|fail|observation|result|return|denied|approved|refused|->|=>", re.IGNORECASE)

Place = tuple[int, int]
"""A message's index, and an offset into its text."""


@dataclass
class _Record:
    """One call as the history tells of it."""

    order: IssuedCall
    marks: list[Place] = field(default_factory=list)
    result: str | None = None
    """What the tool really gave, if it has run."""


def with_quoted_calls(
    messages: Sequence[Message], orders: Sequence[IssuedCall], runs: Sequence[Event]
) -> list[Message]:
    """The history with a call and a result for each of these orders that its text tells of."""
    records = sorted(_records(messages, orders, runs), key=lambda record: record.marks[0])
    rounds = [list(group) for _, group in itertools.groupby(records, _reply_of)]
    heard = list(messages)
    ends = [*(group[0].marks[0] for group in rounds[1:]), (len(messages), 0)]
    for group, end in reversed(list(zip(rounds, ends, strict=False))):
        calls = [replace(one.order.meant, id=f"quoted_{records.index(one) + 1}") for one in group]
        quoted = [Message("assistant", calls=tuple(calls), quoted=True)]
        for call, result in zip(calls, _results(messages, group, end), strict=True):
            quoted += [] if result is None else [Message("tool", result, call_id=call.id, quoted=True)]
        index, offset = group[0].marks[0]
        heard[index : index + 1] = _around(heard[index], offset, quoted)
    return heard


def _reply_of(record: _Record) -> object:
    return record.order if record.order.written else record.order.round


def _around(message: Message, offset: int, quoted: list[Message]) -> list[Message]:
    """A user's message may hold one prompt before the record of a call, and the next prompt after it."""
    if message.role == "assistant":
        return [message, *quoted]
    before = [replace(message, text=message.text[:offset])] if offset else []
    return [
        *before,
        *quoted,
        replace(message, text=message.text[offset:], images=() if before else message.images),
    ]


def _records(
    messages: Sequence[Message], orders: Sequence[IssuedCall], runs: Sequence[Event]
) -> Iterator[_Record]:
    """The model may have made the same call several times, and the history may hold any number of them."""
    alike: dict[tuple[str, str], list[IssuedCall]] = {}
    for order in orders:
        alike.setdefault((order.meant.name, order.meant.arguments), []).append(order)
    for (name, arguments), same in alike.items():
        own = [
            run for run in runs if run.data["name"] == name and run.applied and isinstance(run.result, str)
        ]
        given = parsed(arguments or "{}")
        results = [run.result for run in own if run.data["arguments"] == given]
        shown = [one for one in results if one and _find(messages, one, same[0])]
        marks = sorted({mark for order in same for mark in _marks(messages, order, same[0])})
        marks = marks or [_find(messages, one, same[0])[0] for one in shown if len(one) > 8]
        records: list[_Record] = []
        for mark in marks:
            if not records or (messages[mark[0]].role == "assistant" and mark[0] > records[-1].marks[0][0]):
                records.append(_Record(same[-1]))
            records[-1].marks.append(mark)
        for record, order in zip(reversed(records), reversed(same), strict=False):
            record.order = order
        for record, result in zip(reversed(records), reversed(shown), strict=False):
            record.result = result
        yield from records


def _searchable(messages: Sequence[Message], first: IssuedCall) -> Iterator[tuple[int, str, int]]:
    """Each text that could tell of the call, and the offset before which it was there before the call."""
    for index, message in enumerate(messages):
        if message.role == "assistant":
            yield index, message.text, 0
        elif message.role == "user":
            older = (len(prompt) for prompt in first.prompts if message.text.startswith(prompt))
            yield index, message.text, max(older, default=0)


def _find(messages: Sequence[Message], text: str, first: IssuedCall) -> list[Place]:
    forms = forms_of(text.strip())
    places = (
        (index, whole.find(form, start))
        for index, whole, start in _searchable(messages, first)
        for form in forms
    )
    return [place for place in places if place[1] >= 0]


def _marks(messages: Sequence[Message], order: IssuedCall, first: IssuedCall) -> Iterator[Place]:
    if (
        order.written and parsed(order.meant.arguments or "{}") is not None
    ):  # a cut call begins like whole ones
        yield from _find(messages, order.written, first)
    for index, text, start in _searchable(messages, first):
        if not order.written and len(order.sent.id) > 6 and order.sent.id in text:
            by_id = re.compile(rf"{re.escape(order.sent.id)}(?!\w)")
            yield from ((index, found.start()) for found in by_id.finditer(text, start))
        if order.sent.name in text:
            by_arguments = _signature(order.sent.name, order.meant.arguments)
            yield from ((index, found.start()) for found in by_arguments.finditer(text, start))


@functools.lru_cache(maxsize=256)
def _signature(name: str, arguments: str) -> re.Pattern[str]:
    """A tool's name, with its arguments close behind it, however they are quoted."""
    tool, values = re.escape(name), parsed(arguments)
    start = rf"(?<![A-Za-z0-9]){tool}(?![A-Za-z0-9_])"
    if not arguments or values == {}:
        return re.compile(rf"{start}(?! done)")
    if not isinstance(values, dict):
        fragment = r"\W+".join(re.findall(r"[A-Za-z0-9]+", arguments))
        return re.compile(rf"{start}(?=(?:(?!{tool}).){{0,80}}?{fragment}(?![\w/.-]*\w))", re.DOTALL)
    each = [_value_pattern(value) for value in values.values()]
    keys = "|".join(map(re.escape, values))
    gap = rf"(?:(?!{tool}).)"
    value = f"(?:{'|'.join(each)})"
    positional, named = rf"\W{{1,4}}{value}", rf"{gap}{{0,80}}?(?<![A-Za-z0-9])(?:{keys})\W{{1,8}}{value}"
    opening = f"(?={positional}|{named})"
    reach = 100 + 2 * len(arguments)
    return re.compile(start + opening + "".join(rf"(?={gap}{{0,{reach}}}?{one})" for one in each), re.DOTALL)


def _value_pattern(value: object) -> str:
    """As much of a value's beginning as reads the same in every quoting."""
    plain = re.match(r"[A-Za-z0-9_ ./-]*", str(value)) if type(value) in (str, int, float) else None
    if not plain or not plain[0]:
        return ""
    ending = r"(?![\w./-]*\w| \d)" if plain[0] == str(value) else ""
    return rf"(?<![\w.-]){re.escape(plain[0])}{ending}"


def _results(messages: Sequence[Message], group: Sequence[_Record], end: Place) -> list[str | None]:
    """What the history gives as the result of each call of one reply.

    Where the results are labelled, by a call's id or its arguments, each call has the text after its
    label. Where they are not, they count in the order of the calls, as they would for a live model.
    """
    start = group[0].marks[0]
    texts = {start[0]: messages[start[0]].text}
    for index in range(start[0] + 1, min(end[0] + 1, len(messages))):
        has_mark = any(mark[0] == index for record in group for mark in record.marks)
        has_result = any(one.result and _position(messages[index].text, one.result) >= 0 for one in group)
        if messages[index].role == "assistant" and not has_mark and not has_result:
            break
        texts[index] = messages[index].text if messages[index].role != "tool" else ""
    offsets = dict(
        zip(texts, itertools.accumulate((len(one) + 1 for one in texts.values()), initial=0), strict=False)
    )
    whole = "\n".join(texts.values())[: offsets[end[0]] + end[1] if end[0] in offsets else None]
    labels = sorted(
        (offsets[index] + offset, number)
        for number, record in enumerate(group)
        for index, offset in record.marks
        if index in offsets and ((index, offset) < end or (index, offset) == start)
    )
    # The calls themselves are no result: that begins with the next message, or with a word that announces it.
    begins = labels[0][0]
    if messages[start[0]].role == "assistant":
        found = [_position(whole, record.result, begins) for record in group if record.result]
        announced = _OUTCOME.search(whole, begins + len(group[0].order.written or ""))
        found += [len(texts[start[0]]) + 1, announced.start() if announced else -1]
        begins = min(position for position in found if position >= 0)
    if not whole[begins:].strip():
        return [None] * len(group)
    if (
        len(group) > 1
        and len({number for position, number in labels if position >= begins}) >= len(group) - 1
    ):
        return _by_label(whole, labels, begins, group)
    return _by_order(whole[begins:], group)


def _by_label(
    whole: str, labels: Sequence[tuple[int, int]], begins: int, group: Sequence[_Record]
) -> list[str | None]:
    """A label claims its line, since it may also follow the result, and the lines up to the next label's."""
    starts = [position for position, _ in labels]
    for index, position in enumerate(starts):
        line = whole.rfind("\n", 0, position) + 1
        starts[index] = line if index == 0 or line > labels[index - 1][0] else position
    found: list[str | None] = [None] * len(group)
    for (_, number), start, stop in zip(labels, starts, [*starts[1:], len(whole)], strict=True):
        if stop > begins:
            found[number] = (found[number] or "") + whole[max(start, begins) : stop]
    unlabelled = _by_order(whole[begins:], group)
    return [
        unlabelled[number] if text is None and group[number].result else text
        for number, text in enumerate(found)
    ]


def _by_order(observation: str, group: Sequence[_Record]) -> list[str | None]:
    """A result of the world's names its tool, so only calls of one tool can be mistaken for each other."""
    shown = {
        one.result: at for one in group if one.result and (at := _position(observation, one.result)) >= 0
    }
    results: list[str | None] = []
    for record in group:
        rivals = [
            one for one in group if one.order.meant.name == record.order.meant.name and one.result in shown
        ]
        in_order = sorted(rivals, key=lambda one: shown[one.result or ""])
        given = in_order[rivals.index(record)].result if record in rivals else None
        text = observation
        for form in (form for other in shown if other != given for form in forms_of(other.strip())):
            text = text.replace(form, "")
        results.append(text)
    return results


def _position(whole: str, text: str, start: int = 0) -> int:
    return min((at for form in forms_of(text.strip()) if (at := whole.find(form, start)) >= 0), default=-1)
