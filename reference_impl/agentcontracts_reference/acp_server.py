"""The agent behind the Agent Client Protocol, with the tools of the editor's MCP servers.

It needs the extra `acp`.
"""

import asyncio
import contextlib
import functools
import signal
import uuid
from collections.abc import Awaitable, Callable, Collection
from typing import Any, cast

import acp
from acp import schema
from mcp import StdioServerParameters

from .agent import Agent
from .errors import RoundLimitReached, TurnFailed
from .mcp_tools import McpServer
from .messages import Json, well_formed
from .provider import Provider
from .replicated.agent import DRAIN
from .screen import Ending
from .store import Records

_CHOICES = [
    schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once"),
    schema.PermissionOption(option_id="no", name="Reject", kind="reject_once"),
]


class AcpServer:
    """`guarded` names the tools that need the user's permission."""

    def __init__(self, provider: Provider, store: Records, guarded: Collection[str], max_rounds: int) -> None:
        self._build = functools.partial(Agent, provider, store, max_rounds=max_rounds)
        self._guarded = guarded
        self._agents: dict[str, Agent] = {}
        self._turns: dict[asyncio.Task[str], str] = {}
        self._servers: list[McpServer] = []

    async def serve(self) -> None:
        """Talk on standard input and output, until the editor hangs up."""
        with contextlib.suppress(NotImplementedError):  # on Windows
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._begin_to_drain)
        try:
            await acp.run_agent(cast(acp.Agent, self))
        finally:
            await asyncio.gather(*(server.close() for server in self._servers))

    def _begin_to_drain(self) -> None:
        asyncio.get_running_loop().remove_signal_handler(signal.SIGTERM)
        self._draining = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        """Wait for the running turns. One that is left dies as in a crash, so that it is no user's stop."""
        if self._turns:
            await asyncio.wait(list(self._turns), timeout=DRAIN)
            await asyncio.sleep(0.1)  # for the replies to go out
        signal.raise_signal(signal.SIGTERM)

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def initialize(self, **_: Any) -> acp.InitializeResponse:
        able = schema.AgentCapabilities(load_session=True)
        return acp.InitializeResponse(protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=able)

    async def new_session(self, mcp_servers: list[Any], **_: Any) -> acp.NewSessionResponse:
        await self._open(session_id := uuid.uuid4().hex, mcp_servers)
        return acp.NewSessionResponse(session_id=session_id)

    async def load_session(
        self, session_id: str, mcp_servers: list[Any], **_: Any
    ) -> acp.LoadSessionResponse:
        await self._open(session_id, mcp_servers)
        async with self._agents[session_id].session(session_id) as history:
            for message in history.messages:
                if message.text and message.role in ("user", "assistant"):
                    await self._update(session_id, _chunk(message.text, is_users=message.role == "user"))
        return acp.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> acp.PromptResponse:
        if session_id not in self._agents:
            raise acp.RequestError.invalid_params({"details": f"There is no session {session_id!r}."})
        text = "\n".join(
            block.text if block.type == "text" else getattr(block, "uri", "") for block in prompt
        )
        window = _Window(functools.partial(self._update, session_id))
        turn = asyncio.create_task(self._agents[session_id].run(text, session=session_id, caller=window))
        self._turns[turn] = session_id
        turn.add_done_callback(self._turns.pop)
        try:
            await turn
        except asyncio.CancelledError:
            return acp.PromptResponse(stop_reason="cancelled")
        except RoundLimitReached:
            return acp.PromptResponse(stop_reason="max_turn_requests")
        except (TurnFailed, OSError) as error:
            raise acp.RequestError.internal_error({"details": str(error)}) from None
        return acp.PromptResponse(stop_reason="end_turn")

    async def cancel(self, session_id: str, **_: Any) -> None:
        for turn, its_session in self._turns.items():
            if its_session == session_id:
                turn.cancel()

    async def _open(self, session_id: str, commands: list[Any]) -> None:
        if not all(isinstance(one, schema.McpServerStdio) for one in commands):
            raise acp.RequestError.invalid_params({"details": "Only MCP servers on stdio are supported."})
        servers = [McpServer(_command_of(one)) for one in commands]
        self._servers += servers
        tools = [tool for server in servers for tool in await server.tools(self._guarded)]
        self._agents[session_id] = self._build(tools, approve=functools.partial(self._ask, session_id))

    async def _ask(self, session_id: str, name: str, arguments: Json) -> bool:
        call = schema.ToolCallUpdate(tool_call_id=uuid.uuid4().hex, title=name, raw_input=arguments)
        answer = await self._editor.request_permission(
            session_id=session_id, tool_call=call, options=_CHOICES
        )
        return getattr(answer.outcome, "option_id", None) == "yes"

    async def _update(self, session_id: str, update: Any) -> None:
        await self._editor.session_update(session_id=session_id, update=update)


class _Window:
    """A turn's caller. ACP cannot take text back, so a reply's is sent once that reply is known to stay."""

    def __init__(self, update: Callable[[Any], Awaitable[None]]) -> None:
        self._update, self._text = update, ""

    async def text(self, piece: str) -> None:
        self._text += piece

    async def retract(self) -> None:
        self._text = ""

    async def call(self, id: str, name: str) -> None:
        await self._send_text()
        await self._update(schema.ToolCallStart(tool_call_id=id, title=name, status="in_progress"))

    async def result(self, id: str) -> None:
        await self._update(schema.ToolCallProgress(tool_call_id=id, status="completed"))

    async def end(self, how: Ending) -> None:
        if how == "completed":
            await self._send_text()

    async def _send_text(self) -> None:
        text, self._text = self._text, ""
        if text:
            await self._update(_chunk(text))


def _chunk(text: str, *, is_users: bool = False) -> Any:
    update = schema.UserMessageChunk if is_users else schema.AgentMessageChunk
    return update(content=schema.TextContentBlock(text=well_formed(text)))


def _command_of(server: schema.McpServerStdio) -> StdioServerParameters:
    variables = {one.name: one.value for one in server.env}
    return StdioServerParameters(command=server.command, args=server.args, env=variables)
