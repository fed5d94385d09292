"""Writing a response object, whole or as events."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from .. import sse, writing
from ..neutral import Frame, FrameKind, Inexpressible, Reply, Request, Response, ToolCall
from ..openai_service import CREATED
from ..reading import load
from ..writing import Event, Json
from .archive import sealed

_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}

# The settings that a response repeats from its request, with their defaults.
_SETTINGS: Json = {
    "background": False,
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "reasoning": {"effort": None, "summary": None},
    "store": True,
    "temperature": 1.0,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "tools": [],
    "top_p": 1.0,
    "truncation": "disabled",
}


def check_expressible(reply: Reply) -> None:
    if (reply.stop == "calls" and not reply.calls) or (reply.stop == "end" and reply.calls):
        raise Inexpressible("openai-responses has no stop reason that could disagree with a reply's calls")


@dataclass(frozen=True)
class Output:
    serial: int
    reply: Reply
    request: Request

    @property
    def id(self) -> str:
        return f"resp_{self.serial:08d}"

    @property
    def compaction(self) -> Json:
        item_id = f"cmp_{self.serial:08d}"
        return {"id": item_id, "type": "compaction", "encrypted_content": sealed(item_id)}

    @cached_property
    def items(self) -> list[Json]:
        reply = self.reply
        items = [self.compaction] if reply.shape == "compaction" else []
        items += [] if reply.reasoning is None else [self._reasoning(reply.reasoning)]
        if reply.shape in ("server_tool", "cited_search"):
            search = {
                "type": "web_search_call",
                "status": "completed",
                "action": {"type": "search", "query": "news"},
            }
            items.append({"id": f"ws_{self.serial:08d}", **search})
        items += self._messages()
        searches = [item for index, call in enumerate(reply.calls) for item in self._search(index, call)]
        items += [*searches, *(self._call(index, call) for index, call in enumerate(reply.calls))]
        items[-1]["status"] = self._status  # a limit can only have cut the last item
        return items

    def response(self) -> Response:
        if not self.request.stream:
            return writing.whole(self._queued() if self._is_background else self.finished())
        events = list(self._events())
        if self.reply.dialect == "unknown_field":
            events = writing.with_unknown_field(events)
        frames = numbered(events)
        if self.reply.dialect == "pings":
            frames = writing.with_pings(frames, sse.COMMENT)
        return sse.streamed(frames)

    def hollow(self) -> Response:
        body = {name: value for name, value in self.finished().items() if name != "output"}
        if not self.request.stream:
            return writing.whole(body)
        end: Event = ("stop", {"type": "response.completed", "response": body})
        return sse.streamed(numbered([*self.opening(), end]))

    @property
    def _is_background(self) -> bool:
        return self.request.body.get("background") is True

    def _queued(self) -> Json:
        """What a request for a background run gets at once. The client then polls for the response."""
        return {**self.begun(), "status": "queued"}

    @property
    def _status(self) -> str:
        return "incomplete" if self.reply.stop in _INCOMPLETE_REASONS else "completed"

    def _messages(self) -> Iterator[Json]:
        reply = self.reply
        texts = writing.text_blocks(reply, self.request) or ([] if reply.calls else [""])
        said = [("commentary" if reply.calls else "final_answer", text) for text in texts]
        if reply.shape == "commentary":
            said.insert(0, ("commentary", "I am looking into it."))
        for index, (phase, text) in enumerate(said):
            part: Json = (
                {"type": "refusal", "refusal": text} if reply.shape == "refusal" else _text_part(text)
            )
            if reply.shape == "cited_search":
                cited = {"start_index": 0, "end_index": len(text), **writing.SOURCE}
                part["annotations"] = [{"type": "url_citation", **cited}]
            message = {"id": f"msg_{self.serial:08d}{index:04d}", "type": "message", "status": "completed"}
            yield {**message, "role": "assistant", "phase": phase, "content": [part]}

    def _call(self, index: int, call: ToolCall) -> Json:
        serial, item = f"{self.serial:08d}{index:04d}", {"status": "completed", "call_id": call.id}
        if call.search:
            search = {"type": "tool_search_call", "execution": "client", "arguments": load(call.arguments)}
            return {"id": f"tsc_{serial}", **search, **item}
        function = {"name": call.name, "arguments": call.arguments}
        # A deferred function outside any namespace is its own namespace, and the Agents SDK looks it up so.
        deferred = [
            tool.get("name") for tool in self.request.body.get("tools") or [] if tool.get("defer_loading")
        ]
        within = call.namespace or (call.name if call.name in deferred else None)
        namespace = {"namespace": within} if within else {}
        return {"id": f"fc_{serial}", "type": "function_call", **item, **function, **namespace}

    def _search(self, index: int, call: ToolCall) -> list[Json]:
        """The service's own search for a deferred tool, with the declaration that it found."""
        if self.request.hosted_search_for(call) is None:
            return []
        path, serial = call.namespace or call.name, f"{self.serial:08d}{index:04d}"
        found = [tool for tool in self.request.body["tools"] if tool.get("name") == path]
        hosted = {"status": "completed", "execution": "server", "call_id": None}
        return [
            {"id": f"tsc_{serial}", "type": "tool_search_call", **hosted, "arguments": {"paths": [path]}},
            {"id": f"tso_{serial}", "type": "tool_search_output", **hosted, "tools": found},
        ]

    def _reasoning(self, text: str) -> Json:
        item_id = f"rs_{self.serial:08d}"
        settings = self.request.body.get("reasoning")
        is_shown = self.reply.shape == "shown_reasoning" or (
            isinstance(settings, dict) and settings.get("summary")
        )
        summary = [{"type": "summary_text", "text": text}] if is_shown and text else []
        return {"id": item_id, "type": "reasoning", "summary": summary, "encrypted_content": sealed(item_id)}

    def begun(self) -> Json:
        body = self.request.body
        named = body.get("conversation")
        return {
            "id": self.id,
            "object": "response",
            "created_at": CREATED,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "model": self.request.model,
            "output": [],
            "usage": None,
            **({"conversation": named if isinstance(named, dict) else {"id": named}} if named else {}),
            **{
                name: default if body.get(name) is None else body[name] for name, default in _SETTINGS.items()
            },
        }

    def finished(self) -> Json:
        reason = _INCOMPLETE_REASONS.get(self.reply.stop)
        return {
            **self.begun(),
            "status": self._status,
            "incomplete_details": {"reason": reason} if reason else None,
            "output": self.items,
            "usage": None if self.reply.shape == "no_usage" else self.usage(),
        }

    def usage(self) -> Json:
        read, written = writing.input_tokens(self.request.messages), writing.output_tokens(self.reply)
        return {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": writing.reasoning_tokens(self.reply)},
            "total_tokens": read + written,
        }

    def opening(self) -> Iterator[Event]:
        yield (
            "open",
            {"type": "response.created", "response": self._queued() if self._is_background else self.begun()},
        )
        if self._is_background:
            yield "open", {"type": "response.queued", "response": self._queued()}
        yield "open", {"type": "response.in_progress", "response": self.begun()}

    def _events(self) -> Iterator[Event]:
        yield from self.opening()
        if self.reply.dialect == "unknown_event":
            yield "bookkeeping", {"type": "keepalive"}
        calls = []
        for index, item in enumerate(self.items):
            if item["type"] == "reasoning":
                yield from _reasoning_events(index, item)
            elif item["type"] == "message":
                yield from _message_events(index, item, self.reply.pieces)
            elif item["type"] == "function_call":
                calls.append(list(_call_events(index, item, self.reply.pieces)))
            else:
                events = [
                    _added(
                        "bookkeeping", index, {**item, "status": "in_progress"} if "status" in item else item
                    ),
                    _done("bookkeeping", index, item),
                ]
                if item.get("execution") != "client":
                    yield from events
                else:
                    calls.append(events)
        ordered = writing.alternate(calls) if self.reply.dialect == "interleaved" else chain(*calls)
        # A cut-off call may be the shortest, but the event that says so still comes last.
        yield from sorted(ordered, key=lambda event: event[0] == "stop")
        yield "stop", {"type": f"response.{self._status}", "response": self.finished()}


def numbered(events: Iterable[Event]) -> list[Frame]:
    return [
        sse.named_event(kind, {**payload, "sequence_number": number})
        for number, (kind, payload) in enumerate(events)
    ]


def _text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _added(kind: FrameKind, index: int, item: Json) -> Event:
    return kind, {"type": "response.output_item.added", "output_index": index, "item": item}


def _done(kind: FrameKind, index: int, item: Json) -> Event:
    """An item that ends incomplete gives the stop reason away."""
    payload = {"type": "response.output_item.done", "output_index": index, "item": item}
    return "stop" if item.get("status") == "incomplete" else kind, payload


def _reasoning_events(index: int, item: Json) -> Iterator[Event]:
    at = {"item_id": item["id"], "output_index": index, "summary_index": 0}
    yield _added("reasoning", index, {"id": item["id"], "type": "reasoning", "summary": []})
    for part in item["summary"]:
        yield (
            "reasoning",
            {"type": "response.reasoning_summary_part.added", **at, "part": {**part, "text": ""}},
        )
        for piece in writing.fragments(part["text"]):
            yield "reasoning", {"type": "response.reasoning_summary_text.delta", **at, "delta": piece}
        yield "reasoning", {"type": "response.reasoning_summary_text.done", **at, "text": part["text"]}
        yield "reasoning", {"type": "response.reasoning_summary_part.done", **at, "part": part}
    yield _done("reasoning", index, item)


def _message_events(index: int, item: Json, pieces: int) -> Iterator[Event]:
    at = {"item_id": item["id"], "output_index": index, "content_index": 0}
    (part,) = item["content"]
    yield _added("bookkeeping", index, {**item, "status": "in_progress", "content": []})
    kind = part["type"]
    member, extra = ("refusal", {}) if kind == "refusal" else ("text", {"logprobs": part["logprobs"]})
    begun = {**part, member: "", **({"annotations": []} if "annotations" in part else {})}
    yield "bookkeeping", {"type": "response.content_part.added", **at, "part": begun}
    for piece in writing.fragments(part[member], pieces):
        yield "text", {"type": f"response.{kind}.delta", **at, "delta": piece, **extra}
    for position, annotation in enumerate(part.get("annotations", [])):
        added = {"annotation_index": position, "annotation": annotation}
        yield "bookkeeping", {"type": "response.output_text.annotation.added", **at, **added}
    yield "bookkeeping", {"type": f"response.{kind}.done", **at, member: part[member], **extra}
    yield "bookkeeping", {"type": "response.content_part.done", **at, "part": part}
    yield _done("bookkeeping", index, item)


def _call_events(index: int, item: Json, pieces: int) -> Iterator[Event]:
    at = {"item_id": item["id"], "output_index": index}
    yield _added("call", index, {**item, "status": "in_progress", "arguments": ""})
    for piece in writing.fragments(item["arguments"], pieces):
        yield "arguments", {"type": "response.function_call_arguments.delta", **at, "delta": piece}
    yield "call_end", {"type": "response.function_call_arguments.done", **at, "arguments": item["arguments"]}
    yield _done("call_end", index, item)
