"""Google's Gemini API."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from urllib.parse import quote

from ..messages import Json, Message, ToolCall
from ..tools import Tool
from .wire import Reply, in_base64

# Google's stand-in for the signature of a call that another model made.
_UNSIGNED = "skip_thought_signature_validator"


class Gemini:
    key_variable = "GEMINI_API_KEY"
    models_path = "/v1beta/models"

    def target(self, model: str, stream: bool) -> tuple[str, Json]:
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{quote(model.removeprefix('models/'))}:{method}", {}

    def headers(self, api_key: str) -> dict[str, str]:
        return {"x-goog-api-key": api_key}

    def request(self, system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
        names = {call.id: call.name for message in messages for call in message.calls}
        # All the results for one reply have to be in the one content that follows it.
        turns = groupby(messages, lambda message: message.role)
        body: Json = {
            "contents": [
                {
                    "role": "model" if role == "assistant" else "user",
                    "parts": [part for message in turn for part in _parts(message, names)],
                }
                for role, turn in turns
            ]
        }
        if system:
            body["systemInstruction"] = {"parts": [{"text": system}]}
        if tools:
            body["tools"] = [{"functionDeclarations": [_declaration(tool) for tool in tools]}]
        return body

    def assembly(self) -> "GeminiAssembly":
        return GeminiAssembly()

    def parse(self, body: Json) -> Reply:
        if blocked := (body.get("promptFeedback") or {}).get("blockReason"):
            return Reply(Message("assistant"), blocked)
        candidate = body["candidates"][0]
        parts, stop = _parts_of(candidate), candidate.get("finishReason")
        # A reply with calls ends with STOP too.
        calls = [part for part in parts if "functionCall" in part]
        signatures = [part["thoughtSignature"] for part in calls or parts if "thoughtSignature" in part]
        message = Message(
            "assistant",
            "".join(part.get("text", "") for part in parts if not part.get("thought")),
            calls=tuple(_read_call(part["functionCall"]) for part in calls),
            reasoning=tuple({"type": "thought_signature", "signature": one} for one in signatures[:1]),
        )
        return Reply(message, None if stop in (None, "STOP") else stop)


class GeminiAssembly:
    """Each chunk is a response of its own, with the next parts. The last has text too, beside its reason."""

    def __init__(self) -> None:
        self._parts: list[Json] = []
        self._stop: str | None = None

    @property
    def complete(self) -> bool:
        return self._stop is not None

    def add(self, event: Json) -> bool:
        candidate = (event.get("candidates") or [{}])[0]
        self._stop = (
            candidate.get("finishReason")
            or (event.get("promptFeedback") or {}).get("blockReason")
            or self._stop
        )
        parts = _parts_of(candidate)
        self._parts += parts
        return any(value for part in parts for value in part.values())

    def body(self) -> Json:
        return {"candidates": [{"content": {"parts": self._parts}, "finishReason": self._stop}]}


def _parts_of(candidate: Json) -> list[Json]:
    """The service leaves out what is empty."""
    return list((candidate.get("content") or {}).get("parts") or ())


def _read_call(call: Json) -> ToolCall:
    return ToolCall(call.get("id") or "", call["name"], json.dumps(call.get("args") or {}))


def _declaration(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}


def _parts(message: Message, names: Mapping[str, str]) -> Iterator[Json]:
    if message.role == "tool":
        answers = {"id": message.call_id, "name": names[message.call_id]}
        yield {"functionResponse": {**answers, "response": {"output": message.text}}}
        return
    signature = next(
        (one["signature"] for one in message.reasoning if one["type"] == "thought_signature"), None
    )
    for image in message.images:
        yield {"inlineData": {"mimeType": image.media_type, "data": in_base64(image)}}
    if message.text:
        yield {
            "text": message.text,
            **({"thoughtSignature": signature} if signature and not message.calls else {}),
        }
    for position, call in enumerate(message.calls):
        signed = {} if position else {"thoughtSignature": signature or _UNSIGNED}
        yield {"functionCall": {"id": call.id, "name": call.name, "args": call.echo()}, **signed}
