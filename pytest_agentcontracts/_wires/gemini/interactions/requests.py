"""Reading a request for an interaction."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Literal

from ...issued import Issued
from ...neutral import Message, OfferedTool, Request, ToolCall, ToolChoice
from ...reading import Node, Refused
from ...writing import Json
from ..requests import check_pairing, read_image, thought_behind

_CONTENT = ("text", "image", "audio", "video", "document")
_CHOICES: dict[str, ToolChoice] = {"none": "none", "any": "required"}


def _listed(node: Node) -> list[Node]:
    """A string is short for a text, and a lone object for a list of one."""
    if isinstance(node.value, str):
        return [replace(node, value={"type": "text", "text": node.value})]
    return [node] if isinstance(node.value, dict) else list(node)


def steps_in(given: Node) -> Iterator[Json]:
    """Bare content is the user's input."""
    for is_content, run in groupby(_listed(given), lambda one: one["type"].text in _CONTENT):
        values = [one.value for one in run]
        yield from [{"type": "user_input", "content": values}] if is_content else values


def settings_of(request: Request) -> Json:
    settings = request.body.get("generation_config")
    return settings if isinstance(settings, dict) else {}


def with_offers(request: Request, body: Node) -> Request:
    choice = body.get("generation_config", {}).get("tool_choice", "auto")
    limits = choice.get("allowed_tools", {}) if isinstance(choice.value, dict) else None
    mode = choice if limits is None else limits.get("mode", "auto")
    formats = _listed(body.get("response_format", []))
    as_json = [one for one in formats if one.get("mime_type").value == "application/json"]
    return replace(
        request,
        offered=tuple(map(_tool, body.get("tools", []))),
        tool_choice=_CHOICES.get(mode.text, "auto"),
        allowed_tools=() if limits is None else tuple(one.text for one in limits.get("tools", [])),
        json_mode=bool(as_json),
        response_schema=next((one.get("schema", {}).of(dict) for one in as_json), None) or None,
    )


def _tool(tool: Node) -> OfferedTool:
    if (kind := tool["type"].text) != "function":
        return OfferedTool(kind, kind="mcp" if kind == "mcp_server" else "builtin")
    schema = tool.get("parameters", {}).of(dict)
    return OfferedTool(tool["name"].text, tool.get("description", "").text or None, schema or None)


def history(issued: Issued, body: Node) -> Iterator[Message]:
    if instructions := body.get("system_instruction", "").text:
        yield Message("system", instructions)
    messages: list[Message] = []
    for step in body["input"]:
        if message := _message(step, issued):
            messages.append(message)
            yield message
    if not messages:
        raise Refused("Missing input.")
    turns = [list(run) for _, run in groupby(messages, lambda one: one.role == "assistant")]
    for before, after in pairwise([[], *turns, []]):
        # Quoted in googleapis/python-genai#3003. No report shows that a call has to be answered at all.
        if results := sum(one.role == "tool" for one in after):
            check_pairing(sum(len(one.calls) for one in before), results)


def _message(step: Node, issued: Issued) -> Message | None:
    """``None`` for the steps of the service's own tools."""
    match step["type"].text:
        case "user_input":
            return _content("user", step.get("content", []))
        case "system_input":
            return _content("system", step.get("content", []))
        case "model_output":
            return _content("assistant", step.get("content", []))
        case "thought":
            return Message("assistant", reasoning=thought_behind(step.get("signature", "").text, issued))
        case "function_call":
            arguments = json.dumps(step.get("arguments", {}).of(dict), ensure_ascii=False)
            return Message("assistant", calls=(ToolCall(step["name"].text, arguments, step["id"].text),))
        case "function_result":
            if not step.get("name", "").text:  # tried live in robocurve/inspect-robots#380
                raise Refused("Invalid input received.")
            result = step["result"]
            if isinstance(result.value, dict):
                result = replace(result, value=json.dumps(result.value, ensure_ascii=False))
            return replace(_content("tool", result), call_id=step["call_id"].text)
    return None


def _content(role: Literal["system", "user", "assistant", "tool"], content: Node) -> Message:
    parts = _listed(content)
    images = [one for one in parts if one.get("type").value == "image" and one.get("data").value]
    text = "".join(one.get("text", "").text for one in parts)
    return Message(role, text, images=tuple(map(read_image, images)))
