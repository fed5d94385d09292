"""The scripted tools as an MCP server, on any pair of streams. It needs the extra ``acp``."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator
from typing import Any, cast

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from .._kernel.core import Life
from .._kernel.fake import operate
from .tools import Tools

SERVER_NAME = "world"
_MARK = "\U0010fffd"


class ToolServer:
    """Serves the tools to one incarnation, over any number of connections.

    The protocol makes it the server's job to check arguments against the schema. So, unlike a tool that is
    called directly, these refuse arguments that do not fit, and a client is free to rely on that.
    """

    def __init__(self, tools: Tools, caller: Life) -> None:
        self.has_listed = False
        self._tools, self._caller = tools, caller

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Speak MCP's stdio transport, one message to a line, until the client hangs up."""
        server: Server[Any] = Server(SERVER_NAME, on_list_tools=self._list, on_call_tool=self._call)
        lines = cast(Any, _Lines(reader, writer))
        try:
            async with stdio_server(lines, lines) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* OSError:  # the client has died
            pass
        finally:
            writer.close()

    async def _list(self, context: object, params: object) -> types.ListToolsResult:
        self.has_listed = True
        return types.ListToolsResult(
            tools=[
                types.Tool(name=spec.name, description=spec.description, input_schema=spec.parameters)
                for spec in self._tools.specs()
            ]
        )

    async def _call(self, context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = params.arguments or {}
        if refusal := self._refusal(params.name, arguments):
            self._tools.world.note("tool.refused", f"{params.name}: {refusal}")
            return _result(refusal, is_error=True)
        try:
            return _result(await operate(self._caller, self._tools, "call", params.name, arguments))
        except Exception as error:
            return _result(str(error), is_error=True)

    def _refusal(self, name: str, arguments: dict[str, Any]) -> str | None:
        if name not in self._tools.names:
            return f"There is no tool {name!r}."
        schema = next(spec.parameters for spec in self._tools.specs() if spec.name == name)
        mismatch = best_match(Draft202012Validator(schema).iter_errors(arguments))
        return f"The arguments are invalid at {mismatch.json_path}: {mismatch.message}." if mismatch else None


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    """The SDK cannot write half of a surrogate pair, as a server in JavaScript does. So it writes a mark."""
    marked = re.sub("[\ud800-\udfff]", lambda half: f"{_MARK}{ord(half[0]):04x}", text)
    return types.CallToolResult(content=[types.TextContent(type="text", text=marked)], is_error=is_error)


class _Lines:
    """Two streams, as the text file that the SDK's transport reads and writes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.replace(_MARK, "\\u").encode())

    async def flush(self) -> None:
        await self._writer.drain()
