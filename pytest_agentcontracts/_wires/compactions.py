"""Compaction by the service: an opaque item stands for the history before it.

The fake's summaries lose nothing. So whatever is missing from a later request, the runtime has lost.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from .neutral import Message


@dataclass(frozen=True)
class Compacted(Message):
    """Such an item among a request's messages, until ``expanded`` has put the history in its place."""

    history: tuple[Message, ...] = ()


def expanded(messages: Iterable[Message]) -> list[Message]:
    """The service ignores all that comes before such an item, except for the instructions."""
    seen: list[Message] = []
    for message in messages:
        if isinstance(message, Compacted):
            seen = [*(one for one in seen if one.role == "system"), *message.history]
        else:
            seen.append(message)
    return seen


class Compactions:
    def __init__(self) -> None:
        self._items: dict[str, Compacted] = {}

    def record(self, content: str, history: Iterable[Message]) -> None:
        kept = tuple(replace(one, compacted=True) for one in history if one.role != "system")
        self._items[content] = Compacted("assistant", history=kept)

    def read(self, content: str) -> Message | None:
        """``None`` if the item was not issued here."""
        return self._items.get(content)
