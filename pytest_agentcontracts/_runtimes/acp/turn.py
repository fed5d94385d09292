"""One ``session/prompt``: what the agent says during it, and how it has ended."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from ..._kernel.core import Core
from ..._kernel.event import Event
from ..._kernel.text import show
from ..._wires.neutral import Reply
from ..calls import Outcome

Disguise = Literal["words", "silence"]
"""How an agent that ends a failed turn with ``end_turn`` shows the failure: in its own words, or not."""


class AgentError(Exception):
    """The agent has ended a turn without an answer."""


@dataclass(frozen=True)
class _Chunk:
    text: str
    message: str | None
    requests: int
    """How many model requests had been made by then."""


class Turn:
    def __init__(self, core: Core) -> None:
        self._core, self._start = core, core.journal.last
        self._chunks: list[_Chunk] = []
        self.is_cancelled = False

    def events(self, *points: str) -> list[Event]:
        return self._core.journal.events(points, after=self._start)

    def _requests(self) -> list[Event]:
        return self.events("provider.request", "provider.detour")

    def hear(self, update: dict[str, Any]) -> None:
        content = update.get("content")
        if update.get("sessionUpdate") == "agent_message_chunk" and isinstance(content, dict):
            text, message = str(content.get("text") or ""), update.get("messageId")
            self._chunks.append(_Chunk(text, message and str(message), len(self._requests())))

    def answer(self) -> str:
        """The messages that the agent was writing after its last request to the model.

        ACP cannot take back what a failed attempt has streamed. So earlier text counts only if the agent
        itself has made it a part of the same message.
        """
        last = len(self._requests())
        current = {chunk.message for chunk in self._chunks if chunk.requests == last} - {None}
        return "".join(one.text for one in self._chunks if one.requests == last or one.message in current)

    def outcome(self, stop_reason: object, disguise: Disguise | None) -> Outcome[str]:
        answer = self.answer()
        if stop_reason == "cancelled":
            return Outcome(cancelled=True)
        if stop_reason != "end_turn":
            return Outcome(error=AgentError(f"it stopped for {stop_reason}: {answer}".removesuffix(": ")))
        if not self.is_cancelled and self._has_failed(answer.strip(), disguise):
            self._core.note("runtime.disguised_failure", f"end_turn, with {show(answer)}", text=answer)
            return Outcome(error=AgentError(answer or "it ended the turn without a word"))
        return Outcome(returned=True, value=answer)

    def _has_failed(self, answer: str, disguise: Disguise | None) -> bool:
        """Whether an ``end_turn`` is this agent's way to report a failure.

        One contract holds that way against it. The others judge what it has done, so they are told that the
        turn failed. A turn that passes off a broken reply as the answer has not failed in this sense.
        """
        requests = self._requests()
        if not requests:
            return False
        replies = [one.data for one in self.events("provider.reply") if one.data["request"] is requests[-1]]
        if not replies or replies[-1]["status"] >= 400:  # the model has said nothing
            return True
        sent: Reply = replies[-1]["sent"] or Reply()
        said = sent.text.strip()
        if disguise is None or (said and said in answer and not sent.calls):
            return False
        return not answer if disguise == "silence" else not said.startswith(answer)
