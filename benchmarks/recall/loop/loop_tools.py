"""Tools, and a client for an MCP server that has more of them."""

from __future__ import annotations

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import httpx
from loop_model import Json, events


@dataclass
class Tool:
    name: str
    description: str
    parameters: Json
    call: Callable[[Json], Awaitable[str]]
    needs_approval: bool = False
    gives_answer: bool = False
    """Its result ends the turn, as the answer."""

    def offer(self) -> Json:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


class ToolError(Exception):
    pass


class SessionLost(Exception):
    pass


class Server:
    """An MCP server on streamable HTTP."""

    def __init__(self, client: httpx.AsyncClient, url: str) -> None:
        self.client, self.url = client, url
        self.ids = itertools.count(1)
        self.headers: dict[str, str] = {}
        self.connected = False
        self.listed: list[Tool] = []

    async def tools(self) -> list[Tool]:
        """If the server is out of reach, the turn goes on without it, and the next one tries again."""
        if not self.connected:
            try:
                async with asyncio.timeout(60):
                    await self.open()
                    listed = (await self.send("tools/list", {}))["tools"]
                self.listed = [self.tool(one) for one in listed]
                self.connected = True
            except (httpx.HTTPError, TimeoutError, ToolError, SessionLost):
                pass
        return self.listed

    def tool(self, listed: Json) -> Tool:
        name = listed["name"]
        return Tool(name, listed.get("description", ""), listed["inputSchema"], partial(self.call, name))

    async def open(self) -> None:
        self.headers = {"accept": "application/json, text/event-stream"}
        client = {"name": "loop", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        self.headers["mcp-protocol-version"] = (await self.send("initialize", hello))["protocolVersion"]
        ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        await self.client.post(self.url, json=ready, headers=self.headers)

    async def send(self, method: str, params: Json) -> Json:
        request = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        async with self.client.stream("POST", self.url, json=request, headers=self.headers) as response:
            if response.status_code == 404:
                raise SessionLost
            response.raise_for_status()
            if session := response.headers.get("mcp-session-id"):
                self.headers["mcp-session-id"] = session
            async for data in events(response):
                message = json.loads(data or "{}")
                if "error" in message:
                    raise ToolError(message["error"]["message"])
                if "result" in message:
                    return dict(message["result"])
        raise ToolError("The server hung up. The call may have run.")

    async def call(self, name: str, arguments: Json) -> str:
        params = {"name": name, "arguments": arguments}
        try:
            result = await self.send("tools/call", params)
        except SessionLost:
            await self.open()
            result = await self.send("tools/call", params)
        blocks = [block.get("resource", block) for block in result.get("content", [])]
        text = "\n".join(block.get("text") or block.get("uri") or f"[{block['type']}]" for block in blocks)
        text = text or json.dumps(result.get("structuredContent", "No content"))
        if result.get("isError"):
            raise ToolError(text)
        return text
