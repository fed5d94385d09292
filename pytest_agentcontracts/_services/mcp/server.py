"""The server's side of MCP: JSON-RPC, the handshake, and the methods for tools.

It does not use the official SDK. It runs in the runtime's own interpreter, where the version of ``mcp``, if
there is one, is the runtime's choice.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..tools import ToolSpec

Json = dict[str, Any]

REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""Those with a handshake."""

SESSIONLESS = "2026-07-28"
"""In this revision each request stands alone, and names the revision in its ``_meta``."""

_META = "io.modelcontextprotocol/"

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
INTERNAL_ERROR = -32603


class RpcError(Exception):
    """Raised by a method, in order to answer with a JSON-RPC error."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code

    def answer(self, request_id: object = None) -> Json:
        return {"jsonrpc": "2.0", "id": request_id, "error": {"code": self.code, "message": str(self)}}


@dataclass
class Style:
    """What the protocol leaves to a server, and whether any client has read its list to the end."""

    page_size: int | None = None
    sends_notifications: bool = False
    is_listed_in_full: bool = False


def is_sessionless(message: Json) -> bool:
    return f"{_META}protocolVersion" in _meta(message)


def _meta(message: Json) -> Json:
    params = message.get("params")
    meta = params.get("_meta") if isinstance(params, dict) else None
    return meta if isinstance(meta, dict) else {}


class Server:
    """Serves one session. ``call`` gives a tool's result as the protocol has it."""

    def __init__(
        self,
        name: str,
        specs: Callable[[], list[ToolSpec]],
        call: Callable[[str, Json], Awaitable[Json]],
        style: Style | None = None,
        on_discover: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._info, self._specs, self._call = {"name": name, "version": "1"}, specs, call
        self._style, self._on_discover = style or Style(), on_discover
        self._open: dict[str, asyncio.Task[None]] = {}
        """The requests that are being worked on, by their ids as JSON."""
        self._methods: dict[str, Callable[[Json], Awaitable[Json]]] = {
            "initialize": self._initialize,
            "server/discover": self._discover,
            "ping": self._ping,
            "logging/setLevel": self._ping,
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
            if self._style.sends_notifications and request["method"] == "tools/call":
                for name, params in _notifications(request):
                    reply({"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params})
            result = await method(_object(request.get("params"), "params"))
            if is_sessionless(request):
                result = {**result, "resultType": "complete", "_meta": {f"{_META}serverInfo": self._info}}
                if request["method"] in ("server/discover", "tools/list"):
                    result |= {"ttlMs": 0, "cacheScope": "private"}
            reply({"jsonrpc": "2.0", "id": request["id"], "result": result})
        except RpcError as error:
            reply(error.answer(request["id"]))
        finally:
            self._open.pop(json.dumps(request["id"]), None)

    async def _initialize(self, params: Json) -> Json:
        wanted = params.get("protocolVersion")
        notifies = self._style.sends_notifications
        return {
            "protocolVersion": wanted if wanted in REVISIONS else REVISIONS[-1],
            "capabilities": {"tools": {"listChanged": notifies}, **({"logging": {}} if notifies else {})},
            "serverInfo": self._info,
        }

    async def _discover(self, params: Json) -> Json:
        try:
            if self._on_discover:
                await self._on_discover()
        except Exception:  # as an older server answers, after which a client falls back to the handshake
            raise RpcError(METHOD_NOT_FOUND, "Method not found") from None
        return {"supportedVersions": [SESSIONLESS], "capabilities": {"tools": {}}}

    async def _ping(self, params: Json) -> Json:
        return {}

    async def _list_tools(self, params: Json) -> Json:
        specs, cursor = self._specs(), str(params.get("cursor") or "from-0").removeprefix("from-")
        if not cursor.isdecimal():
            raise RpcError(INVALID_PARAMS, "Invalid cursor")
        end = int(cursor) + (self._style.page_size or len(specs))
        tools = [
            {"name": one.name, "description": one.description, "inputSchema": one.parameters}
            for one in specs[int(cursor) : end]
        ]
        self._style.is_listed_in_full |= end >= len(specs)
        return {"tools": tools, **({"nextCursor": f"from-{end}"} if end < len(specs) else {})}

    async def _call_tool(self, params: Json) -> Json:
        if not isinstance(name := params.get("name"), str):
            raise RpcError(INVALID_PARAMS, "A call needs the name of a tool")
        return await self._call(name, _object(params.get("arguments"), "arguments"))


def _notifications(call: Json) -> Iterator[tuple[str, Json]]:
    """All that a server may send during this call. Without a session, that is only what was asked for."""
    if (token := _meta(call).get("progressToken")) is not None:
        yield "progress", {"progressToken": token, "progress": 1, "total": 2}
    if not is_sessionless(call):
        yield "message", {"level": "warning", "data": "The cache is cold."}
        yield "tools/list_changed", {}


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
