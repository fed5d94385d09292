"""Drivers that take their tools from the world's MCP server: `--agent-runtime reference-mcp`."""

from typing import Any

import httpx

from pytest_agentcontracts import TurnDriver

from ..agent import Agent
from ..provider import Provider


class ReferenceMcpHttp(TurnDriver):
    features = {"mcp", "sessions"}

    async def place(self) -> Any:
        return self.world.url("mcp")

    async def setup(self) -> None:
        try:
            from ..mcp_tools import McpServer
        except ImportError as error:
            raise ImportError(f"The reference's MCP client needs version 2 of `mcp`: {error}") from None

        world, self.server = self.world, McpServer(await self.place())
        provider = Provider(client=httpx.AsyncClient(trust_env=False), stream=False, **vars(world.provider))
        self.agent = Agent(provider, world.store, await self.server.tools(), max_rounds=world.max_rounds)

    async def teardown(self) -> None:
        await self.server.close()
        await self.agent.provider.client.aclose()

    async def run(self, prompt: str) -> str:
        return await self.agent.run(prompt)


class ReferenceMcpStdio(ReferenceMcpHttp):
    async def place(self) -> Any:
        from mcp import StdioServerParameters

        program, *arguments = await self.world.mcp.command()
        return StdioServerParameters(command=program, args=arguments)
