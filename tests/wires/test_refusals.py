"""Rules that depend on the cloud or the model, each beside a request that the live service takes."""

import json

import pytest

from pytest_agentcontracts import HttpRequest, Reply
from pytest_agentcontracts._wires.registry import codecs, wires

API = "/v1beta/models/gemini-2.5-flash:generateContent"
VERTEX = "/v1/projects/p/locations/l/publishers/google/models/gemini-2.5-flash:generateContent"
EXPRESS = "/v1beta1/publishers/google/models/gemini-2.5-flash:streamGenerateContent"
CONVERSE = "/model/m/converse"
HI, CALL = {"role": "user", "parts": [{"text": "Hi"}]}, {"functionCall": {"name": "t", "args": {}}}
RESULT = {"functionResponse": {"name": "t", "response": {}}}
CALLS = {"role": "model", "parts": [CALL, CALL]}
SPLIT = {"contents": [HI, CALLS, {"parts": [RESULT]}, {"parts": [RESULT]}]}
PREFILL = {"contents": [HI, {"role": "model", "parts": [{"text": "Well"}]}]}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}


def declaring(schema, member="parameters"):
    return {"contents": [HI], "tools": [{"functionDeclarations": [{"name": "t", member: schema}]}]}


def offering(*names):
    tools = [{"toolSpec": {"name": name, "inputSchema": {"json": {}}}} for name in names]
    return {"messages": [{"role": "user", "content": [{"text": "Hi"}]}], "toolConfig": {"tools": tools}}


def claude(*turns):
    roles = ["user", "assistant"] * len(turns)
    messages = [{"role": role, "content": turn} for role, turn in zip(roles, ["Hi", *turns], strict=False)]
    return {"model": "m", "max_tokens": 9, "messages": messages}


def post(path, body):
    return HttpRequest("POST", path, "", {"anthropic-version": "2023-06-01"}, json.dumps(body).encode())


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        (VERTEX, SPLIT, "number of function response parts"),
        (EXPRESS, SPLIT, "number of function response parts"),
        (API, SPLIT, None),
        (VERTEX, {"contents": [HI, CALLS, {"parts": [RESULT, RESULT]}, HI]}, None),
        (API.replace("2.5", "3.8"), PREFILL, "ending with a model turn"),
        (API.replace("2.5-flash", "3.5-flash-lite"), PREFILL, "ending with a model turn"),
        (API.replace("2.5", "3.5"), PREFILL, None),
        (API, {"contents": [HI, CALLS, {"parts": [RESULT, {"functionResponse": {"name": ""}}]}]}, "be empty"),
        (API, declaring({"properties": {"a": {"items": {"additionalProperties": False}}}}), "Unknown name"),
        (API, declaring({"type": ["string", "null"]}), "not repeating"),
        (API, declaring({"properties": {"const": {"type": "STRING"}}}), None),
        (API, declaring({"additionalProperties": False}, "parametersJsonSchema"), None),
        (VERTEX, declaring({"additionalProperties": False}), None),
        (VERTEX, declaring({"$schema": "x"}), "Unknown name"),
        (CONVERSE, offering(), "greater than or equal to 1"),
        (CONVERSE, offering("shop.refund"), "regular expression"),
        (CONVERSE, offering("a" * 65), "regular expression"),
        (CONVERSE, offering("shop-refund_2"), None),
        ("/v1/messages", claude([SEARCH]), None),
        ("/v1/messages", claude([SEARCH], "Go on."), "without a corresponding"),
        ("/v1/messages", claude([SEARCH, FOUND], "Go on."), None),
        ("/v1/messages", claude([FOUND], "Go on."), "corresponding `server_tool_use`"),
        ("/model/anthropic.claude/invoke", claude("Hello.", "Go on."), "anthropic_version"),
        ("/v1/responses", {"model": "m", "previous_response_id": "r", "conversation": "c"}, "exclusive"),
    ],
)
def test_the_request_is_refused_or_taken(path, body, words):
    http = post(path, body)
    [wire] = [one for _, one in codecs(wires()) if one.is_model_request(http)]
    refusal = wire.parse(http).refusal
    assert refusal is None if words is None else words in refusal


def test_a_stored_response_is_listed_cancelled_and_deleted():
    wire = wires()["openai-responses"]()

    def ask(method, path):
        response = wire.auxiliary(HttpRequest(method, f"/v1/responses/resp_00000001{path}"), "m")
        return response.status, json.loads(response.frames[0].data)

    wire.render(Reply("Hello."), wire.parse(post("/", {"model": "m", "input": "Hi", "background": True})))
    assert ask("GET", "/input_items")[1]["data"][0]["content"][0]["text"] == "Hi"
    assert [ask("POST", "/cancel")[1]["status"], ask("GET", "")[1]["status"]] == ["cancelled"] * 2
    assert [ask("DELETE", "")[0], ask("GET", "")[0]] == [200, 404]
