"""The Claude Agent SDK, with one client for the conversation and the scripted tools in its own MCP server.

pip install claude-agent-sdk
pytest --agent-runtime adapter.py
"""

import asyncio
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ResultMessage, create_sdk_mcp_server, tool

from pytest_agentcontracts import TurnDriver

QUIET = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING")


def as_sdk_tool(scripted: Any) -> Any:
    @tool(scripted.name, scripted.description, scripted.parameters)
    async def call(arguments: dict[str, Any]) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": await scripted.call(arguments)}]}

    return call


class ClaudeAgentSdk(TurnDriver):
    wire = "anthropic-messages"
    features = {"streaming", "sessions"}
    max_attempts = 50

    async def setup(self) -> None:
        world, home = self.world, str(self.world.tmp_path)
        options = ClaudeAgentOptions(
            tools=[],  # none of its own, such as the shell
            mcp_servers={"world": create_sdk_mcp_server("world", tools=list(map(as_sdk_tool, world.tools)))},
            allowed_tools=["mcp__world"],
            max_turns=world.max_rounds,
            setting_sources=[],
            cwd=home,
            # The provider's address and key are in the environment already. Your login stays out of it.
            env={"HOME": home, "CLAUDE_CONFIG_DIR": home, **dict.fromkeys(QUIET, "1")},
        )
        self.client, self.one_reader = ClaudeSDKClient(options), asyncio.Lock()
        await self.client.connect()

    async def run(self, prompt: str) -> str:
        async with self.one_reader:  # a client has one stream of messages
            await self.client.query(prompt)
            result = [one async for one in self.client.receive_response()][-1]
        if not isinstance(result, ResultMessage) or result.is_error:
            raise RuntimeError(f"The turn failed: {getattr(result, 'result', None) or result}")
        return result.result or ""

    async def cancel(self) -> None:
        await self.client.interrupt()
