"""OpenAI's Responses, used without server-side state: every request carries the whole history."""

import json
from collections.abc import Iterator, Sequence

from ..failures import classify
from ..messages import Json, Message, ToolCall
from ..tools import Tool
from .wire import Reply, bearer, data_url

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class OpenAIResponses:
    key_variable = "OPENAI_API_KEY"
    models_path = "/models"

    def target(self, model: str, stream: bool) -> tuple[str, Json]:
        return "/responses", {"model": model, "stream": stream}

    def headers(self, api_key: str) -> dict[str, str]:
        return bearer(api_key)

    def request(self, system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json:
        body: Json = {
            "input": [item for message in messages for item in _items(message)],
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        if system:
            body["instructions"] = system
        if tools:
            body["tools"] = [{"type": "function", "strict": False, **tool.declaration()} for tool in tools]
        return body

    def assembly(self) -> "ResponsesAssembly":
        return ResponsesAssembly()

    def parse(self, body: Json) -> Reply:
        def items(kind: str) -> list[Json]:
            return [item for item in body["output"] if item["type"] == kind]

        parts = [part for item in items("message") for part in item["content"]]
        message = Message(
            "assistant",
            "".join(part.get("text") or part.get("refusal") or "" for part in parts),
            calls=tuple(
                ToolCall(item.get("call_id") or "", item["name"], item["arguments"])
                for item in items("function_call")
            ),
            reasoning=tuple(items("reasoning")),
        )
        status = body.get("status") or "completed"
        reason = (body.get("incomplete_details") or {}).get("reason") or status
        return Reply(message, None if status == "completed" else reason)


class ResponsesAssembly:
    """The last event repeats the whole response, so the deltas matter only until it has come."""

    def __init__(self) -> None:
        self._response: Json = {}
        self._text = ""

    @property
    def complete(self) -> bool:
        return bool(self._response)

    def add(self, event: Json) -> bool:
        kind: str = event.get("type", "")
        if kind == "error":  # the documented form. The live service nests the error, as the other wires do
            raise classify(200, {}, json.dumps({"error": event}))
        if kind == "response.output_text.delta":
            self._text += event["delta"]
        if kind in _LAST_EVENTS:
            self._response = event["response"]
        return kind.endswith((".added", ".delta", ".done"))

    def body(self) -> Json:
        return self._response or {"output": [{"type": "message", "content": [{"text": self._text}]}]}


def _unstored(reasoning: Json) -> Json:
    """With its id, the service wants the item that followed under that item's id too.

    We keep none of those.
    """
    return {
        name: value
        for name, value in reasoning.items()
        if name != "id" or not reasoning.get("encrypted_content")
    }


def _items(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
        return
    yield from (_unstored(item) for item in message.reasoning if item["type"] == "reasoning")
    if message.images:
        text = [{"type": "input_text", "text": message.text}] if message.text else []
        images = [
            {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
            for image in message.images
        ]
        yield {"role": message.role, "content": [*text, *images]}
    elif message.text:
        yield {"role": message.role, "content": message.text}
    for call in message.calls:
        arguments = json.dumps(call.echo(), ensure_ascii=False)
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
