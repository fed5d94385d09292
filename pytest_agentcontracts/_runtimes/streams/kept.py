"""The messages that a client keeps of a turn, and sends back with the answers to its questions."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any

from ..._services.questions import Question
from .screen import Json


class Kept(ABC):
    """``messages`` is plain data, so that it can outlive the service."""

    def __init__(self, messages: list[Json]) -> None:
        self.messages = deepcopy(messages)

    @abstractmethod
    def take(self, kind: str, event: Json) -> None:
        """One event of the stream, whose form the reader has checked."""


class AgUiMessages(Kept):
    def take(self, kind: str, event: Json) -> None:
        if event.get("subagentRunId"):
            return
        if kind in ("TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK") and event.get("delta"):
            message = self._of_the_agent(event.get("messageId") or self.messages[-1]["id"])
            message["content"] = (message.get("content") or "") + event["delta"]
        elif kind in ("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_CHUNK"):
            self._call(event)["function"]["arguments"] += event.get("delta") or ""
        elif kind == "TOOL_CALL_RESULT":
            result = {name: event.get(name, "") for name in ("toolCallId", "content")}
            self.messages.append({"id": event.get("messageId"), "role": "tool", **result})

    def _of_the_agent(self, id: str) -> Json:
        if (found := next((one for one in self.messages if one["id"] == id), None)) is None:
            self.messages.append(found := {"id": id, "role": "assistant"})
        return found

    def _call(self, event: Json) -> Json:
        """A chunk with no id continues the last call."""
        calls, id = self.calls(), event.get("toolCallId")
        if found := [one for one in calls if id in (None, one["id"])]:
            return found[-1]
        function = {"name": event.get("toolCallName", ""), "arguments": ""}
        call = {"id": id, "type": "function", "function": function}
        self._of_the_agent(event.get("parentMessageId") or f"of-{id}").setdefault("toolCalls", []).append(
            call
        )
        return call

    def calls(self) -> list[Json]:
        return [call for one in self.messages for call in one.get("toolCalls") or ()]

    def has_a_result(self, call: Json) -> bool:
        return any(one.get("toolCallId") == call["id"] for one in self.messages)

    def questions(self, interrupts: list[Json]) -> list[Question]:
        """An interrupt that names no call is about the only one that is open. Otherwise it gets no name."""
        waiting = [one for one in self.calls() if not self.has_a_result(one)]
        found = []
        for interrupt in interrupts:
            meant = [one["function"] for one in waiting if interrupt.get("toolCallId") in (None, one["id"])]
            function = meant[0] if len(meant) == 1 else {}
            found.append(
                Question(interrupt["id"], function.get("name", ""), _object(function.get("arguments")))
            )
        return found


class UiMessages(Kept):
    """The prompt and the assistant's message, whose parts are as the AI SDK's client builds them."""

    def __init__(self, messages: list[Json]) -> None:
        super().__init__(messages)
        if len(self.messages) == 1:
            self.messages.append({"id": f"to-{messages[0]['id']}", "role": "assistant", "parts": []})
        self.parts: list[Json] = self.messages[-1]["parts"]
        self._writing: dict[tuple[str, object], Json] = {}

    def take(self, kind: str, event: Json) -> None:
        match kind.split("-"):
            case ["start"] if event.get("messageId"):
                self.messages[-1]["id"] = event["messageId"]
            case ["start", "step"]:
                self.parts.append({"type": "step-start"})
            case ["reset", "step"]:
                while self.parts and self.parts[-1]["type"] != "step-start":
                    self.parts.pop()
            case ["text" | "reasoning" as what, act]:
                if act == "start" or (what, event["id"]) not in self._writing:
                    self._writing[what, event["id"]] = {"type": what, "text": "", "state": "done"}
                    self.parts.append(self._writing[what, event["id"]])
                self._writing[what, event["id"]] |= _present(event, "providerMetadata")
                self._writing[what, event["id"]]["text"] += event.get("delta", "")
            case ["tool", "input", "available" | "error"] | ["tool", "output", _]:
                state = "output-error" if kind == "tool-input-error" else kind.removeprefix("tool-")
                part = self._tool(event)
                part |= {
                    "state": state,
                    **_present(event, "input", "output", "errorText", "providerExecuted"),
                }
                if state == "input-available" and "providerMetadata" in event:
                    part["callProviderMetadata"] = event["providerMetadata"]
            case ["tool", "approval", "request"]:
                approval = {"id": event["approvalId"], **_present(event, "signature")}
                self._tool(event).update(state="approval-requested", approval=approval)

    def _tool(self, event: Json) -> Json:
        id, name = event["toolCallId"], event.get("toolName", "")
        if (part := next((one for one in self.parts if one.get("toolCallId") == id), None)) is None:
            kind = (
                {"type": "dynamic-tool", "toolName": name}
                if event.get("dynamic")
                else {"type": f"tool-{name}"}
            )
            self.parts.append(part := {**kind, "toolCallId": id})
        return part

    def _asking(self) -> list[Json]:
        return [one for one in self.parts if one.get("state") == "approval-requested"]

    def questions(self) -> list[Question]:
        return [
            Question(one["approval"]["id"], tool_of(one), _object(one.get("input"))) for one in self._asking()
        ]

    def respond(self, answers: dict[str, bool]) -> None:
        for part in self._asking():
            part["state"], part["approval"]["approved"] = (
                "approval-responded",
                answers[part["approval"]["id"]],
            )


def tool_of(part: Json) -> str:
    return str(part.get("toolName") or part["type"].removeprefix("tool-"))


def _present(event: Json, *names: str) -> Json:
    return {name: event[name] for name in names if name in event}


def _object(arguments: Any) -> Json:
    """A stream need not show a call's arguments."""
    try:
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
