"""Drivers for the `turn`, `stream` and `session` suites."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import httpx

from pytest_agentcontracts import Caller, TurnDriver

from ..agent import Agent
from ..compaction import SUMMARISE
from ..folder import FolderRecords
from ..helpers import START_HELPER, helper_tool
from ..keys import Keyring
from ..messages import Image, Json
from ..provider import Provider
from ..store import Records
from ..tools import Tool
from ..usage import Usage

_FEATURES = {"streaming", "sessions", "durable", "resume", "store", "approvals", "compaction"}
_FEATURES |= {"many_sessions", "images", "usage", "delegation", "events"}
_INSTRUCTIONS = "You look after the orders of a shop. Never refund more than was paid."


def build_agent(world: Any, wire: str, *, stream: bool = True, extra_tools: Iterable[Tool] = ()) -> Agent:
    """An agent on the world's provider, store, tools and owner. Close `agent.provider.client` after use."""
    provider = Provider(
        client=httpx.AsyncClient(trust_env=False), wire=wire, stream=stream, **vars(world.provider)
    )
    return _agent_on(world, provider, world.store, extra_tools)


def _agent_on(
    world: Any, provider: Provider, store: Records, extra: Iterable[Tool] = (), **options: Any
) -> Agent:
    tools = [*map(_as_tool, world.tools), *extra]
    return Agent(provider, store, tools, approve=world.owner.approve, max_rounds=world.max_rounds, **options)


def _as_tool(scripted: Any) -> Tool:
    def run(arguments: Json) -> Any:
        return scripted.function(**arguments)

    return Tool(scripted.name, scripted.description, scripted.parameters, run, scripted.needs_approval)


class _Reference(TurnDriver):
    features = _FEATURES
    delegate_tool = START_HELPER

    async def setup(self) -> None:
        world, client = self.world, httpx.AsyncClient(trust_env=False)
        provider = Provider(
            client=client,
            wire=self.wire,
            stream="streaming" in self.features,
            usage=Usage(budget=world.budget),
            keyring=Keyring(world.provider.api_key, self._current_key)
            if "renews_key" in self.features
            else None,
            **vars(world.provider),
        )
        # The copy has the same client, and adds to the same `usage`.
        fallback = (
            replace(provider, wire=self.fallback_wire, keyring=None, **vars(world.fallback))
            if self.fallback_wire
            else None
        )
        helper = helper_tool(lambda store: _agent_on(world, provider, store, fallback=fallback))
        self.agent = _agent_on(
            world, provider, world.store, [helper], system=_INSTRUCTIONS, fallback=fallback, summarise=True
        )

    async def _current_key(self) -> str:
        return self.world.provider.api_key

    async def teardown(self) -> None:
        await self.agent.provider.client.aclose()

    async def run(
        self,
        prompt: str,
        session: str = "default",
        images: Iterable[bytes] = (),
        caller: Caller | None = None,
    ) -> str:
        pictures = [Image("image/png", one) for one in images]
        return await self.agent.run(prompt, session=session, images=pictures, caller=caller)

    async def usage(self) -> tuple[int, int]:
        return self.agent.provider.usage.input_tokens, self.agent.provider.usage.output_tokens

    def is_side_request(self, body: Json) -> bool:
        return SUMMARISE in json.dumps(body)

    async def resume(self) -> str | None:
        return await self.agent.resume()


class ReferenceChat(_Reference):
    wire = "openai-chat"
    features = _FEATURES | {"budget", "renews_key"}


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
    """It asks for whole replies, and summarises before the window is full."""

    wire = "openai-chat"
    features = _FEATURES - {"streaming"} | {"summarises"}

    async def setup(self) -> None:
        await super().setup()
        self.agent.most_messages = 30


class ReferenceFallback(_Reference):
    wire, fallback_wire = "anthropic-messages", "openai-chat"
    features = _FEATURES | {"fallback", "budget"}
