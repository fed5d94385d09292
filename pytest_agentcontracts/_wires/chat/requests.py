"""Reading a chat request, and refusing what OpenAI refuses.

The rules rest on 400s that public bug reports quote. These are accepted, for want of such a report:
empty strings as content, arguments that are not JSON, one blank call id, and an id that a later round
uses again (gateways that number calls within a turn send those, and take them back).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..neutral import Message, ToolCall
from ..openai_service import check_strict_schema, is_another_vendors, non_empty, read_content, read_role
from ..reading import Node, Refused, place


def history(body: Node) -> Iterator[Message]:
    messages, is_openai = [], not is_another_vendors(body.get("model").value)
    for node in _non_empty_list(body["messages"]):
        if is_openai:
            _non_empty_list(node.get("tool_calls"))
        messages.append(_message(node))
        yield messages[-1]
    _check_pairing(messages)
    for tool in body.get("tools", []) if is_openai else ():
        check_strict_schema(tool.get("function", {}))


def _non_empty_list(node: Node) -> Node:
    if node.value == []:
        raise Refused(
            f"Invalid '{place(node.path)}': empty array. "
            "Expected an array with minimum length 1, but got an empty array instead."
        )
    return node


def _message(node: Node) -> Message:
    if node["role"].text == "tool":
        return read_content("tool", _content(node), node["tool_call_id"].text)
    if node["role"].text == "function":  # the older form of a result, which has no id to pair by
        return read_content("tool", node.get("content", ""))
    role = read_role(node)
    if role != "assistant":
        return read_content(role, _content(node))
    calls = _calls(node.get("tool_calls"))
    says_otherwise = calls or any(node.get(name).value for name in ("refusal", "function_call", "audio"))
    content = node.get("content", "") if says_otherwise else _content(node)
    return replace(read_content(role, content), calls=calls)


def _content(message: Node) -> Node:
    # Quoted in run-llama/llama_index#17555.
    if message.get("content").value is None:
        raise Refused("Invalid value for 'content': expected a string, got null.")
    return message["content"]


def _calls(calls: Node) -> tuple[ToolCall, ...]:
    return () if calls.value is None else tuple(_call(call) for call in calls)


def _call(call: Node) -> ToolCall:
    kind = call["type"].text
    if kind not in ("function", "custom"):
        raise Refused(f"Invalid value: '{kind}' is not a supported value for '{place(call.path)}.type'.")
    member = "input" if kind == "custom" else "arguments"
    # An empty name: quoted in continuedev/continue#11645.
    return ToolCall(non_empty(call[kind]["name"]), call[kind][member].text, call["id"].text)


def _check_pairing(messages: Sequence[Message]) -> None:
    called: list[str] = []
    answered: dict[str, int] = {}
    for index, message in enumerate(messages):
        if message.call_id is None:
            _check_answered(called, answered)
            called, answered = [call.id for call in message.calls], {}
        else:
            _check_result(message.call_id, index, called, answered)
            answered[message.call_id] = index
    _check_answered(called, answered)


def _check_answered(called: Sequence[str], answered: dict[str, int]) -> None:
    if missing := [call_id for call_id in called if call_id not in answered]:
        ids = ", ".join(missing)
        raise Refused(
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
            f"'tool_call_id'. The following tool_call_ids did not have response messages: {ids}"
        )


def _check_result(call_id: str, index: int, called: Sequence[str], answered: dict[str, int]) -> None:
    if not called:
        raise Refused(  # the misspelling is the service's
            "Invalid parameter: messages with role 'tool' must be a response to a preceeding message "
            "with 'tool_calls'."
        )
    if call_id not in called:
        raise Refused(
            f"Invalid parameter: 'tool_call_id' of '{call_id}' not found in 'tool_calls' of previous message."
        )
    # Quoted in agno-agi/agno#5116, for two results within one round.
    if call_id in answered:
        raise Refused(
            f"Invalid parameter: Duplicate value for 'tool_call_id' of '{call_id}', "
            f"in messages[{answered[call_id]}] and messages[{index}]."
        )
