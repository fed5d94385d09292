"""Judges an agent that speaks the Agent Client Protocol as a host. Put its command into `command()`.

    pytest --agent-runtime adapter.py --agent-clock real

It needs the extra `acp`. Each prompt gets a session, whose id is the prompt's. ACP has no call for a status,
so that is read from the reply to `session/prompt`, and is gone after a restart.
"""

import asyncio
import os
import sys
from collections import defaultdict
from contextlib import AsyncExitStack
from typing import Any

import acp
from acp.schema import TextContentBlock

from agentcontracts_suites.host import HostCoreDriver, Result

STATES = {"end_turn": "succeeded", "cancelled": "cancelled"}


class Editor:
    """Keeps what the agent says in each session."""

    def __init__(self) -> None:
        self.said: defaultdict[str, str] = defaultdict(str)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if update.session_update == "agent_message_chunk":
            self.said[session_id] += getattr(update.content, "text", "")


class AcpAgent(HostCoreDriver):
    def command(self) -> list[str]:
        provider = self.world.provider
        options = ["--acp", "--base-url", provider.base_url, "--model", provider.model]
        return [sys.executable, "-m", "agentcontracts_reference", *options]

    async def setup(self) -> None:
        self.editor, self.running, self.home = Editor(), AsyncExitStack(), str(self.world.tmp_path)
        self.turns: dict[str, asyncio.Task[acp.PromptResponse]] = {}
        variables = {name: value for name, value in os.environ.items() if name.startswith("OPENAI_")}
        process = acp.spawn_agent_process(
            self.editor, *self.command(), env={**variables, "HOME": self.home}, cwd=self.home
        )
        self.agent, _ = await self.running.enter_async_context(process)
        await self.agent.initialize(protocol_version=acp.PROTOCOL_VERSION)

    async def teardown(self) -> None:
        await self.running.aclose()
        await asyncio.gather(*self.turns.values(), return_exceptions=True)

    async def submit(self, text: str) -> str:
        session = (await self.agent.new_session(cwd=self.home, mcp_servers=[])).session_id
        turn = self.agent.prompt(session_id=session, prompt=[TextContentBlock(text=text)])
        self.turns[session] = asyncio.create_task(turn)
        return session

    async def status(self, prompt: str) -> Result | None:
        if (turn := self.turns.get(prompt)) is None:
            return None
        if not turn.done():
            return Result(prompt, "in_flight")
        state = "failed" if turn.exception() else STATES.get(turn.result().stop_reason, "failed")
        return Result(prompt, state, text=self.editor.said[prompt])

    async def cancel(self, prompt: str) -> None:
        await self.agent.cancel(session_id=prompt)
