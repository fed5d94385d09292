"""The official client reads the bedrock-converse wire, configured by nothing but the environment."""

import json
import os

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError, EventStreamError

from pytest_agentcontracts import HttpRequest, Message, OfferedTool, call, cut, error, reply, says, streamed
from pytest_agentcontracts._wires.bedrock import BedrockWire
from wires.scripted_wire import TEXT

pytestmark = pytest.mark.agent_wire("bedrock-converse")

USER = {"role": "user", "content": [{"text": "Hi"}]}
SPEC = {"name": "t", "description": "Does it.", "inputSchema": {"json": {"type": "object"}}}
TOOLS = {"tools": [{"toolSpec": SPEC}]}
ARN = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-5"


@pytest.fixture
def session(agent_world):
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    assert os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"] == agent_world.provider.base_url
    return boto3.Session()


@pytest.fixture
def client(session):
    made = session.client("bedrock-runtime", config=Config(retries={"total_max_attempts": 1}))
    yield made
    made.close()


def test_the_client_signs_with_the_fakes_credentials(agent_world, session, client):
    assert session.get_credentials().method == "env"
    agent_world.provider.script(says("Hello"))
    answer = client.converse(modelId=ARN, messages=[USER])
    assert answer["output"]["message"]["content"] == [{"text": "Hello"}]
    assert agent_world.journal.requests()[0].data["request"].model == ARN


@pytest.mark.parametrize("shape", [None, "shown_reasoning", "redacted_reasoning"])
def test_a_round_with_reasoning(agent_world, client, shape):
    agent_world.provider.script(reply(call("t", {"a": "東京"}), reasoning="Hm.", shape=shape), says(TEXT))
    first = client.converse(modelId="m", messages=[USER], toolConfig=TOOLS)
    said = first["output"]["message"]
    use = said["content"][-1]["toolUse"]
    assert (first["stopReason"], use["input"]) == ("tool_use", {"a": "東京"})
    assert ("Hm." in str(said)) == (shape == "shown_reasoning")
    assert said["content"][0]["reasoningContent"].get("redactedContent", b"").isascii()
    result = {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"json": {"ok": True}}]}}
    client.converse(
        modelId="m", messages=[USER, said, {"role": "user", "content": [result]}], toolConfig=TOOLS
    )
    request = agent_world.journal.requests()[-1].data["request"]
    assert request.offered == (OfferedTool("t", "Does it.", {"type": "object"}),)
    assert request.messages[1].reasoning == "Hm."
    assert request.messages[2] == Message("tool", '{"ok": true}', call_id=use["toolUseId"])


@pytest.mark.parametrize("dialect", [None, "unknown_field", "unknown_event"])
def test_a_stream(agent_world, client, dialect):
    whole = reply(call("t", {"a": 1}), text=TEXT, reasoning="Hm.", dialect=dialect)
    agent_world.provider.script(streamed(whole, framing="one_chunk") if dialect else whole)
    events = list(client.converse_stream(modelId="m", messages=[USER], toolConfig=TOOLS)["stream"])
    deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
    assert "".join(delta.get("text", "") for delta in deltas) == TEXT
    assert "".join(delta["toolUse"]["input"] for delta in deltas if "toolUse" in delta) == '{"a": 1}'
    assert events[-2] == {"messageStop": {"stopReason": "tool_use"}}
    assert events[-1]["metadata"]["usage"]["outputTokens"] > 0


def test_errors(agent_world, client):
    codes = {
        "rate_limit": "ThrottlingException",
        "unauthorized": "UnrecognizedClientException",
        "context_overflow": "ValidationException",
        "overloaded": "ServiceUnavailableException",
        502: "InternalServerException",
    }
    agent_world.provider.script(*map(error, codes), cut(says(TEXT), ending="error"))
    for code in codes.values():
        with pytest.raises(ClientError, match=code):
            client.converse(modelId="m", messages=[USER])
    with pytest.raises(EventStreamError, match="serviceUnavailableException"):
        list(client.converse_stream(modelId="m", messages=[USER])["stream"])


def test_the_other_endpoints(client):
    assert client.count_tokens(modelId="m", input={"converse": {"messages": [USER]}})["inputTokens"] > 0
    titan = client.invoke_model(modelId="amazon.titan-embed-text-v2:0", body='{"inputText": "Hi"}')
    assert len(json.load(titan["body"])["embedding"]) == 1024
    cohere = client.invoke_model(modelId="cohere.embed-english-v3", body='{"texts": ["a", "b"]}')
    assert len(json.load(cohere["body"])["embeddings"]) == 2


def parse(body, model="m"):
    return BedrockWire().parse(
        HttpRequest("POST", f"/model/{model}/converse", body=json.dumps(body).encode())
    )


def test_the_demands_on_the_answer():
    output = {"textFormat": {"structure": {"jsonSchema": {"schema": '{"type": "object"}'}}}}
    config = {**TOOLS, "toolChoice": {"tool": {"name": "t"}}}
    request = parse({"messages": [USER], "toolConfig": config, "outputConfig": output})
    assert (request.tool_choice, request.allowed_tools) == ("required", ("t",))
    assert request.response_schema == {"type": "object"}


USE = {"toolUse": {"toolUseId": "a", "name": "t", "input": {}}}
MESSAGES = {
    "user": USER,
    "said": {**USER, "role": "assistant"},
    "blank": {"role": "user", "content": [{"text": " "}]},
    "empty": {"role": "assistant", "content": []},
    "call": {"role": "assistant", "content": [{"text": " "}, USE]},
    "twins": {"role": "assistant", "content": [USE, USE]},
    "result": {"role": "user", "content": [{"toolResult": {"toolUseId": "a", "content": [{"text": ""}]}}]},
    "mute": {
        "role": "user",
        "content": [{"toolResult": {"toolUseId": "a", "content": [], "status": "error"}}],
    },
}


@pytest.mark.parametrize(
    ("model", "story", "words"),
    [
        ("m", "said user user call result call result said", None),
        ("amazon.nova-pro", "said user", "must start with a user message"),
        ("anthropic.claude-opus-4-6", "user said", "prefill"),
        ("m", "blank", "messages.0.content.0 is blank"),
        ("m", "user empty user", "messages.1 is empty"),
        ("m", "user call user", "Expected toolResult blocks at messages.2.content"),
        ("m", "user result", "exceeds the number of toolUse"),
        ("m", "user twins result", "duplicate Ids"),
        ("m", "user call mute", "cannot be empty when status value is error"),
    ],
)
def test_history_rules(model, story, words):
    request = parse({"messages": [MESSAGES[step] for step in story.split()], "toolConfig": TOOLS}, model)
    assert request.refusal is None if words is None else words in request.refusal


def test_a_history_with_calls_needs_the_tools():
    assert "toolConfig" in parse({"messages": [USER, MESSAGES["call"], MESSAGES["result"]]}).refusal
