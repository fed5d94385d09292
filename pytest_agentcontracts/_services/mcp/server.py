"""The official SDK's server, with the world's tools. It needs the extra ``acp``."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, cast

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ..tools import ToolSpec

_MARK = "\U0010fffd"
"""The SDK cannot write half of a surrogate pair, as a server in JavaScript does. So it writes this mark."""


class _Lines:
    """A connection, as the text file that the SDK's transport reads and writes."""

    def __init__(self, incoming: AsyncIterator[str], send: Callable[[str], object]) -> None:
        self._incoming, self._send = incoming, send

    def __aiter__(self) -> AsyncIterator[str]:
        return self._incoming

    async def write(self, text: str) -> None:
        self._send(text.replace(_MARK, "\\u"))

    async def flush(self) -> None:
        pass


async def serve(
    name: str,
    incoming: AsyncIterator[str],
    send: Callable[[str], object],
    specs: Callable[[], list[ToolSpec]],
    call: Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]],
) -> None:
    """Speak MCP, one message to a line, until the client hangs up. ``call`` gives a result as JSON."""

    async def on_list(context: object, params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=one.name, description=one.description, input_schema=one.parameters)
            for one in specs()
        ]
        return types.ListToolsResult(tools=tools)

    async def on_call(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await call(params.name, params.arguments or {})
        return types.CallToolResult.model_validate(
            result | {"content": list(map(_marked, result["content"]))}
        )

    server: Server[Any] = Server(name, on_list_tools=on_list, on_call_tool=on_call)
    lines = cast(Any, _Lines(incoming, send))
    async with stdio_server(lines, lines) as (messages, answers):
        await server.run(messages, answers, server.create_initialization_options())


def _marked(block: dict[str, Any]) -> dict[str, Any]:
    if "text" not in block:
        return block
    return block | {
        "text": re.sub("[\ud800-\udfff]", lambda half: f"{_MARK}{ord(half[0]):04x}", block["text"])
    }
