"""The server's side of MCP: JSON-RPC, the handshake, and the methods for tools.

It does not use the official SDK. It runs in the runtime's own interpreter, where the version of ``mcp``, if
there is one, is the runtime's choice.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from ..tools import ToolSpec

Json = dict[str, Any]

REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""Those with a handshake. A client that probes for a later one is refused, and falls back to these."""

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602


class RpcError(Exception):
    """Raised by a method, in order to answer with a JSON-RPC error."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code

    def answer(self, request_id: object = None) -> Json:
        return {"jsonrpc": "2.0", "id": request_id, "error": {"code": self.code, "message": str(self)}}


class Server:
    """Serves one session. ``call`` gives a tool's result as the protocol has it."""

    def __init__(
        self, name: str, specs: Callable[[], list[ToolSpec]], call: Callable[[str, Json], Awaitable[Json]]
    ) -> None:
        self._name, self._specs, self._call = name, specs, call
        self._open: dict[str, asyncio.Task[None]] = {}
        """The requests that are being worked on, by their ids as JSON."""
        self._methods: dict[str, Callable[[Json], Awaitable[Json]]] = {
            "initialize": self._initialize,
            "ping": self._ping,
            "tools/list": self._list_tools,
            "tools/call": self._call_tool,
        }

    async def serve(self, incoming: AsyncIterator[str], send: Callable[[str], object]) -> None:
        """One message to a line, until the client hangs up. That cancels the requests that are open."""

        def reply(message: Json) -> None:
            send(json.dumps(message) + "\n")

        async with asyncio.TaskGroup() as requests:
            async for line in incoming:
                try:
                    message = _parse(line) if line.strip() else {}
                except RpcError as error:
                    reply(error.answer())
                    continue
                if "method" in message and "id" in message:
                    self._open[json.dumps(message["id"])] = requests.create_task(self._answer(message, reply))
                elif message.get("method") == "notifications/cancelled":
                    self._cancel(message.get("params"))
            for task in self._open.values():
                task.cancel()

    def _cancel(self, params: object) -> None:
        """A cancelled request gets no answer."""
        if isinstance(params, dict) and (task := self._open.pop(json.dumps(params.get("requestId")), None)):
            task.cancel()

    async def _answer(self, request: Json, reply: Callable[[Json], None]) -> None:
        try:
            if (method := self._methods.get(str(request["method"]))) is None:
                raise RpcError(METHOD_NOT_FOUND, "Method not found")
            result = await method(_object(request.get("params"), "params"))
            reply({"jsonrpc": "2.0", "id": request["id"], "result": result})
        except RpcError as error:
            reply(error.answer(request["id"]))
        finally:
            self._open.pop(json.dumps(request["id"]), None)

    async def _initialize(self, params: Json) -> Json:
        wanted = params.get("protocolVersion")
        return {
            "protocolVersion": wanted if wanted in REVISIONS else REVISIONS[-1],
            "capabilities": {"tools": {"listChanged": False}},
            "serverInfo": {"name": self._name, "version": "1"},
        }

    async def _ping(self, params: Json) -> Json:
        return {}

    async def _list_tools(self, params: Json) -> Json:
        return {
            "tools": [
                {"name": one.name, "description": one.description, "inputSchema": one.parameters}
                for one in self._specs()
            ]
        }

    async def _call_tool(self, params: Json) -> Json:
        if not isinstance(name := params.get("name"), str):
            raise RpcError(INVALID_PARAMS, "A call needs the name of a tool")
        return await self._call(name, _object(params.get("arguments"), "arguments"))


def _parse(line: str) -> Json:
    try:
        message = json.loads(line)
    except ValueError:
        raise RpcError(PARSE_ERROR, "Parse error") from None
    if not isinstance(message, dict):
        raise RpcError(INVALID_REQUEST, "A message must be an object")
    return message


def _object(value: object, name: str) -> Json:
    if value is not None and not isinstance(value, dict):
        raise RpcError(INVALID_PARAMS, f"{name} must be an object")
    return value or {}
