import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentcontracts._wires.neutral import ApiError, Image, Message, Reply, ToolCall
from wires.scripted_wire import CALLS, CHAT, MESSAGES, NAMES, RESPONSES, USER, Wire

PNG = "data:image/png;base64,cG5n"
PICTURES = {
    CHAT: {"type": "image_url", "image_url": {"url": PNG}},
    RESPONSES: {"type": "input_image", "image_url": PNG},
    MESSAGES: {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "cG5n"}},
}
TOOLS = {
    CHAT: [{"type": "function", "function": {"name": "t"}}, {"type": "web_search"}],
    RESPONSES: [{"type": "function", "name": "t"}, {"type": "web_search"}],
    MESSAGES: [{"name": "t", "input_schema": {}}, {"type": "web_search_20250305", "name": "web_search"}],
}
THOUGHTFUL = Reply("Looking.", CALLS[:1], "calls", reasoning="Let me see.")


def calls(name, *ids):
    function = {"name": "t", "arguments": "{}"}
    if name == RESPONSES:
        return [{"type": "function_call", "call_id": each, **function} for each in ids]
    if name == CHAT:
        made = [{"id": each, "type": "function", "function": function} for each in ids]
        return [{"role": "assistant", "content": None, "tool_calls": made}]
    uses = [{"type": "tool_use", "id": each, "name": "t", "input": {}} for each in ids]
    return [{"role": "assistant", "content": uses}]


def result(name, call_id, text="ok"):
    if name == RESPONSES:
        return {"type": "function_call_output", "call_id": call_id, "output": text}
    if name == CHAT:
        return {"role": "tool", "tool_call_id": call_id, "content": text}
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": text}]}


def history(name, story):
    """``call:a,b result:a user``, after a first prompt."""
    items = [USER]
    for step in story.split():
        kind, _, ids = step.partition(":")
        if kind == "call":
            items += calls(name, *ids.split(","))
        else:
            items.append(result(name, ids) if kind == "result" else USER)
    return items


def rich_body(name):
    def text(words):
        return {"type": "input_text" if name == RESPONSES else "text", "text": words}

    items = [
        {"role": "user", "content": [text("Look"), PICTURES[name]]},
        {"role": "assistant", "content": "Sure."},
        *calls(name, "a", "b"),
        result(name, "b", [text("B")]),
        result(name, "a", ""),
    ]
    if name == CHAT:
        return Wire(name).body([{"role": "developer", "content": "Be kind."}, *items], tools=TOOLS[name])
    system = {"instructions": "Be kind."} if name == RESPONSES else {"system": [text("Be kind.")]}
    return Wire(name).body(items, tools=TOOLS[name], **system)


@pytest.mark.parametrize("name", NAMES)
def test_every_wire_reads_as_the_same_history(name):
    request = Wire(name).read(json.dumps(rich_body(name)).encode())
    assert (request.refusal, request.model, request.tools) == (None, "m", ("t", "web_search"))
    assert request.messages == (
        Message("system", "Be kind."),
        Message("user", "Look", images=(Image("image/png", b"png"),)),
        Message("assistant", "Sure.", (ToolCall("t", "{}", "a"), ToolCall("t", "{}", "b"))),
        Message("tool", "B", call_id="b"),
        Message("tool", "", call_id="a"),
    )


UNANSWERED = ("did not have response messages", "No tool output found", "without `tool_result`")
PAIRINGS = {
    "call:a result:a user user": (None, None, None),
    "call:a": UNANSWERED,
    "call:a user": UNANSWERED,
    "call:a,b result:a": UNANSWERED,
    "call:a result:a call:a": UNANSWERED,
    "call:a user result:a": (UNANSWERED[0], None, UNANSWERED[2]),
    "result:a": ("must be a response", "No tool call found", "unexpected `tool_use_id`"),
    "call:a result:a result:b": ("not found in", "No tool call found", "unexpected `tool_use_id`"),
    "call:a result:a result:a": ("Duplicate value", None, "a single result"),
    "call:a,a result:a result:a": ("Duplicate value", None, "must be unique"),
    "call:a result:a call:a result:a": (None, None, None),
    "call: result:": (None, "empty string", "should match pattern"),
}


def assert_refusal(request, words):
    if words is None:
        assert request.refusal is None
    else:
        assert words in (request.refusal or "")


@pytest.mark.parametrize("story", PAIRINGS)
@pytest.mark.parametrize("name", NAMES)
def test_pairing(name, story):
    request = Wire(name).parse(history(name, story))
    assert_refusal(request, PAIRINGS[story][[CHAT, RESPONSES, MESSAGES].index(name)])
    assert request.messages[0] == Message("user", "Hi")


@pytest.mark.parametrize(
    ("name", "rest", "words"),
    [
        (CHAT, [{"role": "assistant", "content": ""}, USER], None),
        (CHAT, [{"role": "assistant", "content": None}, USER], "got null"),
        (CHAT, [{"role": "assistant", "content": "a", "tool_calls": []}], "empty array"),
        (CHAT, [{"role": "robot", "content": "a"}], "not a supported value"),
        (CHAT, [{"role": "user", "content": "\ud83d\0"}], None),
        (RESPONSES, [{"role": "assistant", "content": ""}, USER], None),
        (RESPONSES, [{"type": "web_search_call", "id": "ws_1"}], None),
        (MESSAGES, [{"role": "assistant", "content": []}], None),
        (MESSAGES, [{"role": "assistant", "content": []}, USER], "messages.1: all messages must have"),
        (MESSAGES, [{"role": "user", "content": [{"type": "text", "text": ""}]}], "must be non-empty"),
        (MESSAGES, [{"role": "user", "content": " "}], "non-whitespace"),
        (MESSAGES, [{"role": "user", "content": "\ud83d"}], "no low surrogate"),
    ],
)
def test_content(name, rest, words):
    assert_refusal(Wire(name).parse([USER, *rest]), words)


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"anthropic-version": "2031-01-01"}, None),
        ({}, "anthropic-version: header is required"),
        ({"anthropic-version": "v1"}, 'anthropic-version: "v1" is not a valid version'),
    ],
)
def test_anthropic_wants_a_version(headers, refusal):
    wire = Wire(MESSAGES)
    assert wire.read(json.dumps(wire.body()).encode(), headers).refusal == refusal


@pytest.mark.parametrize(
    ("strict", "schema", "words"),
    [
        (False, {}, None),
        (True, {"required": ["a"], "additionalProperties": False}, None),
        (True, {"required": ["a"]}, "'additionalProperties' is required"),
        (True, {"additionalProperties": False}, "Missing 'a'"),
    ],
)
@pytest.mark.parametrize("name", [CHAT, RESPONSES])
def test_a_strict_tool_needs_a_closed_schema(name, strict, schema, words):
    parameters = {"type": "object", "properties": {"a": {"type": "string"}}, **schema}
    function = {"name": "t", "strict": strict, "parameters": parameters}
    tool = {"type": "function", **({"function": function} if name == CHAT else function)}
    assert_refusal(Wire(name).parse(tools=[tool]), words)


def test_a_chat_call_has_a_known_type():
    items = history(CHAT, "call:a result:a")
    items[1]["tool_calls"][0]["type"] = "functionfunction"
    assert_refusal(Wire(CHAT).parse(items), "'messages[1].tool_calls[0].type'")


@pytest.mark.parametrize("name", NAMES)
def test_required_members(name):
    wire = Wire(name)
    required = ["model", "input" if name == RESPONSES else "messages"] + ["max_tokens"] * (name == MESSAGES)
    for member in required:
        body = {key: value for key, value in wire.body().items() if key != member}
        assert_refusal(wire.read(json.dumps(body).encode()), member)
    assert wire.parse([]).refusal


@pytest.mark.parametrize("name", NAMES)
def test_bodies_that_are_not_json(name):
    for raw in (b"", b"{", b"[]", b'{"model": "\xff"}', b'{"model": NaN}', b"[" * 100_000):
        assert_refusal(Wire(name).read(raw), "JSON")


@pytest.mark.parametrize("stream", [False, True])
def test_anthropic_wants_its_thinking_back(stream):
    wire = Wire(MESSAGES)
    enabled = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    thinking, *rest = [block.to_dict() for block in wire.ask(THOUGHTFUL, stream=stream, **enabled).content]

    def send(blocks, *later):
        return wire.parse(
            [USER, {"role": "assistant", "content": blocks}, result(MESSAGES, "call_1"), *later], **enabled
        )

    intact = send([thinking, *rest])
    assert (intact.refusal, intact.messages[1].reasoning) == (None, "Let me see.")
    for blocks, words in [
        (rest, "Expected `thinking`"),
        ([*rest, thinking], "Expected `thinking`"),
        ([{**thinking, "signature": ""}, *rest], "Invalid `signature`"),
        ([{**thinking, "thinking": "Other."}, *rest], "Invalid `signature`"),
    ]:
        assert_refusal(send(blocks), words)
        assert send(blocks).messages[1].reasoning is None
    assert_refusal(send(rest, {"role": "assistant", "content": "Done."}, USER), None)


def first_response(**settings):
    wire = Wire(RESPONSES)
    return wire, json.loads(wire.render(THOUGHTFUL, **settings).frames[0].data)


def without(item, member):
    return {key: value for key, value in item.items() if key != member}


def test_responses_wants_its_reasoning_back():
    wire, response = first_response()
    reasoning, text, call = response["output"]
    references = [{"type": "item_reference", "id": reasoning["id"]}, {"id": text["id"]}, {"id": call["id"]}]
    for items, words, seen in [
        ([reasoning, text, call], None, "Let me see."),
        (references, None, "Let me see."),
        ([without(reasoning, "encrypted_content"), call], None, "Let me see."),
        ([without(reasoning, "id"), without(call, "id")], None, "Let me see."),
        ([without(call, "id")], None, None),
        ([text, call], "without its required 'reasoning'", None),
        ([call, reasoning], "without its required 'reasoning'", None),
        ([{**reasoning, "encrypted_content": "x"}, call], "could not be verified", None),
    ]:
        request = wire.parse([USER, *items, result(RESPONSES, "call_1")])
        assert_refusal(request, words)
        assert request.messages[-2 if len(request.messages) > 1 else 0].reasoning == seen


def test_a_previous_response_brings_its_history_but_not_its_instructions():
    wire, response = first_response(instructions="Be kind.")
    chained = {"previous_response_id": response["id"]}
    request = wire.parse([result(RESPONSES, "call_1")], **chained)
    assert request.refusal is None
    assert request.messages == (
        Message("user", "Hi"),
        Message("assistant", "Looking.", CALLS[:1], reasoning="Let me see."),
        Message("tool", "ok", call_id="call_1"),
    )
    second = json.loads(wire.codec.render(Reply("Done."), request).frames[0].data)
    assert wire.parse(previous_response_id=second["id"]).messages[:3] == request.messages
    assert_refusal(wire.parse(**chained), "No tool output found")
    assert_refusal(wire.parse(response["output"], **chained), "Duplicate item")


@pytest.mark.parametrize(("kind", "prefix"), [("message", "msg"), ("function_call", "fc")])
def test_an_item_id_has_the_prefix_of_its_type(kind, prefix):
    wire, response = first_response()
    output = [one | {"id": "made_up"} if one["type"] == kind else one for one in response["output"]]
    history = [USER, *output, result(RESPONSES, "call_1")]
    assert_refusal(wire.parse(history), f"begins with '{prefix}'")
    assert_refusal(wire.parse(history, model="qwen3"), None)


def test_nothing_is_kept_with_store_false():
    wire, response = first_response(store=False)
    reasoning = response["output"][0]
    assert_refusal(wire.parse(previous_response_id=response["id"]), "not found")
    assert_refusal(wire.parse([{"id": reasoning["id"]}]), "not found")
    assert_refusal(wire.parse([without(reasoning, "encrypted_content")]), "not persisted")
    assert_refusal(wire.parse([USER, *response["output"], result(RESPONSES, "call_1")]), None)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


WORDS = st.sampled_from(
    ["type", "id", "role", "content", "text", "tool", "reasoning", "thinking", "tool_result"]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(0.5) | st.just("\ud83d") | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize("name", NAMES)
@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(value=ANY_JSON)
def test_any_value_in_any_place_is_read_or_refused(name, value):
    body = copy.deepcopy(rich_body(name))
    body.update(stream=True, stream_options={}, thinking={}, previous_response_id=None, conversation=None)
    for holder, key in list(places(body)):
        original, holder[key] = holder[key], value
        wire = Wire(name)
        request = wire.read(json.dumps(body).encode())
        holder[key] = original
        assert all(isinstance(message.text, str) for message in request.messages)
        if key in ("model", "role") and not isinstance(value, str):
            assert request.refusal
        answer = ApiError("bad_request", message=request.refusal) if request.refusal else Reply("Fine.")
        assert wire.codec.render(answer, request).frames
