"""The driver for the `verbs` suite."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from agentcontracts_suites.verbs import VerbResult, VerbsDriver

from ..verbs import Verb


@dataclass
class WorldBoard:
    """`world.board`, in the shape that the runtime expects of its database."""

    board: Any

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["_Transaction"]:
        tx = await self.board.begin()
        try:
            yield _Transaction(self.board, tx)
            await self.board.commit(tx)
        except BaseException:
            await self.board.rollback(tx)
            raise


@dataclass
class _Transaction:
    board: Any
    tx: int

    async def exists(self, task: str) -> bool:
        return await self.board.fetch(task, self.tx) is not None

    async def step(self, task: str, step: str, agent: str) -> Any:
        return await self.board.step(task, step, agent, self.tx)

    async def after_commit(self, effect: str, task: str) -> None:
        await self.board.after_commit(effect, task, self.tx)

    @asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        savepoint = await self.board.savepoint(self.tx)
        try:
            yield
        except Exception:
            await self.board.rollback_to(self.tx, savepoint)
            raise
        await self.board.release(self.tx, savepoint)


class ReferenceVerbs(VerbsDriver):
    refetch_marker = "fetch it again"

    async def run_verb(self, verb: str, task: str, agent: str) -> VerbResult:
        result = await Verb(verb, self.steps, self.effect).run(WorldBoard(self.world.board), task, agent)
        return VerbResult(result.status, result.hint)
