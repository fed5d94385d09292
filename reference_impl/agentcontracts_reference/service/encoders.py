"""A turn's events in three protocols. An encoder is the turn's caller, and `send`s its protocol's events."""

import uuid
from collections.abc import Callable

from ..messages import Json, ToolCall
from ..screen import Ending

Send = Callable[[Json | str], None]
_FAILED = "The turn has failed."


class AgUi:
    """AG-UI has no event that takes text back, so a snapshot restates the messages without it."""

    headers: tuple[tuple[bytes, bytes], ...] = ()

    def __init__(self, asked: Json, send: Send) -> None:
        self.conversation, self.prompt = asked["threadId"], asked["messages"][-1].get("content", "")
        resolved = [one for one in asked.get("resume", ()) if one["status"] == "resolved"]
        self.answers = {one["interruptId"]: one["payload"]["approved"] is True for one in resolved}
        self._send, self._ids = send, {"threadId": asked["threadId"], "runId": asked["runId"]}
        self._messages: list[Json] = list(asked["messages"])
        self._writing: Json | None = None
        send({"type": "RUN_STARTED", **self._ids})

    async def text(self, piece: str) -> None:
        if self._writing is None:
            self._writing = self._add(role="assistant", content="")
            self._send({"type": "TEXT_MESSAGE_START", "messageId": self._writing["id"], "role": "assistant"})
        self._writing["content"] += piece
        self._send({"type": "TEXT_MESSAGE_CONTENT", "messageId": self._writing["id"], "delta": piece})

    async def retract(self) -> None:
        self._messages = [one for one in self._messages if one is not self._writing]
        self._close_text()
        self._send({"type": "MESSAGES_SNAPSHOT", "messages": self._messages})

    async def call(self, id: str, name: str) -> None:
        self._close_text()
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": ""}}
        parent = self._add(role="assistant", toolCalls=[call])["id"]
        self._send(
            {"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name, "parentMessageId": parent}
        )
        self._send({"type": "TOOL_CALL_END", "toolCallId": id})

    async def result(self, id: str) -> None:
        message = self._add(role="tool", toolCallId=id, content="")["id"]
        self._send({"type": "TOOL_CALL_RESULT", "messageId": message, "toolCallId": id, "content": ""})

    async def end(self, how: Ending) -> None:
        self._close_text()
        if how == "paused":  # the last event has to list the questions, so `ask` sends it
            return
        if how == "failed":
            self._send({"type": "RUN_ERROR", "message": _FAILED})
            return
        outcome = {"type": "success" if how == "completed" else "cancelled"}
        self._send({"type": "RUN_FINISHED", **self._ids, "outcome": outcome})

    def ask(self, questions: dict[str, ToolCall]) -> None:
        """The owner has to see the arguments, so a snapshot restates the calls with them."""
        waiting = {call.id: call for call in questions.values()}
        for shown in (call for message in self._messages for call in message.get("toolCalls", ())):
            if shown["id"] in waiting:
                shown["function"]["arguments"] = waiting[shown["id"]].arguments
        self._send({"type": "MESSAGES_SNAPSHOT", "messages": self._messages})
        interrupts = [
            {"id": id, "reason": "tool_call", "toolCallId": call.id} for id, call in questions.items()
        ]
        self._send(
            {"type": "RUN_FINISHED", **self._ids, "outcome": {"type": "interrupt", "interrupts": interrupts}}
        )

    def _add(self, **members: object) -> Json:
        self._messages.append({"id": uuid.uuid4().hex, **members})
        return self._messages[-1]

    def _close_text(self) -> None:
        if self._writing is not None:
            self._send({"type": "TEXT_MESSAGE_END", "messageId": self._writing["id"]})
        self._writing = None


class VercelUi:
    """Each reply is a step, which `reset-step` takes back. Clients know that part since version 7 of `ai`."""

    headers = ((b"x-vercel-ai-ui-message-stream", b"v1"),)

    def __init__(self, asked: Json, send: Send) -> None:
        parts = asked["messages"][-1]["parts"]
        self.conversation, self.prompt = asked["id"], "".join(part.get("text", "") for part in parts)
        approvals = [part["approval"] for part in parts if part.get("state") == "approval-responded"]
        self.answers = {one["id"]: one["approved"] is True for one in approvals}
        self._send, self._is_writing, self._has_calls = send, False, False
        send({"type": "start", "messageId": asked["messages"][-1]["id"] if approvals else uuid.uuid4().hex})
        send({"type": "start-step"})

    async def text(self, piece: str) -> None:
        if self._has_calls:
            self._has_calls = False
            self._send({"type": "finish-step"})
            self._send({"type": "start-step"})
        if not self._is_writing:
            self._is_writing = True
            self._send({"type": "text-start", "id": "text"})
        self._send({"type": "text-delta", "id": "text", "delta": piece})

    async def retract(self) -> None:
        self._is_writing = False
        self._send({"type": "reset-step"})

    async def call(self, id: str, name: str) -> None:
        self._end_text()
        self._has_calls = True
        self._send({"type": "tool-input-available", "toolCallId": id, "toolName": name, "input": {}})

    async def result(self, id: str) -> None:
        self._send({"type": "tool-output-available", "toolCallId": id, "output": ""})

    async def end(self, how: Ending) -> None:
        self._end_text()
        if how == "paused":
            return
        self._send({"type": "finish-step"})
        if how == "completed":
            self._send({"type": "finish", "finishReason": "stop"})
        else:
            self._send({"type": "error", "errorText": _FAILED} if how == "failed" else {"type": "abort"})
        self._send("[DONE]")

    def ask(self, questions: dict[str, ToolCall]) -> None:
        for id, call in questions.items():
            of_the_call = {"toolCallId": call.id}
            self._send(
                {"type": "tool-input-available", **of_the_call, "toolName": call.name, "input": call.parse()}
            )
            self._send({"type": "tool-approval-request", **of_the_call, "approvalId": id})
        self._send({"type": "finish-step"})
        self._send({"type": "finish", "finishReason": "tool-calls"})
        self._send("[DONE]")

    def _end_text(self) -> None:
        if self._is_writing:
            self._send({"type": "text-end", "id": "text"})
        self._is_writing = False


class Chat:
    """Chat Completions can neither take text back nor show a tool, so only the answer is sent, once whole."""

    headers: tuple[tuple[bytes, bytes], ...] = ()

    def __init__(self, asked: Json, send: Send) -> None:
        self.conversation, self.prompt = asked["user"], asked["messages"][-1]["content"]
        self._send, self._text, self.answers = send, "", dict[str, bool]()
        self._head = {"id": uuid.uuid4().hex, "object": "chat.completion.chunk", "model": asked["model"]}
        self._chunk({"role": "assistant"})

    async def text(self, piece: str) -> None:
        self._text += piece

    async def retract(self) -> None:
        self._text = ""

    async def call(self, id: str, name: str) -> None:
        self._text = ""

    async def result(self, id: str) -> None: ...

    async def end(self, how: Ending) -> None:
        if how != "completed":
            self._send({"error": {"message": _FAILED, "type": "server_error"}})
            return
        self._chunk({"content": self._text})
        self._chunk({}, "stop")
        self._send("[DONE]")

    def ask(self, questions: dict[str, ToolCall]) -> None:
        """The protocol has no questions, so `end` has reported a failure."""

    def _chunk(self, delta: Json, reason: str | None = None) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        self._send({**self._head, "created": 0, "choices": [choice]})
