"""The loop's adapter. Each driver but the first turns on one more part of it."""

from __future__ import annotations

import httpx
from loop_agent import SUMMARISE, Agent, Role
from loop_model import Endpoint, Json, Model
from loop_tools import Server, Tool

from pytest_agentcontracts import TurnDriver


class Plain(TurnDriver):
    features = {
        *("streaming", "sessions", "durable", "store", "many_sessions"),
        *("approvals", "compaction", "usage", "delegation"),
    }
    delegate_tool = "delegate"
    max_attempts = 4

    async def setup(self) -> None:
        world, fake = self.world, self.world.provider
        self.client = httpx.AsyncClient(
            timeout=None, verify=False
        )  # Loading certificates is most of a case's time.
        self.model = Model(self.client, [Endpoint(fake.base_url, fake.api_key, fake.model)])
        tools = [Tool(t.name, t.description, t.parameters, t.call, t.needs_approval) for t in world.tools]
        role = Role("You are the shop's support agent.", "Hand long research to a sub-agent.", tools)
        helper = Role("You do one task for another agent.", "Report what you found.", tools)
        self.agent = Agent(self.model, world.store, role, helper, world.owner.approve)
        self.agent.max_rounds = world.max_rounds

    async def teardown(self) -> None:
        await self.client.aclose()

    async def run(self, prompt: str, session: str = "main") -> str:
        return await self.agent.run(prompt, session)

    async def usage(self) -> tuple[int, int]:
        return self.model.tokens

    def is_side_request(self, body: Json) -> bool:
        return bool(body["messages"][0]["content"] == SUMMARISE)


class Fallback(Plain):
    features = Plain.features | {"fallback"}
    max_attempts = 8

    async def setup(self) -> None:
        await super().setup()
        fake = self.world.fallback
        self.model.endpoints.append(Endpoint(fake.base_url, fake.api_key, fake.model))


class Mcp(Plain):
    features = Plain.features - {"approvals"} | {"mcp"}

    async def setup(self) -> None:
        await super().setup()
        self.agent.role.tools = self.agent.helper.tools = []
        self.agent.server = Server(self.client, self.world.url("mcp"))


class Search(Plain):
    async def setup(self) -> None:
        await super().setup()
        self.agent.searches_tools = True


class Cache(Plain):
    async def setup(self) -> None:
        await super().setup()
        self.model.cache = {}
