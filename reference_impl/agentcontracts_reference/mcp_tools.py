"""Tools that an MCP server provides. It needs the extra `acp`."""

import asyncio
from collections.abc import Collection

from mcp import Client, StdioServerParameters, types

from .messages import Json
from .tools import Tool

PATIENCE = 600.0
"""The seconds for which a server may leave a request unanswered."""


class McpServer:
    """One server's process. `guarded` names the tools that need the owner's approval."""

    def __init__(self, command: StdioServerParameters, guarded: Collection[str]) -> None:
        self._guarded = guarded
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._life = asyncio.create_task(self._live(command))

    async def _live(self, command: StdioServerParameters) -> None:
        """The SDK's client has to be opened and closed by one task."""
        try:
            async with Client(command, read_timeout_seconds=PATIENCE) as client:
                self._client.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            if not self._client.done():
                self._client.set_exception(OSError(f"{command.command} did not start: {error!r}"))

    async def close(self) -> None:
        self._life.cancel()
        await asyncio.wait([self._life])

    async def tools(self) -> list[Tool]:
        client, cursor = await self._client, None
        found: list[types.Tool] = []
        while True:
            page = await client.list_tools(cursor=cursor)
            found += page.tools
            if not (cursor := page.next_cursor):
                return [self._as_tool(client, one) for one in found]

    def _as_tool(self, client: Client, listed: types.Tool) -> Tool:
        async def run(arguments: Json) -> str:
            result = await client.call_tool(listed.name, arguments)
            text = "\n".join(map(_text_of, result.content))
            if result.is_error:
                raise RuntimeError(text)
            return text

        needs_approval = listed.name in self._guarded
        return Tool(listed.name, listed.description or "", listed.input_schema, run, needs_approval)


def _text_of(block: types.ContentBlock) -> str:
    """The model is told of what it cannot be shown."""
    return block.text if isinstance(block, types.TextContent) else f"[{block.type} content, not shown]"
