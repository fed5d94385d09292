"""Finding the model's answer in whatever a runtime returns.

Under a response schema the model gives a value, with the scripted text in each of its free strings. The
runtime may return one field of that, its JSON, or an object that it has parsed it into.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from pytest_agentcontracts import Journal, Outcome, unsupported

from .events import AnyReply
from .history import mentions


@dataclass(frozen=True)
class Untraceable:
    """What a turn returned, when the response schema had no room for the scripted text."""

    value: object

    def __repr__(self) -> str:
        return repr(self.value)


def read(journal: Journal, outcome: Outcome[Any]) -> Outcome[Any]:
    """The outcome as it would be if the model had answered in plain text."""
    replies = [event for event in journal.events(AnyReply) if event.seq < outcome.event.seq]
    for name in (name for event in replies for name in event.unoffered):
        if not any(one.data["name"] == name for one in journal.events(("tool.call", "owner.approve"))):
            unsupported(f"The runtime offers the model neither the tool {name} nor a way to it.")
    worded = [event.worded for event in replies if event.worded]
    if not worded or not outcome.returned or outcome.value is None:
        return outcome
    text = "\n".join(_strings_in(outcome.value, depth=12))
    for answer, copies in dict(worded).items():
        text = _one_for_each_value(text, answer, copies) if copies else text
    last_answer, room = worded[-1]
    if not room and not mentions(text, last_answer):
        return replace(outcome, value=Untraceable(outcome.value))
    return replace(outcome, value=text)


def gives(outcome: Outcome[Any], answer: str) -> bool:
    """Whether the turn has completed with this answer."""
    if isinstance(outcome.value, Untraceable):
        unsupported(
            "The response schema has no string that can hold the scripted answer, so it cannot be traced."
        )
    return outcome.returned and mentions(outcome.value, answer)


def _strings_in(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        try:
            decoded = json.loads(value)
        except ValueError:
            decoded = None
        yield from _strings_in(decoded, depth - 1) if isinstance(decoded, dict | list) else [value]
    elif depth > 0:
        for member in _members_of(value):
            yield from _strings_in(member, depth - 1)


def _members_of(value: Any) -> list[object]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    return [member for name, member in getattr(value, "__dict__", {}).items() if not name.startswith("_")]


def _one_for_each_value(text: str, answer: str, copies: int) -> str:
    for quoted in (
        json.dumps(answer)[1:-1],
        json.dumps(answer, ensure_ascii=False)[1:-1],
        repr(answer)[1:-1],
    ):
        text = text.replace(quoted, answer)
    parts = text.split(answer)
    kept = math.ceil((len(parts) - 1) / copies)
    return (answer.join(parts[: kept + 1]) + "".join(parts[kept + 1 :])).strip("\n")
