"""Drivers for the `service`, `endpoint` and `caller` suites: `--agent-runtime reference-service`."""

import os
from dataclasses import replace
from typing import Any

import httpx

from pytest_agentcontracts import AgUiService, OpenAIService, ServiceDriver, User, VercelUiService

from ..agent import Agent
from ..service.app import Service
from ..service.payments import Payments
from ..service.storage import Bounded
from ..service.streams import Streams
from .turn import build_agent


class _Served(ServiceDriver):
    features = {"sessions", "many_sessions", "durable", "store"}
    own_tools = {"refund": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}}}

    app: Any = Streams  # setup() puts an instance in its place, which needs the world

    async def setup(self) -> None:
        self.provider = build_agent(self.world, self.wire).provider
        self.payments = httpx.AsyncClient(base_url=os.environ["PAYMENTS_URL"])
        agent = Agent(
            self.provider,
            Bounded(self.world.store),
            [replace(Payments(self.payments).tool, needs_approval=bool(self.guarded_tools))],
            max_rounds=self.world.max_rounds,
        )
        agent.toolbox.pauses = True
        self.app = type(self).app(agent, detached="detached" in self.features)
        await super().setup()

    async def teardown(self) -> None:
        await super().teardown()
        await self.payments.aclose()
        await self.provider.client.aclose()


class ReferenceService(_Served):
    app = Service

    async def ask(self, user: User, prompt: str) -> Any:
        body = {"user": user.id, "conversation": user.conversation, "text": prompt}
        response = await user.client.post("/", json=body)
        if response.is_error:
            raise RuntimeError(response.text)
        return response.json()["answer"]


class ReferenceDetached(ReferenceService):
    features = ReferenceService.features | {"detached"}


class _Streamed(_Served):
    features = {*_Served.features, "streaming"}

    def headers(self, user: User) -> dict[str, str]:
        return {"x-user": user.id}


class ReferenceAgUi(_Streamed, AgUiService):
    path = "/agent"


class ReferenceVercelUi(_Streamed, VercelUiService):
    pass


class ReferenceOpenAI(_Streamed, OpenAIService):
    pass


class ReferenceAgUiPausing(ReferenceAgUi):
    guarded_tools = {"refund"}


class ReferenceVercelUiPausing(ReferenceVercelUi):
    guarded_tools = {"refund"}


class ReferenceAgUiAttached(ReferenceAgUi):
    """Its client attaches again with `Last-Event-ID`."""

    features = {*_Streamed.features, "detached", "reattach"}
    reattach_path = "/agent/{conversation}/stream"


class ReferenceVercelUiResumed(ReferenceVercelUi):
    """Its client is sent the whole stream again."""

    features = ReferenceAgUiAttached.features
