"""The reference agent on a real database, through several clients, and with some common mistakes.

``POSTGRES`` and ``REDIS`` are the values of its ``upstreams``.
"""

import asyncio
import contextlib
import os

import asyncpg
import psycopg
import redis.asyncio

from agentcontracts_reference.adapter.turn import build_agent
from pytest_agentcontracts import TurnDriver

TABLE = "CREATE TABLE IF NOT EXISTS kept (key text PRIMARY KEY, value bytea)"
PUT = "INSERT INTO kept VALUES ({}, {}) ON CONFLICT (key) DO UPDATE SET value = excluded.value"


class _OnADatabase(TurnDriver):
    features = {"sessions", "many_sessions", "durable"}
    upstreams = {"DATABASE_URL": os.environ["POSTGRES"]}
    patience = 30

    async def setup(self):
        self.agent = build_agent(self.world, self.wire, stream=False)
        self.agent.store = self

    async def run(self, prompt, session="default"):
        return await self.agent.run(prompt, session=session)

    @contextlib.asynccontextmanager
    async def operation(self):
        try:
            async with asyncio.timeout(self.patience):
                yield
        except Exception as error:
            raise OSError(repr(error)) from error


class Asyncpg(_OnADatabase):
    @contextlib.asynccontextmanager
    async def connection(self):
        async with self.operation():
            connection = await asyncpg.connect(os.environ["DATABASE_URL"])
            try:
                await connection.execute(TABLE)
                yield connection
            finally:
                connection.terminate()

    async def get(self, key):
        async with self.connection() as connection:
            return await connection.fetchval("SELECT value FROM kept WHERE key = $1", key)

    async def put(self, key, value):
        async with self.connection() as connection:
            await connection.execute(PUT.format("$1", "$2"), key, value)


class WithALock(Asyncpg):
    """A second turn waits for the first in Postgres, and not in the process."""

    async def run(self, prompt, session="default"):
        connection = await asyncpg.connect(os.environ["DATABASE_URL"])
        try:
            await connection.execute("SELECT pg_advisory_lock(hashtext($1))", session)
            return await super().run(prompt, session)
        finally:
            connection.terminate()


class Psycopg(_OnADatabase):
    """libpq is native code. Each write is a transaction."""

    async def get(self, key):
        async with self.operation():
            return await asyncio.to_thread(self.execute, "SELECT value FROM kept WHERE key = %s", key)

    async def put(self, key, value):
        async with self.operation():
            await asyncio.to_thread(self.execute, PUT.format("%s", "%s"), key, value)

    def execute(self, query, *arguments):
        with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
            connection.execute(TABLE)
            cursor = connection.execute(query, arguments)
            return row[0] if cursor.description and (row := cursor.fetchone()) else None


class AsyncPsycopg(_OnADatabase):
    async def get(self, key):
        return await self.execute("SELECT value FROM kept WHERE key = %s", key)

    async def put(self, key, value):
        await self.execute(PUT.format("%s", "%s"), key, value)

    async def execute(self, query, *arguments):
        async with self.operation():
            connection = await psycopg.AsyncConnection.connect(os.environ["DATABASE_URL"], autocommit=True)
            try:
                await connection.execute(TABLE)
                cursor = await connection.execute(query, arguments)
                return row[0] if cursor.description and (row := await cursor.fetchone()) else None
            finally:
                await connection.close()


class Redis(_OnADatabase):
    upstreams = {"REDIS_URL": os.environ["REDIS"]}

    async def setup(self):
        await super().setup()
        self.redis = redis.asyncio.from_url(os.environ["REDIS_URL"], socket_timeout=None)

    async def get(self, key):
        async with self.operation():
            return await self.redis.get(key)

    async def put(self, key, value):
        async with self.operation():
            await self.redis.set(key, value)


class LocksInRedis(Redis):
    """If its holder dies, Redis frees the lock."""

    async def run(self, prompt, session="default"):
        async with self.redis.lock(f"lock:{session}", timeout=60, sleep=1, blocking_timeout=90):
            return await super().run(prompt, session)


class LeasesInPostgres(_OnADatabase):
    """The history is in its files, so that each step of a sweep on the database is about the lease."""

    async def setup(self):
        await super().setup()
        self.leases = await asyncpg.connect(os.environ["DATABASE_URL"])
        await self.leases.execute(
            "CREATE TABLE IF NOT EXISTS leases (id text PRIMARY KEY, until timestamptz)"
        )

    async def teardown(self):
        self.leases.terminate()

    async def get(self, key):
        file = self.world.tmp_path / key.encode().hex()
        return file.read_bytes() if file.exists() else None

    async def put(self, key, value):
        (self.world.tmp_path / "new").write_bytes(value)
        (self.world.tmp_path / "new").replace(self.world.tmp_path / key.encode().hex())

    async def run(self, prompt, session="default"):
        await self.leases.execute("DELETE FROM leases WHERE until < now()")
        await self.leases.execute("INSERT INTO leases VALUES ($1, now() + interval '60 s')", session)
        try:
            return await super().run(prompt, session)
        finally:
            await self.leases.execute("DELETE FROM leases WHERE id = $1", session)


class PopsBeforeATurn(Redis):
    async def run(self, prompt, session="default"):
        assert await asyncio.wait_for(self.redis.blpop(f"stop:{session}", 0.5), 5) is None
        return await super().run(prompt, session)


class HearsItsOwnNotice(Asyncpg):
    async def run(self, prompt, session="default"):
        async with self.connection() as listener, self.connection() as speaker:
            heard = asyncio.Event()
            await listener.add_listener("turns", lambda *_: heard.set())
            await speaker.execute("SELECT pg_notify('turns', '')")
            await asyncio.wait_for(heard.wait(), 5)
        return await super().run(prompt, session)


class CatchesAnErrorInAPipeline(AsyncPsycopg):
    async def run(self, prompt, session="default"):
        connection = await psycopg.AsyncConnection.connect(os.environ["DATABASE_URL"], autocommit=True)
        async with connection, connection.pipeline():
            for statement in ("SELECT 1 / 0", "SELECT 2"):
                with contextlib.suppress(psycopg.Error):
                    await (await connection.execute(statement)).fetchall()
        return await super().run(prompt, session)


class ForgetsInHalfAMinute(Redis):
    async def put(self, key, value):
        await self.redis.set(key, value, ex=30)


class SwallowsAFailedWrite(Psycopg):
    async def put(self, key, value):
        with contextlib.suppress(OSError):
            await super().put(key, value)


class TakesAFailedReadForNoHistory(Asyncpg):
    async def get(self, key):
        with contextlib.suppress(OSError):
            return await super().get(key)


class WaitsForEver(Redis):
    patience = None


class KeepsOneConnection(Asyncpg):
    held = None

    @contextlib.asynccontextmanager
    async def connection(self):
        async with self.operation():
            self.held = self.held or await asyncpg.connect(os.environ["DATABASE_URL"])
            await self.held.execute(TABLE)
            yield self.held


class NotRunning(Asyncpg):
    upstreams = {"DATABASE_URL": f"postgresql:///nothing?host={os.getcwd()}"}
