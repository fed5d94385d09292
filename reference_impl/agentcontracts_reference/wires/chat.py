"""OpenAI's Chat Completions, as OpenAI and the many compatible servers speak it."""

import json
from collections.abc import Sequence
from typing import Any

from ..messages import Json, Message, ToolCall
from ..tools import Tool
from .wire import DONE, Reply, bearer, data_url

_CUT_OFF = ("length", "content_filter")


class OpenAIChat:
    key_variable = "OPENAI_API_KEY"
    models_path = "/models"

    def target(self, model: str, stream: bool) -> tuple[str, Json]:
        options = {"stream_options": {"include_usage": True}} if stream else {}  # or a stream has no counts
        return "/chat/completions", {"model": model, "stream": stream, **options}

    def headers(self, api_key: str) -> dict[str, str]:
        return bearer(api_key)

    def request(self, system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
        preamble = [{"role": "system", "content": system}] if system else []
        body: Json = {"messages": [*preamble, *map(_message, messages)]}
        if tools:
            body["tools"] = [{"type": "function", "function": tool.declaration()} for tool in tools]
        return body

    def assembly(self) -> "ChatAssembly":
        return ChatAssembly()

    def parse(self, body: Json) -> Reply:
        choice = body["choices"][0]
        said, stop = choice["message"], choice.get("finish_reason")
        thought = said.get("reasoning_content")
        message = Message(
            "assistant",
            _text_of(said.get("content")) or _text_of(said.get("refusal")),
            # Whatever the stop reason: some servers send complete calls with "stop".
            calls=tuple(_read_call(call) for call in said.get("tool_calls") or ()),
            reasoning=({"type": "reasoning_content", "text": thought},) if thought else (),
        )
        return Reply(message, stop if stop in _CUT_OFF else None)


class ChatAssembly:
    def __init__(self) -> None:
        self._texts = {"content": "", "refusal": "", "reasoning_content": ""}
        self._calls: list[Json] = []
        self._stop: str | None = None

    @property
    def complete(self) -> bool:
        return self._stop is not None

    def add(self, event: Json) -> bool:
        if event is DONE:  # some servers send no finish reason
            self._stop = self._stop or "stop"
            return False
        if not event.get("choices"):  # usage, or a content filter's report
            return False
        choice = event["choices"][0]
        delta = choice.get("delta") or {}
        self._stop = choice.get("finish_reason") or self._stop
        for field in self._texts:
            self._texts[field] += _text_of(delta.get(field))
        for fragment in delta.get("tool_calls") or ():
            self._add_to_call(fragment)
        return any(value for field, value in delta.items() if field != "role")

    def body(self) -> Json:
        message = {**self._texts, "tool_calls": self._calls}
        return {"choices": [{"message": message, "finish_reason": self._stop}]}

    def _add_to_call(self, fragment: Json) -> None:
        function = self._call_for(fragment.get("index"), fragment.get("id"))["function"]
        piece = fragment.get("function") or {}
        function["name"] = piece.get("name") or function["name"]
        function["arguments"] += _as_text(piece.get("arguments"))

    def _call_for(self, index: int | None, call_id: str | None) -> Json:
        """The call that a fragment continues. Gateways repeat ids, and leave the index out or at 0."""
        for call in reversed(self._calls):
            same_index = index is None or index == call["index"]
            same_id = not call_id or call_id == call["id"]
            if same_index and same_id:
                return call
        self._calls.append({"index": index, "id": call_id, "function": {"name": "", "arguments": ""}})
        return self._calls[-1]


def _text_of(content: Any) -> Any:
    """Mistral gives a list of parts, among them the model's thinking."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content or ""


def _read_call(call: Json) -> ToolCall:
    function = call["function"]
    return ToolCall(call.get("id") or "", function["name"], _as_text(function.get("arguments")))


def _as_text(arguments: object) -> str:
    """Some servers send the arguments as an object instead of as its text."""
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _message(message: Message) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    written: Json = {"role": message.role, "content": message.text or None}
    if message.images:
        text = [{"type": "text", "text": message.text}] if message.text else []
        images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
        written["content"] = [*text, *images]
    if message.calls:
        written["tool_calls"] = [_write_call(call) for call in message.calls]
    for item in message.reasoning:
        if item["type"] == "reasoning_content":
            written["reasoning_content"] = item["text"]
    return written


def _write_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.echo(), ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}
