"""A proxy to Postgres or Redis. Each exchange passes one of the store's points.

A read is ``store.get`` and a write ``store.put``, with ``store.begin`` and ``store.commit`` around a
transaction, so the contracts about storage need not know which store they judge. A new connection is
``store.connect``. ``fail()`` resets the connection before the query lands, ``lose_reply()`` does so after it,
and ``hang()`` stalls it. The proxy passes bytes on. Its only queries of its own ask which functions can
write, and ask a server of the user's about its timers: see ``own_clock``.
"""

from __future__ import annotations

import functools
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ..._clock import preload, system
from ..._clock.clock import Clock
from ..._clock.managed import as_harness, real_monotonic
from ..._clock.outside import Wait
from ..._clock.threads import Fenced
from ..._http.endpoint import HOST
from ..._http.tunnel import Tunnel
from ..._kernel.context import Context
from ..._kernel.fake import Fake
from ..._kernel.text import clip
from ..._kernel.verdicts import Inconclusive, Misuse
from . import postgres, redis
from .declaration import Declared, Kind, Real
from .dialect import Dialect, Query
from .line import Line
from .own_clock import DRIFT, OwnClock
from .servers import SERVERS, Server

CONTENDED, NEWS = 0.25, 0.03
"""Real seconds for a server that cannot be watched: until a query that may be waiting is taken to be, and
for one client to hear of what another has done."""

_DIALECTS: dict[Kind, tuple[Callable[[bytes], bool], type[Dialect]]] = {
    "postgres": (postgres.is_opening, postgres.Postgres),
    "redis": (redis.is_opening, redis.Redis),
}


class Databases(Fake):
    """``seeds`` has the files from which the throwaway servers start."""

    name = "database"

    def __init__(self, world: Context, declared: Declared, clock: Clock, seeds: Path | None) -> None:
        super().__init__(world)
        self._real, self._clock, self._seeds = declared.databases, clock, seeds
        self._servers: dict[Kind, Server] = {}
        self.sessions: list[_Session] = []
        self.asked_at: dict[Kind, float] = {}
        self.own_clocks = {
            kind: OwnClock(lambda: clock.now)
            for kind, real in self._real.items()
            if not clock.is_real and (not real.is_throwaway or preload.obstacle() is not None)
        }
        """Of the servers that do not follow the scenario's."""
        clock.outside.sources.append(self._waits)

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
            server = self._throwaway(kind) if real.is_throwaway else None
            line = Line(replace(real, address=(HOST, server.port)) if server else real)
        except OSError as error:
            self.world.abort(Misuse(f"The database at {real!r} cannot be reached: {error}. Start it."))
            raise Fenced from None
        except Misuse as problem:
            self.world.abort(problem)
            raise Fenced from None
        watched = server if system.SEES_THREADS else None
        self.sessions.append(session := _Session(self, real, watched, line, client))
        try:
            with line:
                await session.run()
        except ValueError:
            raise _reset() from None
        finally:
            self.sessions.remove(session)
            self.let_others_hear(session)

    def _throwaway(self, kind: Kind) -> Server:
        """It is started for its first client."""
        if kind not in self._servers:
            assert self._seeds is not None
            with as_harness():
                for stale in self._seeds.glob(f"{kind}-*"):  # of a scenario whose process was killed
                    shutil.rmtree(stale, ignore_errors=True)
                server = SERVERS[kind](Path(tempfile.mkdtemp(prefix=f"{kind}-", dir=self._seeds)))
                self._servers[kind] = server
                server.copy_from(self._seeds / kind)
                keeps_real_time = self._clock.is_real or kind in self.own_clocks
                server.launch(self.world.timeouts.startup, None if keeps_real_time else self._clock)
            if kind not in self.own_clocks:
                self._clock.tree.servers[server.pid] = functools.partial(self._awaited_since, kind)
        return self._servers[kind]

    def _awaited_since(self, kind: Kind) -> float | None:
        sessions = [one for one in list(self.sessions) if one.real.kind == kind]
        return self.asked_at.get(kind, 0) if any(one.dialect.may_hear for one in sessions) else None

    def let_others_hear(self, speaker: _Session) -> None:
        """A query may have freed a lock, or sent a message. Time must not jump before the server says so."""
        if speaker.real.kind in self.own_clocks:
            listeners = [one for one in self.sessions if one.is_blocked or one.dialect.listens]
            deadline = real_monotonic() + NEWS
            for one in listeners:
                if one is not speaker and one.real.kind == speaker.real.kind:
                    one.line.is_readable(max(0, deadline - real_monotonic()))

    def _waits(self) -> Iterator[Wait]:
        for session in list(self.sessions):
            if session.timed_wait is not None:
                yield session.timed_wait[0]

    def doubt(self, *, is_violated: bool) -> str | None:
        """Why the scenario's verdict would rest on a server's own clock, if it would."""
        for session in self.sessions:
            session.note_any_jump()
        abandoned = [wait.what for wait in self._clock.outside.findings().abandoned]
        for kind, own in self.own_clocks.items():
            skipped = own.skipped_a_wait if is_violated or own.skipped_a_wait in abandoned else None
            if (what := own.rests_on or (skipped and f"a timer for {skipped}")) is not None:
                return _rests_on(self._real[kind], what)
        return None

    def close(self) -> None:
        for server in self._servers.values():
            server.kill()
            with as_harness():
                shutil.rmtree(server.folder, ignore_errors=True)


def _rests_on(real: Real, what: str) -> str:
    if real.is_throwaway:
        return f"The server keeps real time, because {preload.obstacle()}. The verdict would rest on {what}."
    return (
        f'Your server keeps real time. Declare a throwaway one, "{real.variable}": "{real.kind}". '
        f"Otherwise the verdict would rest on {what}."
    )


class _Session:
    """One connection. ``server`` is given if its threads can be watched."""

    def __init__(
        self, databases: Databases, real: Real, server: Server | None, line: Line, client: Tunnel
    ) -> None:
        self.real, self.line, self.dialect, self.is_blocked = real, line, _DIALECTS[real.kind][1](), False
        self.timed_wait: tuple[Wait, float] | None = None
        """A query that a timer of the server's own clock may end, and our clock's lead when it began."""
        self._databases, self._world, self._server, self._client = databases, databases.world, server, client
        self._own_clock = databases.own_clocks.get(real.kind)

    async def run(self) -> None:
        buffer = bytearray()
        try:
            while await self._serve(buffer):
                pass
        finally:
            self.note_any_jump()

    async def _serve(self, buffer: bytearray) -> bool:
        """False once the conversation is over."""
        buffer += self._client.take()
        while (query := self._take(buffer)) is not None:
            self._client.set_waiting(True)
            await self._client.send(await self._answer(query))
            if query.is_last:
                self.line.is_readable(CONTENDED)  # by then it has freed its locks, or cancelled the query
                return False
        self._client.set_waiting(self.is_blocked)
        await self._client.wait(self.line.sock)
        if self.line.is_readable():  # a notification, or the answer to a query that was blocked
            if not (news := self._hear(0)):
                return False
            await self._client.send(news)
            if not self.dialect.is_owed:
                self.note_any_jump()
                self.is_blocked, self.timed_wait = False, None
        return True

    def _take(self, buffer: bytearray) -> Query | None:
        self.dialect.ask_before(buffer, self._ask_aside)
        return self.dialect.take(buffer)

    def note_any_jump(self) -> None:
        if self._own_clock and self.timed_wait and self._own_clock.lead() - self.timed_wait[1] > DRIFT:
            self._own_clock.skipped_a_wait = self.timed_wait[0].what

    async def _answer(self, query: Query) -> bytes:
        if query.reply is not None:
            return query.reply
        if query.operation is None:
            return await self._ask(query)
        data = {"durable": query.durable, "key": query.text, "value": query.data, "real": self.real.variable}
        try:
            return await self._world.point(
                f"store.{query.operation}", lambda: self._ask(query), detail=clip(query.text, 90), data=data
            )
        except Exception:  # whatever error a fault names, all that a network can do is this
            raise _reset() from None

    async def _ask(self, query: Query) -> bytes:
        self._world.usage.count_arguments(query.data)
        self._databases.asked_at[self.real.kind] = self._world.now
        if self._own_clock is not None:
            self._own_clock.before(query)
        reply = self._exchange(query)
        self.is_blocked = self.dialect.is_owed and not self.line.is_readable()
        if self._own_clock is not None and self.is_blocked and query.may_time_out:
            verb = query.text.partition(" ")[0]
            self.timed_wait = (
                Wait(f"an answer from {self.real.variable} to {verb}", "answer"),
                self._own_clock.lead(),
            )
        elif self._own_clock is not None and not self.dialect.is_owed:
            self.dialect.ask_about_timers(self._ask_aside, self._own_clock.note_expiry)
        if not self.is_blocked and (query.operation not in ("get", "begin") or query.may_notify):
            self._databases.let_others_hear(self)
        return reply

    def _ask_aside(self, data: bytes) -> bytes:
        query = self.dialect.take(bytearray(data))
        assert query is not None
        return self._exchange(query)

    def _exchange(self, query: Query) -> bytes:
        """The answer, or as much of it as there is while the query waits for a lock, a key or a timer."""
        self.line.send(query.data)
        reply, began = b"", real_monotonic()
        while self.dialect.is_owed and (data := self._hear(0.001)) != b"":
            if data is not None:
                reply, began = reply + data, real_monotonic()
            elif self._seems_blocked(query, real_monotonic() - began) and not self.line.is_readable():
                break
            elif real_monotonic() - began > (patience := self._world.timeouts.step):
                problem = (
                    f"The database took more than {patience:g} s over {clip(query.text) or 'a greeting'}."
                )
                self._world.abort(Inconclusive(f"{problem} If it is only slow, raise --agent-timeout."))
                raise Fenced
        return reply

    def _seems_blocked(self, query: Query, silence: float) -> bool:
        if self._server is not None:
            return self._server.rests()
        others = [one for one in self._databases.sessions if one is not self]
        may_wait = query.may_block or self.is_blocked or any(one.dialect.in_transaction for one in others)
        return may_wait and silence > CONTENDED

    def _hear(self, seconds: float) -> bytes | None:
        if data := self.line.receive(seconds):
            self.dialect.hear(data)
        return data


async def _nothing() -> None:
    pass


def _reset(point: str = "") -> Exception:
    return ConnectionResetError("the connection was reset")
