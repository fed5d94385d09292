"""Tools that an MCP server provides. It needs version 2 of `mcp`."""

import asyncio
import functools
import json
from collections.abc import Collection

from mcp import Client, StdioServerParameters, types

from .messages import Json
from .tools import Tool

PATIENCE = 600.0
"""The seconds for which a server may leave a request unanswered."""


class McpServer:
    """A server at a URL, or one that is started by a command. It is connected to when it is needed."""

    def __init__(self, place: StdioServerParameters | str) -> None:
        self._place = place
        self._client: asyncio.Future[Client] | None = None
        self._lives: dict[asyncio.Future[Client], asyncio.Task[None]] = {}

    async def tools(self, guarded: Collection[str] = ()) -> list[Tool]:
        """`guarded` names those that need the owner's approval."""
        client, cursor = await asyncio.shield(self._connect()), None
        found: list[Tool] = []
        while True:
            page = await client.list_tools(cursor=cursor)
            for one in page.tools:
                run = functools.partial(self.call, one.name)
                found.append(
                    Tool(one.name, one.description or "", one.input_schema, run, one.name in guarded)
                )
            if not (cursor := page.next_cursor):
                return found

    async def call(self, name: str, arguments: Json) -> str:
        """A call that gets no result may have taken effect. So only the next one gets a new connection."""
        connection = self._connect()
        try:
            result = await (await asyncio.shield(connection)).call_tool(name, arguments)
        except Exception:
            self._drop(connection)
            raise
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise RuntimeError(text)
        return text

    async def close(self) -> None:
        for life in self._lives.values():
            life.cancel()
        await asyncio.gather(*self._lives.values(), return_exceptions=True)

    def _connect(self) -> asyncio.Future[Client]:
        if self._client is None:
            self._client = asyncio.get_running_loop().create_future()
            self._lives[self._client] = asyncio.create_task(self._live(self._client))
        return self._client

    def _drop(self, connection: asyncio.Future[Client]) -> None:
        if self._client is connection:
            self._client = None
            self._lives[connection].cancel()

    async def _live(self, connection: asyncio.Future[Client]) -> None:
        """The SDK's client has to be opened and closed by one task."""
        try:
            async with Client(self._place, read_timeout_seconds=PATIENCE) as client:
                connection.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            if not connection.done():
                connection.set_exception(OSError(f"The MCP server cannot be reached: {error!r}"))


def _text_of(block: types.ContentBlock) -> str:
    """The model is told of what it cannot be shown."""
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    if isinstance(block, types.ResourceLink):
        return f"[a link to {block.uri}]"
    return f"[{block.type} content, not shown]"
