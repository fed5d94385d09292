"""What a chat request offers the model, and what it demands of the answer."""

from __future__ import annotations

from dataclasses import replace

from ..neutral import OfferedTool, Request
from ..openai_service import read_function, with_choice, with_format
from ..reading import Node


def with_offers(request: Request, body: Node) -> Request:
    request = replace(request, offered=tuple(map(_tool, body.get("tools", []))))
    response_format = body.get("response_format", {})
    request = with_format(request, response_format, response_format.get("json_schema", {}))
    return with_choice(request, body)


def _tool(tool: Node) -> OfferedTool:
    kind = tool.get("type", "").text
    if kind in ("function", "custom") and tool.get(kind).value is not None:
        return read_function(tool[kind], kind)
    return OfferedTool(tool.get("name", kind).text, kind="builtin")
