"""Tools, tool choice and response schemas read alike on every wire."""

import pytest

from pytest_agentcontracts import OfferedTool, Reply, ToolCall
from wires.scripted_wire import CHAT, MESSAGES, NAMES, RESPONSES, USER, Wire

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "weather", "description": "Tells it.", "parameters": SCHEMA}
TOOL = {
    CHAT: {"type": "function", "function": FUNCTION},
    RESPONSES: {"type": "function", **FUNCTION},
    MESSAGES: {"name": "weather", "description": "Tells it.", "input_schema": SCHEMA},
}


@pytest.mark.parametrize("name", NAMES)
def test_a_function(name):
    request = Wire(name).parse(tools=[TOOL[name]])
    assert request.offered == (OfferedTool("weather", "Tells it.", SCHEMA),)
    assert (request.tool_choice, request.json_mode, request.parallel_calls) == ("auto", False, True)


@pytest.mark.parametrize(
    ("name", "choice", "read"),
    [
        (CHAT, "none", ("none", ())),
        (CHAT, {"type": "function", "function": {"name": "a"}}, ("required", ("a",))),
        (CHAT, {"type": "allowed_tools", "allowed_tools": {"tools": [TOOL[CHAT]]}}, ("auto", ("weather",))),
        (RESPONSES, "required", ("required", ())),
        (RESPONSES, {"type": "function", "name": "a"}, ("required", ("a",))),
        (RESPONSES, {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "a"}]}, ("auto", ("a",))),
        (MESSAGES, {"type": "none"}, ("none", ())),
        (MESSAGES, {"type": "any"}, ("required", ())),
        (MESSAGES, {"type": "tool", "name": "a"}, ("required", ("a",))),
    ],
)
def test_tool_choice(name, choice, read):
    request = Wire(name).parse(tool_choice=choice)
    assert (request.tool_choice, request.allowed_tools) == read


@pytest.mark.parametrize(
    ("name", "settings", "schema"),
    [
        (CHAT, {"response_format": {"type": "json_object"}}, None),
        (CHAT, {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}, SCHEMA),
        (RESPONSES, {"text": {"format": {"type": "json_object"}}}, None),
        (RESPONSES, {"text": {"format": {"type": "json_schema", "schema": SCHEMA}}}, SCHEMA),
        (MESSAGES, {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}, SCHEMA),
        (MESSAGES, {"output_format": {"type": "json_schema", "schema": SCHEMA}}, SCHEMA),
    ],
)
def test_the_form_of_the_answer(name, settings, schema):
    request = Wire(name).parse(**settings)
    assert (request.json_mode, request.response_schema) == (True, schema)


@pytest.mark.parametrize("stream", [False, True])
def test_responses_searches_by_itself_for_a_deferred_tool_in_a_namespace(stream):
    wire, call = Wire(RESPONSES), ToolCall("weather", "{}", "c", namespace="sky")
    space = {"type": "namespace", "name": "sky", "tools": [{**TOOL[RESPONSES], "defer_loading": True}]}
    tools = [space, {"type": "tool_search"}]
    answer = wire.ask(Reply(calls=(call,), stop="calls"), stream=stream, tools=tools)
    assert [item.type for item in answer.output] == [
        "tool_search_call",
        "tool_search_output",
        "function_call",
    ]
    result = {"type": "function_call_output", "call_id": "c", "output": "ok"}
    later = wire.parse([result], tools=tools, previous_response_id=answer.id)
    assert (later.refusal, later.messages[1].calls) == (None, (call,))
    assert (wire.requests[0].offered[0].deferred, later.offered[0].deferred) == (True, False)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", ["tool_search_output", "function_call_output"])
def test_a_clients_search_on_responses(stream, kind):
    wire, call = Wire(RESPONSES), ToolCall("tool_search", '{"query": "sky"}', "c", search=True)
    tools = [{"type": "tool_search", "execution": "client", "parameters": SCHEMA}]
    (item,) = wire.ask(Reply(calls=(call,), stop="calls"), stream=stream, tools=tools).output
    assert (item.type, item.arguments) == ("tool_search_call", {"query": "sky"})
    result = {"type": kind, "call_id": "c", "execution": "client", "tools": [TOOL[RESPONSES]], "output": ""}
    later = wire.parse([USER, item.to_dict(), result], tools=tools)
    assert (later.refusal, later.messages[1].calls) == (None, (call,))
    assert ("weather" in later.tools) == (kind == "tool_search_output")


@pytest.mark.parametrize("stream", [False, True])
def test_anthropic_searches_by_itself_for_a_deferred_tool(stream):
    wire = Wire(MESSAGES)
    search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    tools = [{**TOOL[MESSAGES], "defer_loading": True}, search]
    answer = wire.ask(
        Reply(calls=(ToolCall("weather", "{}", "c"),), stop="calls"), stream=stream, tools=tools
    )
    blocks = [block.to_dict() for block in answer.content]
    assert [block["type"] for block in blocks] == ["server_tool_use", "tool_search_tool_result", "tool_use"]
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]}
    later = wire.parse([USER, {"role": "assistant", "content": blocks}, result], tools=tools)
    assert (later.refusal, later.offered[0].deferred) == (None, False)
