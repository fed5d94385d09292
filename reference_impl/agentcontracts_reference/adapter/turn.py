"""Drivers for the `turn`, `stream` and `session` suites."""

from collections.abc import Iterable
from typing import Any

import httpx

from pytest_agentcontracts import TurnDriver

from ..agent import Agent
from ..folder import FolderRecords
from ..provider import Provider
from ..tools import Tool

_FEATURES = {"streaming", "sessions", "durable", "resume", "store", "approvals", "compaction"}


def build_agent(world: Any, wire: str, *, stream: bool = True, extra_tools: Iterable[Tool] = ()) -> Agent:
    """An agent on the world's provider, store, tools and owner. Close `agent.provider.client` after use."""
    provider = Provider(
        client=httpx.AsyncClient(trust_env=False),
        base_url=world.provider.base_url,
        model=world.provider.model,
        api_key=world.provider.api_key,
        wire=wire,
        stream=stream,
    )
    tools = [
        Tool(tool.name, tool.description, tool.parameters, tool.call, tool.needs_approval)
        for tool in world.tools
    ]
    return Agent(
        provider,
        world.store,
        [*tools, *extra_tools],
        approve=world.owner.approve,
        max_rounds=world.max_rounds,
    )


class _Reference(TurnDriver):
    features = _FEATURES

    async def setup(self) -> None:
        self.agent = build_agent(self.world, self.wire, stream="streaming" in self.features)

    async def teardown(self) -> None:
        await self.agent.provider.client.aclose()

    async def run(self, prompt: str) -> str:
        return await self.agent.run(prompt)

    async def resume(self) -> str | None:
        return await self.agent.resume()


class ReferenceChat(_Reference):
    wire = "openai-chat"


class ReferenceResponses(_Reference):
    wire = "openai-responses"


class ReferenceAnthropic(_Reference):
    wire = "anthropic-messages"


class ReferenceGemini(_Reference):
    """It also keeps its history in files, where the others use the world's store."""

    wire = "gemini"
    features = _FEATURES - {"store"}

    async def setup(self) -> None:
        await super().setup()
        self.agent.store = FolderRecords(self.world.tmp_path)


class ReferenceBedrock(_Reference):
    wire = "bedrock-converse"


class ReferenceWhole(_Reference):
    wire = "openai-chat"
    features = _FEATURES - {"streaming"}
