"""What a client of any protocol shows, as the events of a ``Caller``."""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Mapping
from typing import Any

from ..._kernel.text import show
from ..._services.caller import Caller, Ending, tell

OURS = "this is our rule, not the protocol's"
Json = dict[str, Any]


class Screen:
    """A reader changes it without waiting, and ``flush`` then passes the changes on, one point at a time."""

    def __init__(self) -> None:
        self.ending: Ending | None = None
        self.reason = ""
        """Why the turn has no answer."""
        self._text = ""
        self._news: deque[tuple[Any, ...]] = deque()
        self._told = Counter[tuple[Any, ...]]()
        self._known = Counter[tuple[Any, ...]]()

    def show(self, text: str) -> None:
        """All of the turn's text, as it now stands."""
        if not text.startswith(self._text):
            self._text = os.path.commonprefix([text, self._text])  # noqa: RUF071 - they are no paths
            self.retract()
        if added := text[len(self._text) :]:
            self._news.append(("text", added))
        self._text = text

    def go_on_from(self, text: str) -> None:
        """The turn's earlier requests have shown this text already."""
        self._text = self._text or text

    def retract(self) -> None:
        """The calls that have no result are taken back, and the text stays as ``show`` has it."""
        self._news.append(("retract", len(self._text)))

    def call(self, id: str, name: str) -> None:
        self._tell("call", id, name)

    def result(self, id: str) -> None:
        self._tell("result", id)

    def end(self, how: Ending, reason: str = "") -> None:
        self.ending, self.reason = how, reason
        self._tell("end", how)

    def fail_late(self, reason: str) -> None:
        self.ending, self.reason = "failed", reason
        self._tell("late_failure")

    def breach(self, rule: str, source: str, observed: str, *, is_fatal: bool = True) -> None:
        """``is_fatal`` is false for a rule that only some clients depend on."""
        if ("breach", rule) not in self._told:
            self._told["breach", rule] += 1
            self._news.append(("breach", rule, source, observed, is_fatal))

    def rewind(self) -> None:
        """The stream begins again. The calls that it repeats are the same calls."""
        self._known, self.ending = self._told.copy(), None

    def _tell(self, *event: Any) -> None:
        if self._known[event]:
            self._known[event] -= 1
        else:
            self._told[event] += 1
            self._news.append(event)

    async def flush(self, caller: Caller) -> None:
        while self._news:
            await tell(caller, *self._news.popleft())


class Reader(ABC):
    """Reads one response of a protocol that is carried by server-sent events."""

    source: str
    """Who says that an event has to be well formed."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen

    def begin(self, headers: Mapping[str, str]) -> None:  # noqa: B027 - most protocols have no header
        """The response has begun."""

    def read(self, name: str, data: str) -> None:
        """One event. Raises ``ValueError`` for one at which a client gives up."""
        try:
            self.mark_done() if data == "[DONE]" else self.take(name, json.loads(data))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            observed = f"it sent {show(data, 120)}"
            self.screen.breach("each event is JSON with the members of its type", self.source, observed)
            raise ValueError(f"The stream cannot be read: {observed}") from error

    @abstractmethod
    def take(self, name: str, event: Json) -> None: ...

    @abstractmethod
    def mark_done(self) -> None:
        """The line ``[DONE]`` has come."""

    @abstractmethod
    def close(self, *, is_clean: bool) -> None:
        """The body has ended, or else the connection has broken."""

    def pause(self) -> Json:
        """For a turn that has paused: its ``questions``, and what has to be sent back with the answers."""
        return {"questions": []}

    @abstractmethod
    def answer(self) -> Any:
        """What a turn that has completed returns."""


def string(event: Json, member: str) -> str:
    if not isinstance(value := event[member], str):
        raise TypeError(member)
    return value
