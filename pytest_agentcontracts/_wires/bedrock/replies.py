"""Writing a Converse response, whole or as events."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .. import writing
from ..arguments import completed_members
from ..issued import Thought
from ..neutral import FrameKind, Reply, Request, Response, ToolCall
from ..writing import Json
from . import eventstream

_Event = tuple[FrameKind, str, Json]

_STOP_REASONS = {
    "end": "end_turn",
    "calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "content_filtered",
    "context_window": "model_context_window_exceeded",
    "malformed_call": "malformed_tool_use",
    "guardrail": "guardrail_intervened",
}

_OPENING: _Event = ("open", "messageStart", {"role": "assistant"})


@dataclass(frozen=True)
class Output:
    reply: Reply
    request: Request
    thought: Thought | None

    def response(self) -> Response:
        if self.request.stream:
            return self._streamed(self._events())
        message = {"role": "assistant", "content": list(self._content())}
        return writing.whole({"output": {"message": message}, **self._stop(), **self._metadata()})

    def hollow(self) -> Response:
        if self.request.stream:
            return self._streamed([_OPENING, *self._closing()])
        return writing.whole({**self._stop(), **self._metadata()})

    def _content(self) -> Iterator[Json]:
        if self.thought and self.reply.shape == "redacted_reasoning":
            yield {"reasoningContent": _redacted(self.thought)}
        elif self.thought:
            signed = {"text": self.thought.shown, "signature": self.thought.signature}
            yield {"reasoningContent": {"reasoningText": signed}}
        for text in writing.text_blocks(self.reply, self.request):
            yield {"text": text}
        for call in self.reply.calls:
            arguments = completed_members(call.arguments)
            yield {"toolUse": {"toolUseId": call.id, "name": call.name, "input": arguments}}

    def _streamed(self, events: Iterable[_Event]) -> Response:
        # The service pads each event with a member "p", which is in no definition of the API.
        extra: Json = {"p": "abcdefgh"}
        if self.reply.dialect == "unknown_field":
            extra["x_gateway"] = {"region": "eu"}
        return eventstream.streamed(
            eventstream.event(kind, name, {**body, **extra}) for kind, name, body in events
        )

    def _events(self) -> Iterator[_Event]:
        yield _OPENING
        if self.reply.dialect == "unknown_event":
            yield "bookkeeping", "messageProgress", {"elapsedMs": 12}
        for index, block in enumerate(self._blocks()):
            for kind, name, body in block:
                yield kind, name, {"contentBlockIndex": index, **body}
        yield from self._closing()

    def _blocks(self) -> Iterator[Iterator[_Event]]:
        if self.thought:
            yield _reasoning_events(self.thought, redacted=self.reply.shape == "redacted_reasoning")
        for text in writing.text_blocks(self.reply, self.request):
            yield _text_events(text, self.reply.pieces)
        yield from (_call_events(call, self.reply.pieces) for call in self.reply.calls)

    def _closing(self) -> Iterator[_Event]:
        yield "stop", "messageStop", self._stop()
        yield "stop", "metadata", self._metadata()

    def _stop(self) -> Json:
        return {"stopReason": _STOP_REASONS[self.reply.stop]}

    def _metadata(self) -> Json:
        read, written = writing.input_tokens(self.request.messages), writing.output_tokens(self.reply)
        usage = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}
        return {"usage": usage, "metrics": {"latencyMs": 50}}


def _redacted(thought: Thought) -> Json:
    """The blob's bytes are the base64 text that Anthropic gives, and clients rely on their being text."""
    return {"redactedContent": base64.b64encode(thought.signature.encode()).decode()}


def _delta(kind: FrameKind, delta: Json) -> _Event:
    return kind, "contentBlockDelta", {"delta": delta}


def _reasoning_events(thought: Thought, *, redacted: bool) -> Iterator[_Event]:
    for piece in writing.fragments(thought.shown):
        yield _delta("reasoning", {"reasoningContent": {"text": piece}})
    yield _delta(
        "reasoning",
        {"reasoningContent": _redacted(thought) if redacted else {"signature": thought.signature}},
    )
    yield "reasoning", "contentBlockStop", {}


def _text_events(text: str, pieces: int) -> Iterator[_Event]:
    """Only a call's block has a start event."""
    for piece in writing.fragments(text, pieces) or [""]:
        yield _delta("text", {"text": piece})
    yield "bookkeeping", "contentBlockStop", {}


def _call_events(call: ToolCall, pieces: int) -> Iterator[_Event]:
    yield "call", "contentBlockStart", {"start": {"toolUse": {"toolUseId": call.id, "name": call.name}}}
    for piece in writing.fragments(call.arguments, pieces) or [""]:
        yield _delta("arguments", {"toolUse": {"input": piece}})
    yield "call_end", "contentBlockStop", {}
