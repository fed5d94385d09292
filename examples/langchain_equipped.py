"""LangChain's `create_agent` with all that it has: a sub-agent, a fallback, tools over MCP, and summaries.

    pytest --agent-runtime langchain_equipped.py

It summarises at a threshold (`summarises`), and not on an overflow (`compaction`).
"""

from collections.abc import Mapping
from typing import Any

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelFallbackMiddleware, SummarizationMiddleware
from langchain.mcp import MCPAdapter
from langchain_agent import LangChainSession

FEATURES = LangChainSession.features | {"delegation", "fallback", "summarises"}


@pytest.mark.parametrize(
    ("wire", "features"),
    [("openai-responses", FEATURES), ("openai-chat", FEATURES | {"mcp"})],
    ids=["responses", "mcp"],
)
class LangChainEquipped(LangChainSession):
    delegate_tool = "ask_helper"
    steps = 4

    async def tools(self) -> list[Any]:
        is_served = "mcp" in self.features
        tools = await (MCPAdapter(self.world.url("mcp")).list_tools() if is_served else super().tools())
        helper = create_agent(self.model(), tools, middleware=self.middleware())

        async def ask_helper(task: str) -> str:
            """Hands a task to a helper."""
            state = await helper.ainvoke({"messages": [{"role": "user", "content": task}]})
            return str(state["messages"][-1].text)

        return [*tools, ask_helper]

    def middleware(self) -> list[AgentMiddleware[Any, Any]]:
        return [
            SummarizationMiddleware(self.model(), trigger=("messages", 30)),
            ModelFallbackMiddleware(self.model(self.world.fallback)),
            *super().middleware(),
        ]

    def is_side_request(self, body: Mapping[str, Any]) -> bool:
        return not body.get("tools")
