"""Writing a chat completion, whole or in chunks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from .. import sse, writing
from ..neutral import Frame, Reply, Request, Response, ToolCall
from ..openai_service import CREATED
from ..writing import Event, Json

_FINISH_REASONS = {
    "end": "stop",
    "calls": "tool_calls",
    "length": "length",
    "content_filter": "content_filter",
}

_DONE = Frame("stop", b"data: [DONE]\n\n")


@dataclass(frozen=True)
class Completion:
    serial: int
    reply: Reply
    request: Request

    def response(self) -> Response:
        if self.request.stream:
            return sse.streamed(self._frames())
        choice = self._choice("message", self._message(), _FINISH_REASONS[self.reply.stop])
        usage = {} if self.reply.shape == "no_usage" else {"usage": self._usage()}
        return writing.whole({**self._head(), "choices": [choice], **usage})

    def hollow(self) -> Response:
        body = {**self._head(), "usage": self._usage(answered=False)}
        if self.request.stream:
            return sse.streamed([sse.data_event("open", body), _DONE])
        return writing.whole(body)

    def empty_chunks(self) -> tuple[Frame, ...]:
        chunks = {**self._head(), "choices": []}, self._chunk({"role": "assistant", "content": ""})
        return tuple(sse.data_event("bookkeeping", chunk) for chunk in chunks)

    def _head(self) -> Json:
        return {
            "id": f"chatcmpl-{self.serial:08d}",
            "object": "chat.completion.chunk" if self.request.stream else "chat.completion",
            "created": CREATED,
            "model": self.request.model,
            "service_tier": "default",
            "system_fingerprint": None,
        }

    def _choice(self, member: str, content: Json, finish_reason: str | None) -> Json:
        return {"index": 0, member: content, "logprobs": None, "finish_reason": finish_reason}

    def _message(self) -> Json:
        message = {**self._opening(self.reply.text), "annotations": []}
        if self.reply.calls:
            message["tool_calls"] = [_call(call, call.arguments) for call in self.reply.calls]
        return message

    def _opening(self, text: str) -> Json:
        if self.reply.shape == "refusal":
            return {"role": "assistant", "content": None, "refusal": text}
        only_calls = self.reply.calls and not self.reply.text
        return {"role": "assistant", "content": None if only_calls else text, "refusal": None}

    def _usage(self, *, answered: bool = True) -> Json:
        read = writing.input_tokens(self.request.messages)
        written = writing.output_tokens(self.reply) if answered else 0
        return {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
        }

    def _frames(self) -> list[Frame]:
        events = list(self._events())
        if self.reply.dialect == "unknown_field":
            events = writing.with_unknown_field(events)
        # OpenAI opens with the call itself if that is all there is, and with the role alone otherwise.
        opens_with_call = len(self.reply.calls) == 1 and not self.reply.text
        if self.reply.dialect == "no_opening" or opens_with_call:
            position = [kind for kind, _ in events].index("open")
            opening = events.pop(position)[1]["choices"][0]["delta"]
            first = events[position][1]["choices"][0]
            first["delta"] = {**opening, **first["delta"]}
        frames = [*(sse.data_event(*event) for event in events), _DONE]
        return writing.with_pings(frames, sse.COMMENT) if self.reply.dialect == "pings" else frames

    def _events(self) -> Iterator[Event]:
        dialect = self.reply.dialect
        if dialect == "usage_first":
            yield "bookkeeping", {**self._head(), "choices": [], "usage": self._usage(answered=False)}
        yield "open", self._chunk(self._opening(""))
        for piece in writing.fragments(self.reply.text, self.reply.pieces):
            yield "text", self._chunk({"refusal" if self.reply.shape == "refusal" else "content": piece})
        calls = [list(self._call_events(index, call)) for index, call in enumerate(self.reply.calls)]
        yield from writing.alternate(calls) if dialect == "interleaved" else chain(*calls)
        yield (
            "stop",
            self._chunk({}, None if dialect == "no_finish_reason" else _FINISH_REASONS[self.reply.stop]),
        )
        if dialect == "usage_last" or self._wants_usage():
            yield "stop", {**self._head(), "choices": [], "usage": self._usage()}

    def _call_events(self, index: int, call: ToolCall) -> Iterator[Event]:
        dialect = self.reply.dialect
        index += dialect == "index_from_one"
        position = {} if dialect == "no_index" else {"index": 0 if dialect == "index_zero" else index}
        yield "call", self._chunk({"tool_calls": [{**position, **_call(call, "")}]})
        for piece in writing.fragments(call.arguments, self.reply.pieces):
            delta = _call(call, piece) if dialect == "repeated_ids" else {"function": {"arguments": piece}}
            yield "arguments", self._chunk({"tool_calls": [{**position, **delta}]})

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        chunk = {**self._head(), "choices": [self._choice("delta", delta, finish_reason)]}
        return {**chunk, "usage": None} if self._wants_usage() else chunk

    def _wants_usage(self) -> bool:
        options = self.request.body.get("stream_options")
        is_asked_for = isinstance(options, dict) and options.get("include_usage") is True
        return is_asked_for and self.reply.shape != "no_usage"


def _call(call: ToolCall, arguments: str) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
