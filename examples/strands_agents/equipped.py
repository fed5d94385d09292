"""Strands Agents with all that it has: a sub-agent, a fallback, summaries, and tools over MCP.

pytest --agent-runtime equipped.py
"""

from collections.abc import Mapping
from typing import Any

import pytest
from adapter import Strands
from strands import Agent
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.hooks import BeforeInvocationEvent, BeforeToolCallEvent
from strands.models.routing import ModelRouter
from strands.tools.mcp import MCPClient

FEATURES = Strands.features | {"delegation", "fallback"}


@pytest.mark.parametrize("features", [FEATURES, FEATURES | {"mcp"}], ids=["functions", "mcp"])
class StrandsEquipped(Strands):
    delegate_tool = "ask_helper"
    max_attempts = 2 * Strands.max_attempts

    async def setup(self) -> None:
        await super().setup()
        self.requests: list[Any] = []
        self.agent.add_hook(
            lambda event: self.requests.append(event.invocation_context), BeforeInvocationEvent
        )

    async def usage(self) -> tuple[int, int]:
        """Only the count of a whole request includes sub-agents and summaries."""
        counts = [one.usage for one in self.requests]
        return sum(one["inputTokens"] for one in counts), sum(one["outputTokens"] for one in counts)

    def settings(self) -> dict[str, Any]:
        tools = (
            [MCPClient(url=self.world.url("mcp"))] if "mcp" in self.features else super().settings()["tools"]
        )
        helper = Agent(model=self.router(), tools=tools, callback_handler=None)
        helper.add_hook(self.interrupt_if_guarded, BeforeToolCallEvent)
        delegate = helper.as_tool(name=self.delegate_tool, description="Hands a task to a helper.")
        return {
            "model": self.router(),
            "tools": [*tools, delegate],
            "conversation_manager": SummarizingConversationManager(),
        }

    def router(self) -> ModelRouter:
        return ModelRouter([self.model(self.world.provider), self.model(self.world.fallback)])

    def is_side_request(self, body: Mapping[str, Any]) -> bool:
        """A request for a summary offers none of the agent's tools."""
        offered = body.get("toolConfig", {}).get("tools", ())
        return not any(one.get("toolSpec", {}).get("name") == "lookup" for one in offered)
