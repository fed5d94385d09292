"""Amazon Bedrock's Converse, with a Bedrock API key."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

from ..messages import Json, Message, ToolCall
from ..tools import Tool
from .wire import Reply, bearer, in_base64

_FINISHED = ("end_turn", "tool_use", "stop_sequence")


class BedrockConverse:
    key_variable = "AWS_BEARER_TOKEN_BEDROCK"
    models_path = "/async-invoke"  # the runtime's host lists no models, and this list is free too

    def target(self, model: str, stream: bool) -> tuple[str, Json]:
        return f"/model/{quote(model, safe='')}/{'converse-stream' if stream else 'converse'}", {}

    def headers(self, api_key: str) -> dict[str, str]:
        return bearer(api_key)

    def request(self, system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
        # All the results for one reply have to be in the one user message that follows it.
        turns = groupby(messages, lambda message: "assistant" if message.role == "assistant" else "user")
        body: Json = {
            "messages": [
                {"role": role, "content": [block for message in turn for block in _blocks(message)]}
                for role, turn in turns
            ]
        }
        if system:
            body["system"] = [{"text": system}]
        if tools:
            body["toolConfig"] = {"tools": [{"toolSpec": _specification(tool)} for tool in tools]}
        return body

    def assembly(self) -> "BedrockAssembly":
        return BedrockAssembly()

    def parse(self, body: Json) -> Reply:
        blocks, stop = body["output"]["message"]["content"], body["stopReason"]

        def having(name: str) -> list[Json]:
            return [block for block in blocks if name in block]

        message = Message(
            "assistant",
            "".join(block["text"] for block in having("text")),
            calls=tuple(_read_call(block["toolUse"]) for block in having("toolUse")),
            reasoning=tuple({"type": "converse", "block": block} for block in having("reasoningContent")),
        )
        return Reply(message, None if stop in _FINISHED else stop)


class BedrockAssembly:
    """Only a call's block has a start event. Any other begins with its first delta."""

    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}
        self._stop: str | None = None

    @property
    def complete(self) -> bool:
        return self._stop is not None

    def add(self, event: Json) -> bool:
        if start := event.get("contentBlockStart"):
            self._blocks[start["contentBlockIndex"]] = start["start"]
        elif grown := event.get("contentBlockDelta"):
            _grow(self._blocks.setdefault(grown["contentBlockIndex"], {}), grown["delta"])
        elif stop := event.get("messageStop"):
            self._stop = stop["stopReason"]
        else:
            return False
        return True

    def body(self) -> Json:
        return {"output": {"message": {"content": list(self._blocks.values())}}, "stopReason": self._stop}


def _grow(block: Json, delta: Json) -> None:
    if "text" in delta:
        block["text"] = block.get("text", "") + delta["text"]
    if "toolUse" in delta:
        block["toolUse"]["streamed"] = block["toolUse"].get("streamed", "") + delta["toolUse"]["input"]
    if piece := delta.get("reasoningContent"):
        reasoning = block.setdefault("reasoningContent", {})
        if "redactedContent" in piece:
            reasoning.update(piece)
            return
        signed = reasoning.setdefault("reasoningText", {"text": ""})
        for field, text in piece.items():
            signed[field] = signed.get(field, "") + text


def _read_call(use: Json) -> ToolCall:
    return ToolCall(
        use.get("toolUseId") or "", use["name"], use.get("streamed") or json.dumps(use.get("input", {}))
    )


def _specification(tool: Tool) -> Json:
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "inputSchema": {"json": tool.parameters}}


def _legal(name: str) -> str:
    """A model can make up a name that the service does not take back."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64]


def _blocks(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        yield {"toolResult": {"toolUseId": message.call_id, "content": [{"text": message.text}]}}
        return
    yield from (item["block"] for item in message.reasoning if item["type"] == "converse")
    for image in message.images:
        yield {
            "image": {
                "format": image.media_type.removeprefix("image/"),
                "source": {"bytes": in_base64(image)},
            }
        }
    if message.text.strip():
        yield {"text": message.text}
    for call in message.calls:
        yield {"toolUse": {"toolUseId": call.id, "name": _legal(call.name), "input": call.echo()}}
