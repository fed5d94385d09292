"""No wire raises on a request, whatever is wrong with it: it reads the request or refuses it."""

import copy
import json

import pytest

from pytest_agentcontracts import ApiError, HttpRequest, Reply, ToolCall
from pytest_agentcontracts._wires.registry import named_wire
from wires.test_requests import places

SCHEMA = {"type": "OBJECT", "properties": {"a": {"anyOf": [{"items": {"minItems": "1"}}], "ref": "#/defs/a"}}}
CALL, TEXT = {"name": "t", "id": "a", "args": {}}, {"text": "Hi"}
GEMINI = {
    "systemInstruction": {"parts": [TEXT]},
    "contents": [
        {"role": "user", "parts": [{**TEXT}, {"inlineData": {"mimeType": "image/png", "data": "cG5n"}}]},
        {"role": "model", "parts": [{"functionCall": CALL, "thoughtSignature": "cG5n"}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "t", "id": "a", "response": {"a": "b"}}}]},
    ],
    "tools": [{"functionDeclarations": [{"name": "t", "parameters": SCHEMA}]}, {"googleSearch": {}}],
    "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["t"]}},
    "generationConfig": {"thinkingConfig": {"includeThoughts": True}, "responseJsonSchema": {}},
}
THOUGHT = {"reasoningContent": {"reasoningText": {"text": "", "signature": "cG5n"}}}
BEDROCK = {
    "system": [TEXT],
    "messages": [
        {"role": "user", "content": [{**TEXT}, {"image": {"format": "png", "source": {"bytes": "cG5n"}}}]},
        {
            "role": "assistant",
            "content": [THOUGHT, {"toolUse": {"toolUseId": "a", "name": "t", "input": {}}}],
        },
        {"role": "user", "content": [{"toolResult": {"toolUseId": "a", "content": [{"json": {}}]}}]},
    ],
    "toolConfig": {
        "tools": [{"toolSpec": {"name": "t", "inputSchema": {"json": {}}}}],
        "toolChoice": {"any": {}},
    },
    "outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": "{}"}}}},
    "additionalModelRequestFields": {"thinking": {"type": "enabled"}},
}
RESPONSES = {
    "model": "m",
    "input": [{"type": "tool_search_output", "tools": [{"type": "function", "name": "u"}]}],
    "tools": [{"type": "function", "name": "t", "defer_loading": True}, {"type": "tool_search"}],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "t"}]},
    "text": {"format": {"type": "json_schema", "schema": {}}},
    "reasoning": {"summary": "auto"},
}
MESSAGES = {
    "model": "claude-fable-5-1",
    "max_tokens": 9,
    "messages": [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "cG5n"}]},
    ],
    "thinking": {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}},
    "tool_choice": {"type": "tool", "name": "t"},
    "output_config": {"format": {"schema": {}}},
}
SOUND = [
    ("gemini", "/v1beta/models/gemini-3-pro:streamGenerateContent", GEMINI),
    ("gemini", "/v1beta/models/m:countTokens", {"contents": [{"parts": [TEXT]}]}),
    ("gemini", "/v1beta/models/m:embedContent", {"content": {"parts": [TEXT]}, "outputDimensionality": 2}),
    ("bedrock-converse", "/model/m/converse-stream", BEDROCK),
    ("bedrock-converse", "/model/cohere.embed/invoke", {"texts": ["a"], "output_dimension": 2}),
    ("openai-chat", "/v1/embeddings", {"model": "m", "input": ["a"], "dimensions": 2}),
    ("openai-responses", "/v1/responses", RESPONSES),
    ("openai-responses", "/v1/conversations", {"items": [{"role": "user", "content": "Hi", "id": "i"}]}),
    ("anthropic-messages", "/v1/messages", MESSAGES),
]


def status_for(name, path, body):
    wire = named_wire(name)()
    http = HttpRequest("POST", path, "", {"anthropic-version": "2023-06-01"}, json.dumps(body).encode())
    if not wire.is_model_request(http):
        return wire.auxiliary(http, "m").status
    request = wire.parse(http)
    reply = Reply("Fine.", (ToolCall("t", "{}", "b"),), "calls", "Hm.")
    return wire.render(
        ApiError("bad_request", message=request.refusal) if request.refusal else reply, request
    ).status


@pytest.mark.parametrize(("name", "path", "sound"), SOUND, ids=[path for _, path, _ in SOUND])
def test_any_value_in_any_place(name, path, sound):
    body = copy.deepcopy(sound)
    assert status_for(name, path, body) == 200
    statuses = set()
    for holder, key in list(places(body)):
        original = holder[key]
        for holder[key] in (None, True, -1, 0.5, "", "\ud83d", [], [None], [[]], {}, {"type": {}}):
            statuses.add(status_for(name, path, body))
        holder[key] = original
    assert statuses == {200, 400}
