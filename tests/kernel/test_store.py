"""Without faults, the scripted store behaves as a SQLite table does."""

import errno
import sqlite3
import tempfile
from contextlib import ExitStack, closing, suppress

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from pytest_agentcontracts import StoreError, TurnDriver, attempt, start
from pytest_agentcontracts._engine.rig import Rig
from pytest_agentcontracts._engine.scenario import entered
from pytest_agentcontracts._runtimes.incarnation import OnThreads
from scenarios import driver, passes

KEYS = st.sampled_from(["", "a", "A", "a/1", "a/2", "a%", "a_", "b", "é", "🧾"])


class Abandon(Exception):
    pass


class AgainstSqlite(RuleBasedStateMachine):
    """One connection writes, in or out of a transaction, and a second one only reads."""

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        path = self.stack.enter_context(tempfile.TemporaryDirectory()) + "/store.db"
        self.writer, self.reader = (
            self.stack.enter_context(closing(sqlite3.connect(path, isolation_level=None))) for _ in range(2)
        )
        self.writer.executescript("pragma synchronous=off; create table t (key text primary key, value blob)")
        self.world = Rig(OnThreads(TurnDriver))
        self.stack.enter_context(entered(self.world))
        self.store = self.world.store.sync
        self.table, self.transaction = self.store, None

    def teardown(self):
        self.stack.close()

    def sides(self, own):
        return (self.table, self.writer) if own else (self.store, self.reader)

    @rule(key=KEYS, value=st.binary(max_size=3))
    def put(self, key, value):
        self.table.put(key, value)
        self.writer.execute("insert or replace into t values (?, ?)", (key, value))

    @rule(key=KEYS)
    def delete(self, key):
        self.table.delete(key)
        self.writer.execute("delete from t where key = ?", (key,))

    @rule(key=KEYS, own=st.booleans())
    def read(self, key, own):
        table, database = self.sides(own)
        row = database.execute("select value from t where key = ?", (key,)).fetchone()
        listed = database.execute("select key from t where substr(key, 1, ?) = ? order by 1", (len(key), key))
        assert table.get(key) == (row[0] if row else None)
        assert table.keys(key) == [found for (found,) in listed]

    @precondition(lambda self: self.transaction is None)
    @rule()
    def begin(self):
        self.transaction = self.store.transaction()
        self.table = self.transaction.__enter__()
        self.writer.execute("begin immediate")

    @precondition(lambda self: self.transaction is not None)
    @rule(commit=st.booleans())
    def end(self, commit):
        with suppress(Abandon):
            self.transaction.__exit__(*((None, None, None) if commit else (Abandon, Abandon(), None)))
        self.writer.execute("commit" if commit else "rollback")
        self.table, self.transaction = self.store, None


TestAgainstSqlite = AgainstSqlite.TestCase
TestAgainstSqlite.settings = settings(
    max_examples=60, stateful_step_count=40, derandomize=True, database=None, deadline=None
)


def test_a_second_writer_waits_and_a_cancelled_transaction_rolls_back():
    async def run(self, prompt):
        async with self.world.store.transaction() as tx:
            await tx.put(prompt, b"")
            await self.world.tools["lookup"].call({"query": prompt})

    async def body(world, runtime):
        first, second = start(runtime.run("first")), start(runtime.run("second"))
        await world.settle()
        assert len(world.journal.tool_calls()) == 1
        first.cancel()
        await second
        assert list(world.store.values) == ["second"]

    passes(driver(run), body)


def test_a_full_disk_takes_deletions_only():
    async def run(self, prompt):
        await self.world.store.delete("old")
        await self.world.store.put("new", b"")

    async def body(world, runtime):
        world.store.values["old"] = b""
        full = world.store.fill()
        error = (await attempt(runtime.run(""))).error
        assert (type(error), error.errno, world.store.values) == (StoreError, errno.ENOSPC, {})
        full.lift()
        await runtime.run("")

    passes(driver(run), body)


def test_text_is_refused_as_a_value(agent_world):
    with pytest.raises(TypeError, match="encode the value"):
        agent_world.store.sync.put("key", "text")
