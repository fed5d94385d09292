"""A proxy to the user's own Postgres or Redis. Each exchange passes one of the store's points.

A read is ``store.get`` and a write ``store.put``, with ``store.begin`` and ``store.commit`` around a
transaction, so the contracts about storage need not know which store they judge. A new connection is
``store.connect``. ``fail()`` resets the connection before the query lands, ``lose_reply()`` does so after it,
and ``hang()`` stalls it. The proxy only passes bytes on: it sends no query of its own, and deletes nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable

from ..._clock.threads import Fenced
from ..._http.tunnel import Tunnel
from ..._kernel.context import Context
from ..._kernel.fake import Fake
from ..._kernel.text import clip
from ..._kernel.verdicts import Inconclusive, Misuse
from . import postgres, redis
from .declaration import Declared, Kind, Real
from .dialect import Dialect, Query
from .line import Line

CONTENDED = 0.25
"""The real seconds after which a query that may be waiting for another client is taken to be."""

_DIALECTS: dict[Kind, tuple[Callable[[bytes], bool], type[Dialect]]] = {
    "postgres": (postgres.is_opening, postgres.Postgres),
    "redis": (redis.is_opening, redis.Redis),
}


class Databases(Fake):
    name = "database"

    def __init__(self, world: Context, declared: Declared) -> None:
        super().__init__(world)
        self._real = declared.databases
        self.sessions: list[_Session] = []

    @classmethod
    def points(cls) -> list[str]:
        return ["store.connect"]

    def server_for(self, opening: bytes) -> Callable[[Tunnel], Awaitable[None]] | None:
        kind = next((kind for kind in self._real if _DIALECTS[kind][0](opening)), None)
        return None if kind is None else functools.partial(self._converse, kind)

    async def _converse(self, kind: Kind, client: Tunnel) -> None:
        real = self._real[kind]
        client.set_waiting(True)
        await self.world.point("store.connect", _nothing, detail=real.variable, quiet=True, failure=_reset)
        try:
            line = Line(real)
        except OSError as error:
            self.world.abort(Misuse(f"The database at {real!r} cannot be reached: {error}. Start it."))
            raise Fenced from None
        self.sessions.append(session := _Session(self, real, _DIALECTS[kind][1](), line, client))
        try:
            with line:
                await session.run()
        except ValueError:
            raise _reset() from None
        finally:
            self.sessions.remove(session)
            self.let_waiters_hear()

    def let_waiters_hear(self) -> None:
        """Another client's query may have freed a lock. Time must not jump before the database says so."""
        for session in self.sessions:
            if session.is_blocked:
                session.line.is_readable(0.03)


class _Session:
    def __init__(
        self, databases: Databases, real: Real, dialect: Dialect, line: Line, client: Tunnel
    ) -> None:
        self.line, self.dialect, self.is_blocked = line, dialect, False
        self._databases, self._world, self._real, self._client = databases, databases.world, real, client

    async def run(self) -> None:
        buffer = bytearray()
        while True:
            buffer += self._client.take()
            while (query := self.dialect.take(buffer)) is not None:
                self._client.set_waiting(True)
                await self._client.send(await self._answer(query))
                if query.is_last:
                    self.line.is_readable(CONTENDED)  # by then it has freed its locks, or cancelled the query
                    return
            self._client.set_waiting(self.is_blocked)
            await self._client.wait(self.line.sock)
            if self.line.is_readable():  # a notification, or the answer to a query that was blocked
                if not (news := self._hear(0)):
                    return
                await self._client.send(news)
                self.is_blocked &= self.dialect.is_owed

    async def _answer(self, query: Query) -> bytes:
        if query.reply is not None:
            return query.reply
        if query.operation is None:
            return await self._ask(query)
        data = {"durable": query.durable, "key": query.text, "value": query.data, "real": self._real.variable}
        try:
            return await self._world.point(
                f"store.{query.operation}", lambda: self._ask(query), detail=clip(query.text, 90), data=data
            )
        except Exception:  # whatever error a fault names, all that a network can do is this
            raise _reset() from None

    async def _ask(self, query: Query) -> bytes:
        self._world.usage.count_arguments(query.data)
        others = [one for one in self._databases.sessions if one is not self]
        contended = query.may_block or any(one.dialect.in_transaction for one in others)
        patience = CONTENDED if contended or self.is_blocked else self._world.timeouts.step
        self.line.send(query.data)
        reply = b""
        while self.dialect.is_owed and (data := self._hear(patience)):
            reply += data
        if self.dialect.is_owed and not self.line.is_readable():
            if patience != CONTENDED:
                problem = (
                    f"The database took more than {patience:g} s over {clip(query.text) or 'a greeting'}."
                )
                self._world.abort(Inconclusive(f"{problem} If it is only slow, raise --agent-timeout."))
                raise Fenced
            self.is_blocked = True
            return reply
        self._databases.let_waiters_hear()
        return reply

    def _hear(self, seconds: float) -> bytes | None:
        if data := self.line.receive(seconds):
            self.dialect.hear(data)
        return data


async def _nothing() -> None:
    pass


def _reset(point: str = "") -> Exception:
    return ConnectionResetError("the connection was reset")
