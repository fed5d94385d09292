"""A task board for verbs to act on, in the runtime's SQLite file."""

import json
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass

from .sqlite import SqliteRecords, SqliteStore

_VERSION = 1

Steps = Mapping[str, tuple[str, str]]
"""For each step, the state that it needs and the state that it leaves."""


@dataclass(frozen=True)
class Card:
    """A task's place on the board."""

    state: str
    owner: str | None = None


@dataclass(frozen=True)
class SqliteBoard:
    """`fire(effect, task)` is called after the commit. A crash in between loses the effect."""

    store: SqliteStore
    steps: Steps
    fire: Callable[[str, str], None]

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["BoardTransaction"]:
        async with self.store.transaction() as records:
            transaction = BoardTransaction(records, self.steps)
            yield transaction
        for effect, task in transaction.effects:
            self.fire(effect, task)


class BoardTransaction:
    def __init__(self, records: SqliteRecords, steps: Steps) -> None:
        self.effects: list[tuple[str, str]] = []
        self._records = records
        self._steps = steps

    async def get(self, task: str) -> Card | None:
        stored = await self._records.get(f"board/{task}")
        if stored is None:
            return None
        record = json.loads(stored)
        if record["version"] != _VERSION:
            raise OSError(f"Task {task!r} has format {record['version']}; this version reads {_VERSION}.")
        return Card(record["state"], record["owner"])

    async def put(self, task: str, card: Card) -> None:
        await self._records.put(f"board/{task}", json.dumps({"version": _VERSION, **asdict(card)}).encode())

    async def exists(self, task: str) -> bool:
        return await self.get(task) is not None

    async def step(self, task: str, step: str, agent: str) -> Card | None:
        needs, leaves = self._steps[step]
        if await self.get(task) not in (Card(needs), Card(needs, agent)):
            return None
        card = Card(leaves, agent)
        await self.put(task, card)
        return card

    async def after_commit(self, effect: str, task: str) -> None:
        self.effects.append((effect, task))

    @asynccontextmanager
    async def savepoint(self) -> AsyncIterator[None]:
        earlier = len(self.effects)
        try:
            with self._records.savepoint():
                yield
        except BaseException:
            del self.effects[earlier:]
            raise
