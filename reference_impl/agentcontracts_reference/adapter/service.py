"""Drivers for the `service` and `endpoint` suites: `--agent-runtime reference-service`."""

import os
from typing import Any

import httpx

from pytest_agentcontracts import ServiceDriver, User

from ..agent import Agent
from ..service.app import Service
from ..service.payments import Payments
from ..service.storage import Bounded
from .turn import build_agent


class ReferenceService(ServiceDriver):
    features = {"sessions", "many_sessions", "durable", "store"}
    own_tools = {"refund": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}}}

    app: Any = Service  # setup() puts an instance in its place, which needs the world

    async def setup(self) -> None:
        self.provider = build_agent(self.world, self.wire).provider
        self.payments = httpx.AsyncClient(base_url=os.environ["PAYMENTS_URL"])
        agent = Agent(
            self.provider,
            Bounded(self.world.store),
            [Payments(self.payments).tool],
            max_rounds=self.world.max_rounds,
        )
        self.app = Service(agent, detached="detached" in self.features)
        await super().setup()

    async def teardown(self) -> None:
        await super().teardown()
        await self.payments.aclose()
        await self.provider.client.aclose()

    async def ask(self, user: User, prompt: str) -> Any:
        body = {"user": user.id, "conversation": user.conversation, "text": prompt}
        response = await user.client.post("/", json=body)
        if response.is_error:
            raise RuntimeError(response.text)
        return response.json()["answer"]


class ReferenceDetached(ReferenceService):
    features = ReferenceService.features | {"detached"}
