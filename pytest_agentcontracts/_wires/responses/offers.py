"""What a Responses request offers the model, and what it demands of the answer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ..neutral import OfferedTool, Reliance, Request
from ..openai_service import read_function, with_choice, with_format
from ..reading import Node, Refused
from .archive import Archive

SEARCH = "tool_search"


def with_offers(archive: Archive, request: Request, body: Node) -> Request:
    offered = {(tool.namespace, tool.name): tool for tool in _tools(body.get("tools", []))}
    with suppress(Refused):  # reading the history reports this, after the messages that came before it
        for item in archive.resolve(body):
            if item.get("type").value in ("tool_search_output", "additional_tools"):
                for tool in _tools(item.get("tools", [])):
                    offered[tool.namespace, tool.name] = replace(tool, deferred=False)
    text_format = body.get("text", {}).get("format", {})
    request = with_format(replace(request, offered=tuple(offered.values())), text_format, text_format)
    return replace(with_choice(request, body), relies_on=frozenset(_reliances(body)))


def _reliances(body: Node) -> Iterator[Reliance]:
    if any(tool.get("type", "").text.startswith("web_search") for tool in body.get("tools", [])):
        yield "web_search"
    managed = body.get("context_management")
    if isinstance(managed.value, list) and any(one.get("type").value == "compaction" for one in managed):
        yield "server_compaction"


def _tools(tools: Node) -> Iterator[OfferedTool]:
    for tool in tools:
        match kind := tool.get("type", "").text:
            case "function" | "custom":
                yield read_function(tool, kind)
            case "namespace":
                yield from (replace(one, namespace=tool["name"].text) for one in _tools(tool["tools"]))
            case "tool_search" if tool.get("execution").value == "client":
                description, schema = tool.get("description", "").text, tool.get("parameters", {}).of(dict)
                yield OfferedTool(SEARCH, description or None, schema or None, kind="client_search")
            case "tool_search":
                yield OfferedTool(SEARCH, kind="server_search")
            case _:
                yield OfferedTool(tool.get("name", kind).text, kind="mcp" if kind == "mcp" else "builtin")
