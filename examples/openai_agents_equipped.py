"""The OpenAI Agents SDK with all that it has: a sub-agent, usage, images, tools over MCP, and compaction.

    pytest --agent-runtime openai_agents_equipped.py

It has no fallback. It compacts by the number of items (`summarises`), and not on an overflow (`compaction`).
"""

import base64
from collections.abc import Iterable
from typing import Any

import pytest
from agents import OpenAIResponsesCompactionSession, RunResultStreaming, Session, Usage
from agents.mcp import MCPServerStreamableHttp
from openai_agents import OpenAIAgentsSession, Start

from pytest_agentcontracts import Caller

FEATURES = OpenAIAgentsSession.features | {"delegation", "usage", "images"}


@pytest.mark.parametrize(
    ("wire", "features"),
    [("openai-responses", FEATURES | {"summarises"}), ("openai-chat", FEATURES | {"mcp"})],
    ids=["responses", "mcp"],
)
class OpenAIAgentsEquipped(OpenAIAgentsSession):
    delegate_tool = "ask_helper"

    async def setup(self) -> None:
        await super().setup()
        self.counts: list[tuple[Usage, int, int]] = []
        self.agent.model_settings.include_usage = True  # the default at OpenAI's own address
        if "mcp" in self.features:
            guarded = {one.name: "always" if one.needs_approval else "never" for one in self.world.tools}
            server = MCPServerStreamableHttp({"url": self.world.url("mcp")}, require_approval=guarded)
            await server.connect()
            self.agent.tools, self.agent.mcp_servers = [], [server]
        helper = self.agent.clone(name="Helper").as_tool(
            self.delegate_tool, "Hands a task to a helper.", max_turns=self.world.max_rounds
        )
        self.agent.tools = [*self.agent.tools, helper]

    def history(self, session: str) -> Session:
        kept = super().history(session)
        if self.wire == "openai-chat":
            return kept
        return OpenAIResponsesCompactionSession(session, kept, client=self.client)

    async def run(
        self, prompt: str, caller: Caller, session: str = "conversation", images: Iterable[bytes] = ()
    ) -> str:
        urls = [f"data:image/png;base64,{base64.b64encode(one).decode()}" for one in images]
        pictures = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
        message: Any = {"role": "user", "content": [{"type": "input_text", "text": prompt}, *pictures]}
        return await self.stream([message] if pictures else prompt, caller, session)

    def begin(self, start: Start, session: str) -> RunResultStreaming:
        """A paused run comes back with what it has used so far."""
        result = super().begin(start, session)
        used = result.context_wrapper.usage
        self.counts.append((used, used.input_tokens, used.output_tokens))
        return result

    async def usage(self) -> tuple[int, int]:
        return (
            sum(used.input_tokens - before for used, before, _ in self.counts),
            sum(used.output_tokens - before for used, _, before in self.counts),
        )
