"""Sub-agents, a handoff, a fallback, usage and MCP, as two real frameworks have them."""

import runpy
from pathlib import Path

from agents.mcp import MCPServerStdio
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.usage import RunUsage

EXAMPLES = Path(__file__).parents[2] / "examples"
_OpenAIAgents = runpy.run_path(str(EXAMPLES / "openai_agents.py"))["OpenAIAgents"]
_PydanticAI = runpy.run_path(str(EXAMPLES / "pydantic_ai_agent.py"))["PydanticAI"]


class OpenAIAgentsHelper(_OpenAIAgents):
    """Has a second agent as a tool."""

    features = {"delegation"}
    delegate_tool = "ask_stockroom"

    async def setup(self) -> None:
        await super().setup()
        helper = self.agent.clone(name="Stockroom", instructions="You know what is in stock.")
        tool = helper.as_tool(self.delegate_tool, "Ask the stockroom.", max_turns=self.world.max_rounds)
        self.agent = self.agent.clone(tools=[*self.agent.tools, tool])


class OpenAIAgentsHandoff(_OpenAIAgents):
    features = {"delegation"}
    delegate_tool = "transfer_to_stockroom"

    async def setup(self) -> None:
        await super().setup()
        helper = self.agent.clone(name="stockroom", instructions="You know what is in stock.")
        self.agent = self.agent.clone(handoffs=[helper])


class PydanticAIFallback(_PydanticAI):
    """Has a `FallbackModel` on another vendor's API, and reports each run's usage."""

    features = {"fallback", "usage"}
    fallback_wire = "anthropic-messages"

    async def setup(self) -> None:
        await super().setup()
        second = self.world.fallback
        backup = AnthropicModel(
            second.model, provider=AnthropicProvider(base_url=second.base_url, api_key=second.api_key)
        )
        self.agent.model = FallbackModel(
            OpenAIChatModel(self.world.provider.model, provider=self.provider), backup
        )
        self.runs: list[RunUsage] = []

    async def run(self, prompt: str) -> object:
        self.runs.append(RunUsage())
        limits = UsageLimits(request_limit=self.world.max_rounds)
        return (await self.agent.run(prompt, usage=self.runs[-1], usage_limits=limits)).output

    async def usage(self) -> tuple[int, int]:
        return sum(one.input_tokens for one in self.runs), sum(one.output_tokens for one in self.runs)


class PydanticAIMcp(_PydanticAI):
    """Connects over HTTP for each run."""

    features = {"mcp"}

    async def setup(self) -> None:
        await super().setup()
        self.agent = Agent(self.agent.model, toolsets=[MCPToolset(self.world.url("mcp"))])


class OpenAIAgentsMcp(_OpenAIAgents):
    """Keeps one connection, on stdio."""

    features = {"mcp"}

    async def setup(self) -> None:
        await super().setup()
        program, *arguments = await self.world.mcp.command()
        server = MCPServerStdio({"command": program, "args": arguments})
        await server.connect()
        self.agent = self.agent.clone(tools=[], mcp_servers=[server])
