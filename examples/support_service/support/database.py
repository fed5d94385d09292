"""Each turn's cost, and the conversation as it left it, in Postgres."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter
from pydantic_ai.usage import RunUsage

SCHEMA = """
SELECT pg_advisory_xact_lock(1);
CREATE TABLE IF NOT EXISTS turns (
    id bigserial PRIMARY KEY,
    user_id text NOT NULL,
    conversation text NOT NULL,
    messages bytea NOT NULL,
    input_tokens integer NOT NULL,
    output_tokens integer NOT NULL
)
"""


class Database:
    def __init__(self, pool: asyncpg.Pool) -> None:
        self._pool = pool

    async def history(self, user: str, conversation: str) -> list[ModelMessage]:
        query = "SELECT messages FROM turns WHERE user_id = $1 AND conversation = $2 ORDER BY id DESC LIMIT 1"
        rows = await self._fetch(query, user, conversation)
        return ModelMessagesTypeAdapter.validate_json(rows[0][0]) if rows else []

    async def add_turn(
        self, user: str, conversation: str, messages: list[ModelMessage], usage: RunUsage
    ) -> None:
        await self._fetch(
            "INSERT INTO turns (user_id, conversation, messages, input_tokens, output_tokens)"
            " VALUES ($1, $2, $3, $4, $5)",
            user,
            conversation,
            ModelMessagesTypeAdapter.dump_json(messages),
            usage.input_tokens,
            usage.output_tokens,
        )

    async def usage(self, user: str) -> tuple[int, int]:
        query = "SELECT sum(input_tokens), sum(output_tokens) FROM turns WHERE user_id = $1"
        ((tokens_in, tokens_out),) = await self._fetch(query, user)
        return tokens_in or 0, tokens_out or 0

    async def _fetch(self, query: str, *arguments: object) -> list[asyncpg.Record]:
        async with self._pool.acquire(timeout=30) as connection:
            return await connection.fetch(query, *arguments)


@asynccontextmanager
async def connected() -> AsyncIterator[Database]:
    async with asyncpg.create_pool(os.environ["DATABASE_URL"], min_size=1, command_timeout=30) as pool:
        await pool.execute(SCHEMA)
        yield Database(pool)
