"""Chat Completions, as a service speaks it to its clients. OpenAI's own clients are the measure.

It has no event for a tool that the service runs: a call in it is one that the client is to run.
"""

from __future__ import annotations

from ..._services.caller import Ending
from .screen import OURS, Json, Reader, Screen

_HELPER = "the stream helper of OpenAI's client for Node throws otherwise"


class ChatReader(Reader):
    """A service may pass on each round's ``finish_reason``, so the ending is the last one."""

    source = "OpenAI's clients throw otherwise"

    def __init__(self, screen: Screen) -> None:
        super().__init__(screen)
        self._text = ""
        self._reason: str | None = None
        self._has_role = False

    def take(self, name: str, event: Json) -> None:
        if self.screen.ending:  # a client reads nothing after an error or [DONE]
            return
        if name == "error" or event.get("error"):
            self.screen.end("failed", str(event.get("error") or event))
            return
        for choice in (event.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            self._has_role |= bool(delta.get("role"))
            self._text += delta.get("content") or delta.get("refusal") or ""
            self._reason = choice.get("finish_reason") or self._reason
            self.screen.show(self._text)

    def take_whole(self, body: Json) -> None:
        """A reply that is not streamed."""
        choices = [
            {"delta": {"role": "assistant", **one["message"]}, "finish_reason": one.get("finish_reason")}
            for one in body.get("choices") or ()
        ]
        self._reason = "stop" if choices else None
        self.take("", {**body, "choices": choices})
        self._conclude()

    def mark_done(self) -> None:
        if self._reason is None and not self.screen.ending:
            self._reason = "stop"
            self.screen.breach("a choice gets a finish_reason", _HELPER, "it got none", is_fatal=False)
        self._conclude()

    def _conclude(self) -> None:
        if self.screen.ending or self._reason is None:
            return
        if self._reason != "stop":
            how: Ending = "paused" if self._reason == "tool_calls" else "failed"
            self.screen.end(how, f"The answer ended with {self._reason}.")
            return
        if not self._has_role:
            self.screen.breach("a choice gets a role", _HELPER, "it got none", is_fatal=False)
        self.screen.end("completed")

    def close(self, *, is_clean: bool) -> None:
        if is_clean:  # a broken connection makes a client raise
            self._conclude()
            if self.screen.ending is None:
                observed = "it merely stopped, so a loop over its chunks ends as after a whole answer"
                self.screen.breach("the stream ends with a finish_reason or an error", OURS, observed)

    def answer(self) -> str:
        return self._text
