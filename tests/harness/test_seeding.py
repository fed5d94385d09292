"""Ids from `random` do not collide in a store that outlives a scenario, and jitter still repeats."""

import pytest

import isolated

ADAPTER = """
import random, sqlite3, string, sys, time
from contextlib import closing
from pytest_agentcontracts import *

sys.path.append("site-packages")
import sdk

class Mine(TurnDriver):
    def run(self, prompt):
        if prompt == "retry":
            time.sleep({jitter})
        elif (id := {id}) is not None:
            with closing(sqlite3.connect("kept.db")) as database, database:
                database.execute("create table if not exists messages (id text primary key)")
                database.execute("insert into messages values (?)", [str(id)])
        return "done"

@contract()
async def stores(world, runtime):
    await runtime.run("a")
    await runtime.run("retry")
    world.crash()
    await runtime.run("b")
    await runtime.run("retry")
"""


def two_runs(folder, **parts):
    (folder / "site-packages").mkdir()
    (folder / "site-packages/sdk.py").write_text("from random import random\ndef jitter(): return random()")
    (folder / "adapter.py").write_text(ADAPTER.format(**parts))
    for _ in range(2):
        with isolated.adapter(folder / "adapter.py") as adapter:
            result = adapter.results("Mine", "local.stores")["local.stores"]
            assert result["verdict"] == "passed", result["message"]
            yield result["timeline"]


@pytest.mark.parametrize(
    "id",
    ["''.join(random.choices(string.ascii_letters, k=22))", "int(random.random() * 1e12)"],
    ids=["letters", "fraction"],
)
def test_ids_are_new_in_each_scenario_and_run_while_the_usual_jitter_repeats(tmp_path, id):
    first, second = two_runs(tmp_path, id=id, jitter="1 + sdk.jitter() + random.uniform(0, 9)")
    assert first == second and first[-1]["time"] > 2


def test_any_jitter_repeats_in_a_runtime_that_makes_no_ids_with_random(tmp_path):
    first, second = two_runs(tmp_path, id=None, jitter="random.randint(1, 999) + random.random()")
    assert first == second and first[-1]["time"] > 2
