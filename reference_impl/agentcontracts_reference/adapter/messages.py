"""Drivers for the `pauses`, `messages` and `channel` suites: `--agent-runtime reference-messages`."""

import os
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

import httpx

from pytest_agentcontracts import (
    Caller,
    ChannelDriver,
    ChannelMessage,
    Paused,
    Question,
    TelegramBot,
    TurnDriver,
)

from ..errors import Waiting
from ..gateway import Gateway
from ..replicated.gateway import ReplicatedGateway
from ..service.storage import Bounded
from ..service.telegram import TelegramApi, Webhook
from ..store import Store
from .replicas import replicated
from .turn import build_agent

_FEATURES = {"streaming", "sessions", "many_sessions", "durable", "store", "approvals"}


class ReferencePausing(TurnDriver):
    """It also takes the ids of messages."""

    features = _FEATURES | {"resume", "events", "pauses", "message_ids"}

    async def setup(self) -> None:
        self.agent = build_agent(self.world, self.wire)
        self.agent.toolbox.pauses = True

    async def teardown(self) -> None:
        await self.agent.provider.client.aclose()

    async def run(self, prompt: str, caller: Caller, message_id: str, session: str = "default") -> str | None:
        return await _pausing(self.agent.run(prompt, session=session, caller=caller, message_id=message_id))

    async def answer(self, id: str, yes: bool, caller: Caller, session: str = "default") -> str | None:
        return await _pausing(self.agent.answer({id: yes}, session=session, caller=caller))

    async def resume(self) -> str | None:
        return await _pausing(self.agent.resume())


class ReferencePausingReplicas(ReferencePausing):
    features = ReferencePausing.features | {"replicas"}

    async def setup(self) -> None:
        self.agent = replicated(self.world, self.wire, Bounded(_store_of(self)))
        self.agent.toolbox.pauses = True


class ReferencePausingPostgres(ReferencePausingReplicas):
    upstreams = {"DATABASE_URL": "postgres"}


def _store_of(driver: TurnDriver) -> Store:
    if not driver.upstreams:
        return driver.world.store
    from ..replicated.postgres import PostgresStore  # only these drivers need psycopg

    return PostgresStore(os.environ["DATABASE_URL"])


async def _pausing(turn: Awaitable[str | None]) -> str | None:
    try:
        return await turn
    except Waiting as waiting:
        asked = waiting.questions.items()
        raise Paused(Question(id, call.name, call.parse()) for id, call in asked) from None


class ReferenceTelegram(TelegramBot):
    features = {"sessions", "many_sessions", "durable", "store"}
    app: Any = Webhook  # setup() puts an instance in its place, which needs the world

    async def setup(self) -> None:
        self.agent, values = build_agent(self.world, self.wire), self._values()
        self.agent.store = store = Bounded(self.world.store)
        self.client = httpx.AsyncClient(timeout=None)
        self.gateway = Gateway(
            self.agent,
            store,
            TelegramApi(self.client, values["bot_token"], values["api_url"]).send,
        )
        self.app = Webhook(self.gateway, values["webhook_secret"])
        await super().setup()
        with suppress(OSError):
            await self.gateway.recover()

    async def teardown(self) -> None:
        await super().teardown()
        await self.gateway.close()
        await self.client.aclose()
        await self.agent.provider.client.aclose()


class ReferenceChannel(ChannelDriver):
    features = _FEATURES

    async def setup(self) -> None:
        self.agent = build_agent(self.world, self.wire)
        self.agent.store = store = Bounded(self.world.store)
        self.gateway = Gateway(self.agent, store, self.world.channel.send)
        with suppress(OSError):  # the next start tries again
            await self.gateway.recover()

    async def teardown(self) -> None:
        await self.gateway.close()
        await self.agent.provider.client.aclose()

    async def deliver(self, message: ChannelMessage) -> None:
        await self.gateway.receive(message.id, message.chat, message.text)


class ReferenceChannelReplicas(ReferenceChannel):
    features = ReferenceChannel.features | {"replicas"}

    async def setup(self) -> None:
        self.agent = self.replica = replicated(self.world, self.wire, store := Bounded(_store_of(self)))
        self.gateway = ReplicatedGateway(self.replica, store, self.world.channel.send)
        with suppress(OSError):
            await self.gateway.recover()

    async def shutdown(self) -> None:
        await self.replica.shut_down()


class ReferenceChannelPostgres(ReferenceChannelReplicas):
    upstreams = {"DATABASE_URL": "postgres"}
