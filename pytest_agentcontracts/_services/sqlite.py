"""The statements that a runtime runs on SQLite, as the store's points. ``sqlite_watch`` is the other end."""

from __future__ import annotations

import sqlite3

from .._kernel.context import Context
from .._kernel.fake import Fake, operation
from .._kernel.points import Passage
from .._kernel.text import clip


class Sqlite(Fake):
    """The database is real. ``fail()`` is an I/O error before a statement, ``lose_reply()`` after it."""

    name = "sqlite"
    errors = (sqlite3.OperationalError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self._running: dict[int, Passage] = {}

    def failure(self, point: str) -> Exception:
        return sqlite3.OperationalError("disk I/O error")

    @operation(point=False)
    async def enter(self, kind: str, sql: str, durable: bool) -> int:
        """A statement is about to run. Gives the number for ``leave``."""
        text = " ".join(sql.split())
        data = {"durable": durable, "key": text, "value": text.encode(), "real": "SQLite"}
        passage = await self.world.passage(f"store.{kind}", detail=clip(text, 90), data=data)
        try:
            await passage.enter()
        except Exception:  # whatever error a fault names, SQLite has only its own
            raise self._noted(passage) from None
        self._running[passage.event.seq] = passage
        return passage.event.seq

    @operation(point=False)
    async def leave(self, number: int, error: str | None) -> None:
        """It has run, or SQLite itself has refused it with this error."""
        passage = self._running.pop(number)
        if error is not None:
            return passage.fail(sqlite3.DatabaseError(error))
        try:
            await passage.leave(None)
        except Exception:
            raise self._noted(passage) from None

    def _noted(self, passage: Passage) -> Exception:
        passage.fail(error := self.failure(passage.event.point))
        return error
