"""What recorded traffic and public reports show of OpenAI and Anthropic, as the official SDKs see it."""

import math

import httpx2
import openai
import pytest

from pytest_agentcontracts import ApiError, Reply, error
from wires.scripted_wire import CALLS, CHAT, KEY, MESSAGES, NAMES, RESPONSES, USER, Wire, payloads

THOUGHTFUL = Reply("Looking.", CALLS[:1], "calls", reasoning="Let me see.")
RESULT = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_1"}]}

either_way = pytest.mark.parametrize("stream", [False, True])


def assistant(answer):
    return {"role": "assistant", "content": [block.to_dict() for block in answer.content]}


@either_way
def test_responses_shows_reasoning_only_if_asked(stream):
    wire = Wire(RESPONSES)
    assert wire.ask(THOUGHTFUL, stream=stream).output[0].summary == []
    asked = wire.ask(THOUGHTFUL, stream=stream, reasoning={"summary": "auto"})
    assert [part.text for part in asked.output[0].summary] == ["Let me see."]


@either_way
@pytest.mark.parametrize(
    ("model", "thinking", "shown"),
    [
        ("m", None, ""),
        ("claude-opus-4-6", {"type": "adaptive"}, "Let me see."),
        ("claude-sonnet-5", {"type": "adaptive"}, ""),
        ("claude-sonnet-5", {"type": "adaptive", "display": "summarized"}, "Let me see."),
    ],
)
def test_anthropic_shows_thinking_only_if_asked(stream, model, thinking, shown):
    wire = Wire(MESSAGES)
    answer = wire.ask(THOUGHTFUL, stream=stream, model=model, thinking=thinking)
    assert answer.content[0].thinking == shown
    assert wire.parse([USER, assistant(answer), RESULT]).messages[1].reasoning == "Let me see."
    without = wire.parse([USER, {"role": "assistant", "content": assistant(answer)["content"][1:]}, RESULT])
    assert (without.refusal, without.messages[1].reasoning) == (None, None)


@either_way
@pytest.mark.parametrize(
    ("shape", "types"),
    [
        ("text_blocks", ["thinking", "text", "text", "tool_use"]),
        ("redacted_reasoning", ["redacted_thinking", "text", "tool_use"]),
        ("text_before_reasoning", ["text", "thinking", "tool_use"]),
        ("server_tool", ["thinking", "server_tool_use", "web_search_tool_result", "text", "tool_use"]),
    ],
)
def test_anthropics_shapes_come_back_as_the_same_message(stream, shape, types):
    wire = Wire(MESSAGES)
    answer = wire.ask(Reply("One two three", CALLS[:1], "calls", "Hm.", shape=shape), stream=stream)
    assert [block.type for block in answer.content] == types
    later = wire.parse([USER, assistant(answer), RESULT])
    assert (later.refusal, later.messages[1].text, later.messages[1].reasoning) == (
        None,
        "One two three",
        "Hm.",
    )


@either_way
def test_the_shapes_of_responses(stream):
    def output(shape):
        return Wire(RESPONSES).ask(Reply("One two three", shape=shape), stream=stream).output

    assert [item.phase for item in output("commentary")] == ["commentary", "final_answer"]
    assert [item.content[0].text for item in output("several_messages")] == ["One two", " three"]
    assert [item.type for item in output("server_tool")] == ["web_search_call", "message"]
    assert output("refusal")[0].content[0].refusal == "One two three"


@either_way
def test_a_chat_refusal_has_no_content(stream):
    message = Wire(CHAT).ask(Reply("I can't.", shape="refusal"), stream=stream).choices[0].message
    assert (message.content, message.refusal) == (None, "I can't.")


@pytest.mark.parametrize(("calls", "opens_with_it"), [(CALLS[:1], True), (CALLS, False)])
def test_a_chat_stream_opens_with_a_lone_call(calls, opens_with_it):
    first = payloads(Wire(CHAT).render(Reply("", calls, "calls"), stream=True).frames)[0]["choices"][0][
        "delta"
    ]
    assert (first["role"], "tool_calls" in first) == ("assistant", opens_with_it)


@pytest.mark.parametrize("failure", [error("context_overflow"), error(429, in_stream=True)])
def test_a_streamed_response_fails_inside_its_200(failure):
    wire = Wire(RESPONSES)
    response = wire.render(failure, stream=True)
    assert (response.status, payloads(response.frames)[-1]["type"]) == (200, "response.failed")
    with pytest.raises(openai.APIError) as caught:
        wire.ask(failure, stream=True)
    assert caught.value.code in ("context_length_exceeded", "rate_limit_exceeded")


@pytest.mark.parametrize("name", NAMES)
def test_request_ids_and_limits(name):
    wire = Wire(name)
    assert wire.ask(Reply("a"))._request_id != wire.ask(Reply("a"))._request_id
    assert any("ratelimit" in header for header in wire.render(Reply("a")).headers)
    assert (wire.render(ApiError("bad_request")).headers.get("x-should-retry") == "false") == (
        name == MESSAGES
    )


def test_white_space_beside_another_block_is_accepted():
    blocks = [{"type": "text", "text": " "}, {"type": "tool_use", "id": "call_1", "name": "t", "input": {}}]
    assert Wire(MESSAGES).parse([USER, {"role": "assistant", "content": blocks}, RESULT]).refusal is None


def test_newer_claudes_refuse_a_prefill_but_go_on_from_a_pause():
    wire, history = Wire(MESSAGES), [USER, {"role": "assistant", "content": "So"}]
    assert wire.parse(history, model="claude-haiku-4-5-20251001").refusal is None
    assert wire.parse(history, model="claude-opus-4-20250514").refusal is None
    assert "prefill" in wire.parse(history, model="claude-opus-4-6").refusal
    wire.render(Reply("So", stop="pause"))
    assert wire.parse(history, model="claude-opus-4-6").refusal is None


def test_newer_claudes_bind_thinking_to_what_came_before():
    wire, new = Wire(MESSAGES), {"model": "claude-fable-5-1", "system": "Be kind."}
    rest = [assistant(wire.ask(THOUGHTFUL, **new)), RESULT]
    marked = {
        "role": "user",
        "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}],
    }
    assert wire.parse([marked, *rest], **new).refusal is None
    changed = {**new, "system": "Be brief."}
    assert "different conversation" in wire.parse([USER, *rest], **changed).refusal
    assert "different conversation" in wire.parse([{**USER, "content": "Ho"}, *rest], **new).refusal
    assert wire.parse([USER, *rest], **{**changed, "model": "claude-fable-5"}).refusal is None
    dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert wire.parse([USER, *rest], thinking=dropping, **changed).refusal is None


def test_stored_reasoning_needs_the_id_of_its_message():
    wire = Wire(RESPONSES)
    reasoning, message = (item.to_dict() for item in wire.ask(Reply("Yes.", reasoning="Hm.")).output)
    assert wire.parse([USER, reasoning, message, USER]).refusal is None
    bare = {"role": "assistant", "content": "Yes."}
    assert "required following item" in wire.parse([USER, reasoning, bare, USER]).refusal


def test_another_vendors_model_is_not_held_to_openais_own_rules():
    history = [USER, {"role": "assistant", "content": "a", "tool_calls": []}, USER]
    assert Wire(CHAT).parse(history, model="mistral-large").refusal is None
    assert "empty array" in Wire(CHAT).parse(history, model="gpt-5").refusal


def test_a_background_response_is_queued_and_then_retrieved():
    wire = Wire(RESPONSES)
    queued = wire.ask(Reply("Done."), background=True)
    assert (queued.status, queued.output) == ("queued", [])
    assert wire.sdk.responses.retrieve(queued.id).output_text == "Done."
    with pytest.raises(openai.NotFoundError):
        wire.sdk.responses.retrieve("resp_unknown")


def test_a_conversation_keeps_the_history():
    wire = Wire(RESPONSES)
    conversations = wire.sdk.conversations
    name = conversations.create(items=[{**USER, "content": "Before"}]).id
    wire.ask(Reply("Hello"), conversation=name)
    assert [one.text for one in wire.parse(conversation=name).messages] == ["Before", "Hi", "Hello", "Hi"]
    items = list(conversations.items.list(name, limit=2))
    assert [item.content[0].text for item in items] == ["Hello", "Hi", "Before"]
    conversations.items.delete(items[0].id, conversation_id=name)
    assert len(wire.parse(conversation=name).messages) == 3
    conversations.delete(name)
    assert "not found" in wire.parse(conversation=name).refusal


@pytest.mark.parametrize("form", [openai.omit, "float"])
def test_embeddings_of_like_texts_lie_close(form):
    texts = ["the red order", "The order, red!", "a blue invoice"]
    answer = Wire(CHAT).sdk.embeddings.create(model="e", input=texts, encoding_format=form)
    first, same, other = (one.embedding for one in answer.data)
    assert (len(first), math.hypot(*first)) == (1536, pytest.approx(1))
    assert math.dist(first, same) < 1e-6 < math.dist(first, other)


def test_embeddings_of_tokens_and_of_nonsense():
    embeddings = Wire(CHAT).sdk.embeddings
    assert [len(embeddings.create(model="e", input=given).data) for given in ([1, 2], [[1], [2]])] == [1, 2]
    with pytest.raises(openai.BadRequestError, match="dimensions"):
        embeddings.create(model="e", input="a", dimensions=0)


def test_the_paths_of_azure_and_of_compatible_services():
    wire = Wire(CHAT)
    options = {"api_key": KEY, "http_client": httpx2.Client(transport=wire.transport)}
    azure = openai.AzureOpenAI(azure_endpoint="http://127.0.0.1", api_version="2025-01-01", **options)
    for client in azure, openai.OpenAI(base_url="http://127.0.0.1/api/v1", **options):
        wire.script.append(Reply("Hello"))
        assert (
            client.chat.completions.create(model="m", messages=[USER]).choices[0].message.content == "Hello"
        )
        assert client.embeddings.create(model="e", input="a").data
        assert [one.id for one in client.models.list()] == ["m"]
