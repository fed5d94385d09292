"""Drivers for replicas and deploys: `--agent-runtime reference-replicas`."""

import json
import os
from typing import Any

from agentcontracts_suites.host import HostCoreDriver, Result
from pytest_agentcontracts import Caller, TurnDriver

from ..compaction import SUMMARISE
from ..messages import Json
from ..replicated.agent import ReplicatedAgent
from ..replicated.jobs import Jobs
from ..service.storage import Bounded
from ..store import Store
from .turn import build_agent


def replicated(world: Any, wire: str, store: Store) -> ReplicatedAgent:
    plain = build_agent(world, wire)
    options = {"approve": world.owner.approve, "max_rounds": world.max_rounds, "summarise": True}
    return ReplicatedAgent(plain.provider, store, plain.toolbox.tools, **options)


class ReferenceReplicas(TurnDriver):
    features = {"streaming", "sessions", "durable", "resume", "store", "compaction", "events", "replicas"}

    async def setup(self) -> None:
        self.agent = replicated(self.world, self.wire, Bounded(self._store()))

    def _store(self) -> Store:
        return self.world.store

    async def teardown(self) -> None:
        await self.agent.provider.client.aclose()

    async def shutdown(self) -> None:
        await self.agent.shut_down()

    async def run(self, prompt: str, caller: Caller | None = None) -> str:
        return await self.agent.run(prompt, caller=caller)

    async def resume(self) -> str | None:
        return await self.agent.resume()

    async def cancel(self) -> None:
        self.world.cancel_tasks()  # its own client leaves, wherever the stop goes
        await self.agent.stop()

    def is_side_request(self, body: Json) -> bool:
        return SUMMARISE in json.dumps(body)


class ReferencePostgres(ReferenceReplicas):
    upstreams = {"DATABASE_URL": "postgres"}

    def _store(self) -> Store:
        from ..replicated.postgres import PostgresStore  # only this driver needs psycopg

        self._postgres = PostgresStore(os.environ["DATABASE_URL"])
        return self._postgres

    async def teardown(self) -> None:
        await super().teardown()
        await self._postgres.aclose()


class ReferenceJobs(HostCoreDriver):
    features = {"durable", "replicas"}

    async def setup(self) -> None:
        store = Bounded(self.world.store)
        self.agent = replicated(self.world, self.wire, store)
        self.jobs = Jobs(self.agent, store)

    async def teardown(self) -> None:
        await self.jobs.aclose()
        await self.agent.provider.client.aclose()

    async def shutdown(self) -> None:
        await self.jobs.shut_down()

    async def submit(self, text: str) -> str:
        return await self.jobs.submit(text)

    async def status(self, prompt: str) -> Result | None:
        job = await self.jobs.status(prompt)
        return Result(prompt, job.state, text=job.answer) if job else None

    async def cancel(self, prompt: str) -> None:
        await self.jobs.cancel(prompt)
