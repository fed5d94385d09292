"""The official client reads the gemini wire, configured by nothing but the environment."""

import copy
import json
import os
from dataclasses import replace

import httpx
import openai
import pytest
from google import genai
from google.genai import errors, types

from agentcontracts_reference.adapter.turn import ReferenceGemini
from agentcontracts_reference.errors import ProviderError
from agentcontracts_reference.messages import Message as Prompt
from pytest_agentcontracts import HttpRequest, Message, OfferedTool, call, cut, error, reply, says
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._engine.registry import named_suite
from pytest_agentcontracts._wires.gemini import GeminiWire
from wires.scripted_wire import TEXT

pytestmark = pytest.mark.agent_wire("gemini")

USER = {"role": "user", "parts": [{"text": "Hi"}]}


@pytest.fixture
def client(agent_world):
    assert os.environ["GOOGLE_GEMINI_BASE_URL"] == agent_world.provider.base_url
    with genai.Client() as made:
        yield made


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_with_calls_and_signatures(agent_world, client, stream):
    orders = call("weather", {"city": "Zürich"}), call("weather", {"city": "東京"})
    agent_world.provider.script(reply(*orders, reasoning="Both."), says(TEXT))
    chat = client.chats.create(model=agent_world.provider.model)

    def send(message):
        return list(chat.send_message_stream(message)) if stream else [chat.send_message(message)]

    made = [one for chunk in send("Hi") for one in chunk.function_calls or []]
    assert [one.args for one in made] == [{"city": "Zürich"}, {"city": "東京"}]
    answer = send([types.Part.from_function_response(name="weather", response={"output": n}) for n in "12"])
    assert "".join(chunk.text for chunk in answer) == TEXT
    assert answer[-1].candidates[0].finish_reason == types.FinishReason.STOP
    _, ordered, *results = agent_world.journal.requests()[-1].data["request"].messages
    assert ordered.reasoning == "Both."
    assert results == [Message("tool", n, call_id=one.id) for n, one in zip("12", made, strict=True)]


def test_thoughts_are_shown_only_if_asked_for(agent_world, client):
    agent_world.provider.script(*[reply(text="Yes.", reasoning="Hm.")] * 2)
    asking = {"thinking_config": {"include_thoughts": True}}
    plain, asked = (
        client.models.generate_content(model="m", contents="Hi", config=one) for one in ({}, asking)
    )
    assert [(part.text, bool(part.thought_signature)) for part in plain.parts] == [("Yes.", True)]
    assert [(part.text, part.thought) for part in asked.parts] == [("Hm.", True), ("Yes.", None)]


def test_tools_and_schemas_are_read_as_json_schema(agent_world, client):
    agent_world.provider.script(says("{}"))
    schema = {"type": "OBJECT", "properties": {"tags": {"type": "ARRAY", "nullable": True, "min_items": 1}}}
    config = {
        "tools": [{"function_declarations": [{"name": "tag", "description": "Tags.", "parameters": schema}]}],
        "tool_config": {"function_calling_config": {"mode": "NONE"}},
        "response_mime_type": "application/json",
        "response_json_schema": {"type": "object"},
    }
    client.models.generate_content(model="m", contents="Hi", config=config)
    request = agent_world.journal.requests()[0].data["request"]
    read = {"type": "object", "properties": {"tags": {"type": ["array", "null"], "minItems": 1}}}
    assert request.offered == (OfferedTool("tag", "Tags.", read),)
    assert (request.tool_choice, request.response_schema) == ("none", {"type": "object"})


def test_a_hint_is_in_the_body_and_an_error_in_a_stream_is_raised(agent_world, client):
    agent_world.provider.script(error(429, retry_after=20), cut(says(TEXT), ending="error"))
    with pytest.raises(errors.ClientError, match="RESOURCE_EXHAUSTED") as caught:
        client.models.generate_content(model="m", contents="Hi")
    assert caught.value.details["error"]["details"][0]["retryDelay"] == "20s"
    assert "retry-after" not in caught.value.response.headers
    with pytest.raises(errors.ServerError, match="overloaded"):
        list(client.models.generate_content_stream(model="m", contents="Hi"))


def test_the_other_endpoints(agent_world, client):
    assert [one.name for one in client.models.list()] == [f"models/{agent_world.provider.model}"]
    assert client.models.count_tokens(model="m", contents="x" * 40).total_tokens == 10
    embedded = client.models.embed_content(
        model="e", contents=["a", "b"], config={"output_dimensionality": 8}
    )
    assert [len(one.values) for one in embedded.embeddings] == [8, 8]


def test_a_stream_without_sse_is_one_array_on_any_path(agent_world):
    provider = agent_world.provider
    provider.script(says(TEXT))
    url = f"{provider.base_url}/v1/projects/p/locations/l/publishers/google/models/m:streamGenerateContent"
    chunks = httpx.post(url, params={"key": provider.api_key}, json={"contents": [USER]}).json()
    assert "".join(chunk["candidates"][0]["content"]["parts"][0]["text"] for chunk in chunks) == TEXT


SIGNED = {"functionCall": {"name": "t"}, "thoughtSignature": "c2lnbmVk"}
CONTENTS = {
    "user": USER,
    "blank": {"role": "user", "parts": [{"text": ""}]},
    "empty": {"role": "model", "parts": []},
    "robot": {**USER, "role": "assistant"},
    "call": {"role": "model", "parts": [SIGNED]},
    "calls": {"role": "model", "parts": [SIGNED, {"functionCall": {"name": "t"}}]},
    "unsigned": {"role": "model", "parts": [{"function_call": {"name": "t"}}]},
    "result": {"role": "user", "parts": [{"function_response": {"name": "t", "response": {}}}]},
}


@pytest.mark.parametrize(
    ("model", "story", "words"),
    [
        ("gemini-3-pro", "blank calls result result user", None),
        ("gemini-3-pro", "user call call result result", None),
        ("gemini-3-pro", "user unsigned result user", None),
        ("gemini-2.5-pro", "user unsigned result", None),
        ("gemini-3-pro", "user unsigned result call result", "missing a thought_signature"),
        ("m", "", "contents is not specified"),
        ("m", "user empty user", "contents[1].parts"),
        ("m", "user robot", "valid role"),
        ("m", "call result", "function call turn comes immediately after"),
        ("m", "user result", "function response turn comes immediately after"),
        ("m", "user calls result", "number of function response parts"),
        ("m", "user call user", "number of function response parts"),
    ],
)
def test_history_rules(model, story, words):
    body = json.dumps({"contents": [CONTENTS[step] for step in story.split()]}).encode()
    request = GeminiWire().parse(HttpRequest("POST", f"/v1beta/models/{model}:generateContent", body=body))
    assert request.refusal is None if words is None else words in request.refusal


class FallsBack(ReferenceGemini):
    async def run(self, prompt, caller):
        try:
            return await self.agent.provider.ask("", [Prompt("user", prompt)], [])
        except ProviderError:
            return await replace(self.agent.provider, model="other").ask("", [Prompt("user", prompt)], [])


def test_a_fallback_model_is_a_changed_request_though_only_its_path_differs():
    suite = copy.copy(named_suite("turn"))
    suite.preflight = None
    result = Judge(FallsBack).judge(suite, suite.contracts["turn.permanent_error_is_not_retried"], "404")
    assert result["verdict"] == "passed", result["message"]


def test_a_path_that_several_apis_have_is_answered_as_its_client_expects(agent_world):
    with openai.OpenAI() as client:
        assert [one.id for one in client.models.list()] == [agent_world.provider.model]
        assert client.embeddings.create(model="e", input="a").data
