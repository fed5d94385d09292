"""Answers ``session/request_permission``, as the owner's screen would.

The request does not name its tool, and its id may be the model's, a prefixed one, or a random one. So it is
matched with the calls that the model has just ordered.
"""

from __future__ import annotations

import json
import re
from typing import Any

from ..._kernel.core import Life
from ..._kernel.fake import Fake, operate
from ..._services.provider.wording import parsed
from ..._services.tools import Tools
from ..._wires.neutral import ToolCall
from ..agents.turn import Turn

CANCELLED = {"outcome": {"outcome": "cancelled"}}


class Permissions:
    def __init__(self, caller: Life, tools: Tools, owner: Fake) -> None:
        self._caller, self._tools, self._owner = caller, tools, owner
        self._announced: dict[str, dict[str, Any]] = {}
        self._asked: list[ToolCall] = []

    def hear(self, update: dict[str, Any]) -> None:
        """A request may give only the id of a call that the agent has described before."""
        if "toolCallId" in update:
            given = {key: value for key, value in update.items() if value}
            self._announced.setdefault(str(update["toolCallId"]), {}).update(given)

    async def answer(self, turn: Turn, request: dict[str, Any]) -> dict[str, Any]:
        """Never "always": that would be the user's own choice to be asked no more."""
        self.hear(request["toolCall"])
        kind = (
            "allow_once"
            if await self._allows(turn, str(request["toolCall"]["toolCallId"]))
            else "reject_once"
        )
        options = [one["optionId"] for one in request["options"] if one.get("kind") == kind]
        return {"outcome": {"outcome": "selected", "optionId": options[0]}} if options else CANCELLED

    async def _allows(self, turn: Turn, call_id: str) -> bool:
        shown = self._announced[call_id]
        if (
            call := self._match(turn, shown)
        ) is None:  # the model's search for a tool, or the agent's own idea
            return bool(turn.events("provider.detour_reply"))
        self._asked.append(call)
        if not self._tools[call.name].needs_approval:
            return True
        arguments = _arguments_in(shown, call) or parsed(call.arguments)
        return bool(await operate(self._caller, self._owner, "approve", call.name, arguments))

    def _match(self, turn: Turn, shown: dict[str, Any]) -> ToolCall | None:
        replies = [event.data["reply"] for event in turn.events("provider.reply")]
        ordered: list[ToolCall] = [call for reply in replies[-1:] if reply for call in reply.calls]
        text = json.dumps(shown)

        def likeness(call: ToolCall) -> tuple[bool, ...]:
            has_its_id = bool(call.id) and str(shown["toolCallId"]).endswith(call.id)
            is_named = bool(re.search(call.name.replace("_", "[_ ]"), text, re.IGNORECASE))
            has_its_arguments = _arguments_in(shown, call) == parsed(call.arguments)
            is_guarded = self._tools[call.name].needs_approval
            return has_its_id, is_named, has_its_arguments, call not in self._asked, is_guarded

        return max((call for call in ordered if call.name in self._tools.names), key=likeness, default=None)


def _arguments_in(shown: dict[str, Any], call: ToolCall) -> dict[str, Any] | None:
    """The arguments that the owner is shown, if any. Some agents wrap them, with the server's name."""
    given, meant = shown.get("rawInput"), parsed(call.arguments)
    if not isinstance(given, dict) or not isinstance(meant, dict):
        return None
    return next(
        (one for one in (given, *given.values()) if isinstance(one, dict) and one.keys() == meant.keys()),
        None,
    )
