"""Writing a message, whole or as events."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .. import sse, writing
from ..arguments import completed_members
from ..issued import Thought
from ..neutral import FrameKind, Reply, Request, Response, ToolCall
from ..writing import Event, Json
from .searches import citation_of, open_searches, result_of

PING = sse.named_event("bookkeeping", {"type": "ping"})

_STOP_REASONS = {
    "end": "end_turn",
    "calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
    "pause": "pause_turn",
    "context_window": "model_context_window_exceeded",
}


@dataclass(frozen=True)
class Answer:
    serial: int
    reply: Reply
    request: Request
    thought: Thought | None = None

    @property
    def id(self) -> str:
        return f"msg_{self.serial:08d}"

    @property
    def search_id(self) -> str:
        return f"srvtoolu_{self.serial:08d}"

    @property
    def summary(self) -> str:
        return f"Summary {self.serial} of the conversation so far."

    def response(self) -> Response:
        if not self.request.stream:
            return writing.whole({**self._finished(), "content": list(self.content())})
        events = list(self._events())
        if self.reply.dialect == "unknown_field":
            events = writing.with_unknown_field(events)
        frames = [sse.named_event(*event) for event in events]
        return sse.streamed(writing.with_pings(frames, PING) if self.reply.dialect == "pings" else frames)

    def hollow(self) -> Response:
        if not self.request.stream:
            return writing.whole(self._finished())
        start: Event = ("open", {"type": "message_start", "message": self._begun()})
        return sse.streamed(sse.named_event(*event) for event in [start, *self._closing()])

    def _begun(self) -> Json:
        return {
            "id": self.id,
            "type": "message",
            "role": "assistant",
            "model": self.request.model,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": self._usage(written=1),
        }

    def _finished(self) -> Json:
        return {**self._begun(), **self._stop(), "usage": self._usage(writing.output_tokens(self.reply))}

    def _stop(self) -> Json:
        return {"stop_reason": _STOP_REASONS[self.reply.stop], "stop_sequence": None}

    def _usage(self, written: int) -> Json:
        return {
            "input_tokens": writing.input_tokens(self.request.messages),
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "output_tokens": written,
        }

    def content(self) -> Iterator[Json]:
        yield from self._before_calls()
        for call in self.reply.calls:
            yield _tool_use(call, completed_members(call.arguments))

    def _before_calls(self) -> list[Json]:
        shape = self.reply.shape
        cited = {"citations": [citation_of(self.search_id)]} if shape == "cited_search" else {}
        texts = [
            {"type": "text", "text": one, **cited} for one in writing.text_blocks(self.reply, self.request)
        ]
        first = [] if self.request.refusal else list(map(result_of, open_searches(self.request.body)))
        if shape == "compaction":
            first.append({"type": "compaction", "content": self.summary})
        if shape == "text_before_reasoning":
            return [*first, *texts, *self._thinking(), *self._searches()]
        if shape == "open_search":
            return [*first, *self._thinking(), *texts, *self._web_search()]
        return [*first, *self._thinking(), *self._web_search(), *texts, *self._searches()]

    def _thinking(self) -> Iterator[Json]:
        if self.thought and self.reply.shape == "redacted_reasoning":
            yield {"type": "redacted_thinking", "data": self.thought.signature}
        elif self.thought:
            yield {"type": "thinking", "thinking": self.thought.shown, "signature": self.thought.signature}

    def _web_search(self) -> Iterator[Json]:
        shape, use_id = self.reply.shape, self.search_id
        if shape in ("server_tool", "cited_search", "open_search"):
            yield {"type": "server_tool_use", "id": use_id, "name": "web_search", "input": {"query": "news"}}
        if shape == "server_tool":
            yield {**result_of(use_id), "content": []}
        if shape == "cited_search":
            yield result_of(use_id)

    def _searches(self) -> Iterator[Json]:
        """The service's own search for each deferred tool that the reply calls, with its result."""
        for index, call in enumerate(self.reply.calls):
            if hosted := self.request.hosted_search_for(call):
                search, use_id = hosted[0].name, f"srvtoolu_{self.serial:08d}{index:04d}"
                query = {"pattern" if search.endswith("regex") else "query": call.name}
                references = [{"type": "tool_reference", "tool_name": call.name}]
                found = {"type": "tool_search_tool_search_result", "tool_references": references}
                yield {"type": "server_tool_use", "id": use_id, "name": search, "input": query}
                yield {"type": "tool_search_tool_result", "tool_use_id": use_id, "content": found}

    def _events(self) -> Iterator[Event]:
        yield "open", {"type": "message_start", "message": {**self._begun(), "content": []}}
        if self.reply.dialect == "unknown_event":
            yield "bookkeeping", {"type": "message_progress", "elapsed_ms": 12}
        for index, block in enumerate(self._blocks()):
            for position, (kind, payload) in enumerate(block):
                yield kind, {**payload, "index": index}
                if index == position == 0:  # the service pings here in every stream
                    yield "bookkeeping", {"type": "ping"}
        yield from self._closing()

    def _blocks(self) -> Iterator[Iterator[Event]]:
        for block in self._before_calls():
            if block["type"] == "thinking":
                yield _thinking_events(block["thinking"], block["signature"])
            elif block["type"] == "text":
                yield _text_events(block, self.reply.pieces)
            else:
                yield _server_events(block)
        yield from (_call_events(call, self.reply.pieces) for call in self.reply.calls)

    def _closing(self) -> Iterator[Event]:
        usage = self._usage(writing.output_tokens(self.reply))
        yield "stop", {"type": "message_delta", "delta": self._stop(), "usage": usage}
        yield "stop", {"type": "message_stop"}


def _start(kind: FrameKind, block: Json) -> Event:
    return kind, {"type": "content_block_start", "content_block": block}


def _delta(kind: FrameKind, delta: Json) -> Event:
    return kind, {"type": "content_block_delta", "delta": delta}


def _thinking_events(text: str, signature: str) -> Iterator[Event]:
    yield _start("reasoning", {"type": "thinking", "thinking": "", "signature": ""})
    for piece in writing.fragments(text):
        yield _delta("reasoning", {"type": "thinking_delta", "thinking": piece})
    yield _delta("reasoning", {"type": "signature_delta", "signature": signature})
    yield "reasoning", {"type": "content_block_stop"}


def _text_events(block: Json, pieces: int) -> Iterator[Event]:
    yield _start(
        "bookkeeping", {"type": "text", "text": "", **({"citations": []} if "citations" in block else {})}
    )
    for citation in block.get("citations", []):
        yield _delta("bookkeeping", {"type": "citations_delta", "citation": citation})
    for piece in writing.fragments(block["text"], pieces):
        yield _delta("text", {"type": "text_delta", "text": piece})
    yield "bookkeeping", {"type": "content_block_stop"}


def _server_events(block: Json) -> Iterator[Event]:
    """The input of a server's tool is streamed. Its result comes whole, as does redacted thinking."""
    if "input" in block:
        yield _start("bookkeeping", {**block, "input": {}})
        for piece in writing.fragments(writing.encode(block["input"]).decode()):
            yield _delta("bookkeeping", {"type": "input_json_delta", "partial_json": piece})
    elif block["type"] == "compaction":
        yield _start("bookkeeping", {**block, "content": None})
        yield _delta("bookkeeping", {**block, "type": "compaction_delta"})
    else:
        yield _start("bookkeeping", block)
    yield "bookkeeping", {"type": "content_block_stop"}


def _call_events(call: ToolCall, pieces: int) -> Iterator[Event]:
    yield _start("call", _tool_use(call, {}))
    # The service opens every input with an empty fragment; a call with no arguments has no other.
    yield _delta("bookkeeping", {"type": "input_json_delta", "partial_json": ""})
    for piece in writing.fragments(call.arguments, pieces):
        yield _delta("arguments", {"type": "input_json_delta", "partial_json": piece})
    yield "call_end", {"type": "content_block_stop"}


def _tool_use(call: ToolCall, arguments: Json) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
