"""ACP's `session/update`. The rules are those of its pages "Prompt Turn" and "Tool Calls"."""

from __future__ import annotations

from ..._services.caller import Ending
from .screen import OURS, Json, Screen

_SPECIFIED = "ACP's page on the prompt turn says so"
_STOP_REASONS = ("end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled")
_SHOWN = ("agent_message_chunk", "tool_call", "tool_call_update")
_NEW_PARAGRAPH = "\u2029"
"""An editor sets off a message that has a new id, or that follows a thought."""


class AcpReader:
    """An update may be the first that is heard of a call, since a request for permission announces it."""

    def __init__(self, screen: Screen) -> None:
        self._screen, self._text = screen, ""
        self._calls: dict[str, bool] = {}
        """Whether each is over."""
        self._message: object = None

    def take(self, update: Json) -> None:
        if (kind := update.get("sessionUpdate")) == "agent_thought_chunk":
            self._message = kind
        if kind not in _SHOWN:
            return
        if self._screen.ending == "cancelled":
            self._screen.breach(
                "each update precedes the reply `cancelled`", _SPECIFIED, f"{kind} followed it"
            )
        elif self._screen.ending:
            rule = "no message or call follows the reply to session/prompt"
            self._screen.breach(rule, OURS, f"{kind} did", is_fatal=False)
        elif kind == "agent_message_chunk":
            is_new = self._text and update.get("messageId") != self._message
            self._text += (_NEW_PARAGRAPH if is_new else "") + text_of(update)
            self._message = update.get("messageId")
            self._screen.show(self._text)
        else:
            self._call(str(update.get("toolCallId")), update, is_new=kind == "tool_call")

    def _call(self, id: str, update: Json, *, is_new: bool) -> None:
        is_over = update.get("status") in ("completed", "failed")
        if id not in self._calls or (self._calls[id] and is_new and not is_over):
            self._calls[id] = False
            self._screen.call(id, str(update.get("title") or ""))
        if is_over and not self._calls[id]:
            self._calls[id] = True
            self._screen.result(id)

    def end(self, how: Ending, stop_reason: object = "end_turn") -> None:
        if stop_reason not in _STOP_REASONS:
            rule = f"a turn's stop reason is one of {', '.join(_STOP_REASONS)}"
            self._screen.breach(rule, _SPECIFIED, f"it is {stop_reason!r}")
        self._screen.end(how)


def text_of(update: Json) -> str:
    content = update.get("content")
    return str(content.get("text") or "") if isinstance(content, dict) else ""
