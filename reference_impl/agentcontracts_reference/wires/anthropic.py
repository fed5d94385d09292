"""Anthropic's Messages."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby

from ..messages import Json, Message, ToolCall
from ..tools import Tool
from .wire import Reply, in_base64

_MAX_TOKENS = 8192
_CUT_OFF = ("max_tokens", "model_context_window_exceeded", "pause_turn", "refusal")
_THINKING = ("thinking", "redacted_thinking")
_GROWING_FIELDS = ("text", "partial_json", "thinking", "signature")


class AnthropicMessages:
    key_variable = "ANTHROPIC_API_KEY"
    models_path = "/v1/models"

    def target(self, model: str, stream: bool) -> tuple[str, Json]:
        return "/v1/messages", {"model": model, "stream": stream}

    def headers(self, api_key: str) -> dict[str, str]:
        return {"x-api-key": api_key, "anthropic-version": "2023-06-01"}

    def request(self, system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
        # All the results for one reply have to be in the one user message that follows it.
        turns = groupby(messages, lambda message: "assistant" if message.role == "assistant" else "user")
        body: Json = {
            "max_tokens": _MAX_TOKENS,
            "messages": [
                {"role": role, "content": [block for message in turn for block in _blocks(message)]}
                for role, turn in turns
            ],
        }
        if system:
            body["system"] = system
        if tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in tools
            ]
        return body

    def assembly(self) -> "AnthropicAssembly":
        return AnthropicAssembly()

    def parse(self, body: Json) -> Reply:
        blocks, stop = body["content"], body.get("stop_reason")
        message = Message(
            "assistant",
            "".join(block["text"] for block in blocks if block["type"] == "text"),
            calls=tuple(_read_call(block) for block in blocks if block["type"] == "tool_use"),
            reasoning=tuple(block for block in blocks if block["type"] in _THINKING),
        )
        return Reply(message, stop if stop in _CUT_OFF else None)


class AnthropicAssembly:
    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}
        self._stop: str | None = None

    @property
    def complete(self) -> bool:
        return self._stop is not None

    def add(self, event: Json) -> bool:
        match event.get("type"):
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block, delta = self._blocks[event["index"]], event["delta"]
                for field in delta.keys() & _GROWING_FIELDS:
                    block[field] = (block.get(field) or "") + delta[field]
            case "message_delta":
                self._stop = event["delta"].get("stop_reason") or self._stop
            case _:
                return False
        return True

    def body(self) -> Json:
        return {"content": list(self._blocks.values()), "stop_reason": self._stop}


def _read_call(block: Json) -> ToolCall:
    arguments = block.get("partial_json") or json.dumps(block["input"])
    return ToolCall(block.get("id") or "", block["name"], arguments)


def _blocks(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
        return
    yield from (block for block in message.reasoning if block["type"] in _THINKING)
    for image in message.images:
        source = {"type": "base64", "media_type": image.media_type, "data": in_base64(image)}
        yield {"type": "image", "source": source}
    if message.text.strip():
        yield {"type": "text", "text": message.text}
    for call in message.calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.echo()}
