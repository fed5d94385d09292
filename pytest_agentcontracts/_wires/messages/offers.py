"""What a Messages request offers the model, and what it demands of the answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..neutral import OfferedTool, Reliance, Request, ToolChoice
from ..reading import Node

_CHOICES: dict[str, ToolChoice] = {"none": "none", "any": "required", "tool": "required"}


def with_offers(request: Request, body: Node) -> Request:
    loaded = set(_references(body.get("messages", []).value))
    offered = [_tool(tool, loaded) for tool in body.get("tools", [])]
    offered += [OfferedTool(one.get("name", "mcp").text, kind="mcp") for one in body.get("mcp_servers", [])]
    choice = body.get("tool_choice", {})
    kind = choice.get("type", "auto").text
    output_format = body.get("output_config", {}).get("format", body.get("output_format", {}).value)
    schema = output_format.get("schema", {}).of(dict) or None
    return replace(
        request,
        offered=tuple(offered),
        tool_choice=_CHOICES.get(kind, "auto"),
        allowed_tools=(choice["name"].text,) if kind == "tool" else (),
        parallel_calls=choice.get("disable_parallel_tool_use").value is not True,
        response_schema=schema,
        json_mode=schema is not None,
        relies_on=frozenset(_reliances(body)),
    )


def _reliances(body: Node) -> Iterator[Reliance]:
    if any(tool.get("type", "").text.startswith("web_search") for tool in body.get("tools", [])):
        yield "web_search"
    if any(
        one["type"].text.startswith("compact") for one in body.get("context_management", {}).get("edits", [])
    ):
        yield "server_compaction"


def _tool(tool: Node, loaded: set[str]) -> OfferedTool:
    kind = tool.get("type", "custom").text
    name = tool.get("name", kind).text
    if kind != "custom":
        return OfferedTool(name, kind="server_search" if kind.startswith("tool_search") else "builtin")
    return OfferedTool(
        name,
        tool.get("description", "").text or None,
        tool.get("input_schema", {}).of(dict) or None,
        deferred=tool.get("defer_loading").value is True and name not in loaded,
    )


def _references(value: object) -> Iterator[str]:
    """The tools that a search has loaded. The service's own search and a client's nest them differently."""
    if isinstance(value, list):
        for one in value:
            yield from _references(one)
    elif isinstance(value, dict):
        if value.get("type") == "tool_reference":
            yield str(value.get("tool_name"))
        yield from _references(value.get("tool_references", value.get("content")))
