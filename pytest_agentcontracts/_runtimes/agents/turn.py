"""One prompt: what the agent says during it, and how it has ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from ..._kernel.core import Core
from ..._kernel.event import Event
from ..._kernel.text import show
from ..._wires.neutral import Reply, Request
from ..calls import Outcome

Disguise = Literal["words", "silence"]
"""How an agent that ends a failed turn as a success shows the failure: in its own words, or not."""


class AgentError(Exception):
    """The agent has ended a turn without an answer."""


@dataclass(frozen=True)
class _Chunk:
    text: str
    message: str | None
    requests: int
    """The number of the model request after which it came."""


class Turn:
    def __init__(self, core: Core) -> None:
        self._core, self._start = core, core.journal.last
        self._chunks: list[_Chunk] = []
        self.is_cancelled = False

    def events(self, *points: str) -> list[Event]:
        return self._core.journal.events(points, after=self._start)

    def _requests(self) -> list[Event]:
        return self.events("provider.request", "provider.detour")

    def hear(self, text: str, message: object = None) -> None:
        """A piece of the agent's text. Those with one ``message`` id belong together."""
        self._chunks.append(_Chunk(text, str(message) if message else None, self._speaking()))

    @property
    def has_asked(self) -> bool:
        return bool(self._requests())

    @property
    def has_its_answer(self) -> bool:
        """Whether the model's last reply has arrived whole, and orders nothing more."""
        last = self._requests()[-1:]
        return any(self._is_answered(one) and not self._replies_to(one)[-1]["sent"].calls for one in last)

    def _speaking(self) -> int:
        """The number of the request that text belongs to now. A retry can overtake the text before it."""
        requests = self._requests()
        is_waiting = requests and requests[-1].ended is None and not self._replies_to(requests[-1])
        return len(requests) - bool(is_waiting)

    def _replies_to(self, request: Event) -> list[dict[str, Any]]:
        return [one.data for one in self.events("provider.reply") if one.data["request"] is request]

    def _is_answered(self, request: Event) -> bool:
        return any(one["sent"] for one in self._replies_to(request)) and request.data["connection"].complete

    def answer(self) -> str:
        """The messages that the agent was writing after its last request to the model.

        An agent cannot take back what a failed attempt has streamed. So earlier text counts only if the agent
        itself has made it a part of the same message, or has asked the model to go on from it.
        """
        last, first = len(self._requests()), self._first_continued()
        current = {chunk.message for chunk in self._chunks if chunk.requests == last} - {None}
        return "".join(one.text for one in self._chunks if one.requests >= first or one.message in current)

    def _first_continued(self) -> int:
        """The number of the request whose reply the last one goes on from, or else that of the last."""
        histories: list[Request] = [event.data["request"] for event in self._requests()]
        said = [[one for one in history.messages if one.role == "assistant"] for history in histories]
        if not said:
            return 0
        first = len(said)
        for message in reversed(said[-1][len(said[0]) :]):
            if message.calls or not message.text:
                break
            for start in range(first - 1, 0, -1):
                shown = "".join(one.text for one in self._chunks if start <= one.requests < first)
                if shown.strip() == message.text.strip():
                    first = start
                    break
        return first

    def completed(self, how: str, answer: str, disguise: Disguise | None) -> Outcome[str]:
        """The outcome of a turn that the agent has reported as a success, in the way that ``how`` names."""
        if not self.is_cancelled and self._has_failed(answer.strip(), disguise):
            words = f"{how}, with {show(answer)} (inferred to be a failure)"
            self._core.note("runtime.disguised_failure", words, text=answer)
            return Outcome(error=AgentError(answer or "it ended the turn without a word"))
        return Outcome(returned=True, value=answer)

    def _has_failed(self, answer: str, disguise: Disguise | None) -> bool:
        """Whether a success is this agent's way to report a failure.

        One contract holds that way against it. The others judge what it has done, so they are told that the
        turn failed. That goes for any request that got no whole reply. Only an agent that takes the first
        broken reply's text for the answer, and never asks again, has not failed in this sense.
        """
        requests = self._requests()
        if not requests:
            return False
        replies = self._replies_to(requests[-1])
        if not replies or replies[-1]["status"] >= 400:  # the model has said nothing
            return True
        sent: Reply = replies[-1]["sent"] or Reply()
        said = sent.text.strip()
        if disguise is not None and not self._is_answered(requests[-1]):
            has_retried = len(requests) > 1 and not self._is_answered(requests[-2])
            return has_retried or not answer or not said.startswith(answer)
        if disguise is None or (said and said in answer and not sent.calls):
            return False
        return not answer if disguise == "silence" else not said.startswith(answer)
