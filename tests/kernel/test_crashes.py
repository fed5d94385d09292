"""Nothing that a dead incarnation does counts."""

import asyncio
import os
import shutil
import sqlite3
import threading
import time

import pytest

from pytest_agentcontracts import attempt, crash, fail, start
from pytest_agentcontracts._clock import keeper, managed
from scenarios import driver, judge, passes


def test_its_finally_blocks_reach_neither_store_nor_tools_nor_folder():
    ran = []

    async def run(self, prompt):
        file = self.world.tmp_path / "state.json"
        if prompt == "look":
            return file.read_text(), await self.world.store.keys()
        file.write_text("before")
        try:
            await self.world.store.put("first", b"")
        finally:
            ran.append(file.write_text("after"))
            await self.world.store.put("second", b"")

    async def body(world, runtime):
        world.inject("store.put", crash(after=True))
        assert (await attempt(runtime.run("go"))).crashed
        assert await runtime.run("look") == ("before", ["first"])

    passes(driver(run), body)
    assert ran


def test_its_threads_do_not_reach_the_provider_or_a_later_scenario():
    import httpx

    def run(self, prompt):
        def later():
            time.sleep(5)
            httpx.get(f"{self.world.provider.base_url}/models")

        threading.Thread(target=later).start()

    async def body(world, runtime):
        await runtime.run("go")
        await world.restart()
        await world.sleep(60)
        assert not world.journal.events("provider.*")
        await runtime.run("go")
        await world.sleep(60)
        assert [event.incarnation for event in world.journal.events("provider.*")] == [2]

    passes(driver(run), body)


@pytest.mark.parametrize("journal_mode", ["delete", "wal"])
def test_an_open_sqlite_transaction_is_rolled_back_although_the_dead_one_commits(journal_mode):
    def setup(self):
        self.database = sqlite3.connect(self.world.tmp_path / "state.db", isolation_level=None)
        self.database.executescript(
            f"pragma journal_mode={journal_mode}; pragma cache_size=1; create table if not exists t (x)"
        )

    def run(self, prompt):
        if prompt == "count":
            return self.database.execute("select count(*) from t").fetchone()[0]
        self.database.execute("insert into t values (1)")
        self.database.execute("begin")
        self.database.executemany("insert into t values (?)", [("x" * 5000,)] * 50)  # spills to the file
        try:
            self.world.tools["charge"].call_sync({"cents": 1})
        finally:
            self.database.execute("commit")
            self.database.close()

    async def body(world, runtime):
        world.inject("tool.call", crash())
        await attempt(runtime.run("write"))
        assert await runtime.run("count") == 1

    passes(driver(run, setup=setup, teardown=lambda self: self.database.close()), body)


def test_a_crash_gets_no_teardown_and_frees_the_stores_lock():
    lives = []

    async def run(self, prompt):
        async with self.world.store.transaction() as tx:
            await tx.put(prompt, b"")
            await asyncio.sleep(10)

    async def body(world, runtime):
        start(runtime.run("first"))
        await world.sleep(1)
        world.crash()
        await runtime.run("second")
        assert list(world.store.values) == ["second"]

    hooks = {"setup": lambda self: lives.append("up"), "teardown": lambda self: lives.append("down")}
    passes(driver(run, **hooks), body)
    assert lives[-3:] == ["up", "up", "down"]


def test_a_successor_may_refuse_to_start_on_failing_storage():
    async def setup(self):
        await self.world.store.get("key")

    async def run(self, prompt):
        return "done"

    async def body(world, runtime):
        await runtime.run("go")
        world.crash()
        world.inject("store.get", fail())
        assert isinstance((await attempt(runtime.run("go"))).error, OSError)
        assert await runtime.run("go") == "done"

    passes(driver(run, setup=setup), body)


async def writes_twice(self, prompt):
    await self.world.store.put("a", b"")
    await self.world.store.put("b", b"")


async def all_or_nothing(world, runtime):
    with world.sweep(crash(), crash(after=True), on="store.*"):
        await attempt(runtime.run("go"))
    assert len(world.store.values) != 1


def test_a_sweep_names_the_step_and_can_run_it_alone():
    result = judge(driver(writes_twice), all_or_nothing)
    assert (result["verdict"], result["step"]) == ("violated", "store.put#1:crash-after")
    alone = judge(driver(writes_twice), all_or_nothing, only="store.put#2:crash")
    assert (alone["verdict"], alone["step"], alone["scenarios"]) == ("violated", "store.put#2:crash", 2)
    assert judge(driver(writes_twice), all_or_nothing, only="store.put#1:crash")["verdict"] == "passed"
    assert "Unknown step" in judge(driver(writes_twice), all_or_nothing, only="store.put#9:crash")["message"]


def test_a_crash_after_a_read_is_not_played_beside_the_one_before_it():
    async def reads(self, prompt):
        await self.world.store.get("a")

    assert judge(driver(reads), all_or_nothing)["scenarios"] == 2


def test_a_sweep_with_no_step_is_no_pass():
    assert judge(driver(lambda self, prompt: ""), all_or_nothing)["verdict"] == "inconclusive"


def keeps_a_file(self, prompt):
    file = self.world.tmp_path / "state"
    if prompt == "write":
        file.write_text("kept")
        if hasattr(os, "mkfifo"):
            os.mkfifo(self.world.tmp_path / "pipe")
        self.world.tools["charge"].call_sync({"cents": 1})
    return file.read_text()


async def reads_after_a_crash(world, runtime):
    world.inject("tool.call", crash())
    await attempt(runtime.run("write"))
    assert await runtime.run("read") == "kept"


def test_the_successor_waits_for_its_folder_on_a_slow_disk(monkeypatch):
    def slowly(source, target):
        managed.real_sleep(keeper.TURN + 5 * keeper.TICK)
        shutil.copyfile(source, target)

    monkeypatch.setattr(shutil, "copy2", slowly)
    passes(driver(keeps_a_file), reads_after_a_crash)


def test_a_folder_that_cannot_be_copied_is_no_accusation(monkeypatch):
    def full(source, target):
        raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "copy2", full)
    result = judge(driver(keeps_a_file), reads_after_a_crash)
    assert (result["verdict"], "No space left" in result["message"]) == ("error", True)
