"""``world[Mcp]`` in a contract, and ``self.world.mcp`` in an adapter."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import itertools
import json
import secrets
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from ..._http.background import services
from ..._http.router import Exchange, HttpRequest, HttpResponse, WholeBody
from ..._kernel.context import Context
from ..._kernel.core import CALLER, Core, Life
from ..._kernel.fake import Fake, operate, operation
from ..._kernel.limits import MAX_REQUEST_BYTES
from ..._kernel.verdicts import Unsupported, unknown
from ..tools import Tools, ToolSpec
from .server import INTERNAL_ERROR, INVALID_REQUEST, SESSIONLESS, RpcError, Server, Style, is_sessionless
from .sessions import AnswerStream, OverHttp, Session, Stdio

SERVER_NAME = "world"
RELAY = str(Path(__file__).with_name("relay.py"))


class Mcp(Fake):
    """The scripted tools as a real MCP server. A driver with the feature ``mcp`` takes its tools from here.

    On Streamable HTTP it is at ``self.world.url("mcp")``. On stdio, ``await self.world.mcp.command()`` is the
    program to start. Each call is the point ``tool.call``, and a tool that fails gives ``isError``. A
    new session is the point ``mcp.connect``, and if that fails the server hangs up. If the point
    ``mcp.discover`` fails, the server does not announce the revision without sessions. A contract can also
    make the server itself go wrong::

        working = world.inject("tool.call", hold(after=True))
        turn = start(runtime.run("Charge the card."))
        await working.reached()
        world[Mcp].restart()

    The protocol makes it the server's job to check arguments against the schema. So, unlike a tool that is
    called directly, these refuse arguments that do not fit, and a client is free to rely on that.
    """

    name = "mcp"

    def __init__(
        self, world: Context, core: Core, tools: Tools, folder: Callable[[], Path], stir: Callable[[], None]
    ) -> None:
        super().__init__(world)
        self.listed_by: set[int] = set()
        """The incarnations that have fetched the list of tools."""
        self._core, self._tools, self._folder, self._stir = core, tools, folder, stir
        self._results: dict[str, list[dict[str, Any]]] = {}
        self._tasks: dict[Session, asyncio.Task[None]] = {}
        self._by_id: dict[str, OverHttp] = {}
        self._ids = (f"session-{number}" for number in itertools.count(1))
        self._calls, self._is_stalled = 0, False
        self._next_status: int | None = None
        self._style = Style()

    @classmethod
    def points(cls) -> list[str]:
        return ["mcp.connect", "mcp.discover"]

    # For contracts

    def restart(self) -> None:
        """The server dies with its sessions and its calls. A new one is there for whoever connects again."""
        self.note("restart", "the server dies, and a new one can be reached")
        self._is_stalled = False
        for session in self._by_id.values():
            session.close()
        services().soon(self._core.clock, functools.partial(self._end, list(self._tasks)))

    def stall(self) -> None:
        """Until a restart the server stays connected, and reads nothing."""
        self.note("stall", "the server stops reading")
        self._is_stalled = True

    def refuse_a_call(self, status: int) -> None:
        """On HTTP, the next call of a tool gets this status, as from a proxy. Its session lives on."""
        if not self._by_id:
            raise Unsupported("The runtime has no session with the MCP server on HTTP.")
        self._next_status = status

    def returns(self, name: str, *results: dict[str, Any]) -> None:
        """Give a tool's next results as the protocol has them: ``{"content": [], "isError": True}``."""
        if name not in self._tools.names:
            raise unknown("tool", name, self._tools.names)
        self._results[name] = list(results)

    def list_in_pages(self, size: int) -> None:
        """From now on the list of tools comes in pages of this many."""
        self._style.page_size = size

    @property
    def is_listed_in_full(self) -> bool:
        """Whether a client has fetched the last page."""
        return self._style.is_listed_in_full

    def send_notifications(self) -> None:
        """Before each result come progress, a log line, and news of a changed list."""
        self._style.sends_notifications = True

    @staticmethod
    def rpc_error(message: str) -> Exception:
        """For ``fail()`` at ``tool.call``: the call gets a JSON-RPC error, and no result with ``isError``."""
        return RpcError(INTERNAL_ERROR, message)

    # The two transports

    @operation(point=False)
    async def command(self) -> list[str]:
        """Starts the server on stdio. It can be run any number of times."""
        address, caller = self._folder() / f"mcp-{secrets.token_hex(4)}", self.world.caller()
        outside = self._core.clock.outside
        is_served = outside.is_served  # the relay may owe an answer, but then it is the world that is slow
        outside.is_served = lambda: is_served() or self._calls > 0 or self._is_stalled
        self._core.clock.page.note_listener(address)
        listening: list[object] = []

        async def listen() -> None:
            CALLER.set(caller)
            server = await asyncio.start_unix_server(
                lambda reader, writer: self._begin(Stdio(reader, writer, self._stir), caller),
                address,
                limit=MAX_REQUEST_BYTES,
            )
            listening.append(server)
            try:
                await self.world.until(lambda: False)  # which ends with the incarnation
            finally:
                server.close()
                address.unlink(missing_ok=True)

        services().soon(self._core.clock, lambda: services().spawn(listen()))
        await self.world.until(lambda: listening)
        return [sys.executable, "-I", "-S", RELAY, str(address)]

    async def serve(self, request: HttpRequest) -> Exchange:
        """Streamable HTTP, with sessions or without. It offers no stream for messages of its own."""
        self.world.admit()
        message = _message_in(request)
        session_id = request.headers.get("mcp-session-id")
        if request.method not in ("POST", "DELETE"):
            return _refusal(405, "Method not allowed")
        if self._is_stalled and not await self.world.until(lambda: not self._is_stalled, request.timeout):
            raise TimeoutError
        is_request = "id" in message and "method" in message
        stands_alone = is_sessionless(message) or request.headers.get("mcp-protocol-version") == SESSIONLESS
        if stands_alone and message and not is_request:
            return WholeBody(HttpResponse(status=202))
        if message.get("method") == "initialize" or stands_alone:
            session_id, caller = next(self._ids), self.world.caller()
            new = self._by_id[session_id] = OverHttp(self._core)
            services().soon(self._core.clock, lambda: self._begin(new, caller))
        if session_id is None or (request.method == "POST" and not message):
            return _refusal(400, "Bad request: a message needs JSON and a session")
        if (session := self._by_id.get(session_id)) is None or session.is_closed:
            self.note("unknown_session", "404")
            return _refusal(404, "Session not found")
        if request.method == "DELETE":
            services().soon(self._core.clock, lambda: self._end([session]))
            return WholeBody(HttpResponse())
        if message.get("method") == "tools/call" and self._next_status:
            status, self._next_status = self._next_status, None
            self.note("refused_call", str(status))
            return WholeBody(HttpResponse("upstream connect error", status=status))
        session.post(message)
        if not is_request:
            return WholeBody(HttpResponse(status=202))
        if stands_alone:  # closing the stream is how such a request is cancelled
            end = functools.partial(self._end, [session])
            return AnswerStream(session, message["id"], {}, lambda: services().soon(self._core.clock, end))
        return AnswerStream(session, message["id"], {"mcp-session-id": session_id})

    # On the services' loop

    def _begin(self, session: Session, caller: Life) -> None:
        CALLER.set(caller)
        self._tasks[session] = task = services().spawn(self._converse(session, caller))
        watch = services().spawn(self._end_with_its_client(session))
        task.add_done_callback(lambda _: watch.cancel())

    async def _end_with_its_client(self, session: Session) -> None:
        try:
            await self.world.until(lambda: False)
        finally:
            self._end([session])

    def _end(self, sessions: list[Session]) -> None:
        for session in sessions:
            session.close()
            if task := self._tasks.pop(session, None):
                task.cancel()

    async def _converse(self, session: Session, caller: Life) -> None:
        async def heard() -> AsyncIterator[str]:
            with contextlib.suppress(OSError):  # the client has died
                async for line in session.lines():
                    if self._is_stalled:
                        await self.world.until(lambda: not self._is_stalled)
                    yield line

        def specs() -> list[ToolSpec]:
            self.listed_by.add(caller.number)
            return self._tools.specs()

        try:
            await self.world.point("mcp.connect", lambda: asyncio.sleep(0), quiet=True, step=False)
        except Exception:
            session.close()
            return
        call = functools.partial(self._call, caller)
        await Server(SERVER_NAME, specs, call, self._style, self._discover).serve(heard(), session.send)

    async def _discover(self) -> None:
        await self.world.point("mcp.discover", lambda: asyncio.sleep(0), quiet=True, step=False)

    async def _call(self, caller: Life, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if fault := self._fault_in(name, arguments):
            self.world.note("tool.refused", f"{name}: {fault}")
            return _result(fault, is_error=True)
        self._calls += 1
        try:
            text = await operate(caller, self._tools, "call", name, arguments)
        except RpcError:
            raise
        except Exception as error:
            return _result(str(error), is_error=True)
        finally:
            self._calls -= 1
        if not self._results.get(name):
            return _result(text)
        scripted = self._results[name].pop(0)
        for run in self.world.journal.tool_calls():
            run.result = json.dumps(scripted) if run.result is text else run.result  # what the runtime gets
        return scripted

    def _fault_in(self, name: str, arguments: dict[str, Any]) -> str | None:
        schema = next((spec.parameters for spec in self._tools.specs() if spec.name == name), None)
        if schema is None:
            return f"There is no tool {name!r}."
        mismatch = best_match(Draft202012Validator(schema).iter_errors(arguments))
        return f"The arguments are invalid at {mismatch.json_path}: {mismatch.message}." if mismatch else None


def _result(text: str, *, is_error: bool = False) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def _message_in(request: HttpRequest) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(message := request.json(), dict):
            return message
    return {}


def _refusal(status: int, words: str) -> Exchange:
    return WholeBody(HttpResponse(RpcError(INVALID_REQUEST, words).answer(), status=status))
