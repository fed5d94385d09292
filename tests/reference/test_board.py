"""Verbs on real SQLite savepoints."""

import asyncio
from contextlib import closing

import pytest

from agentcontracts_reference import SqliteStore
from agentcontracts_reference.board import Card, SqliteBoard
from agentcontracts_reference.verbs import Verb

STEPS = {"claim": ("open", "claimed"), "set_plan": ("claimed", "planned"), "start": ("planned", "started")}
PLAN = Verb("plan", ("claim", "set_plan", "start"), "announce")


@pytest.fixture
def fired():
    return []


@pytest.fixture
def board(tmp_path, fired):
    with closing(SqliteStore(tmp_path / "runtime.db")) as store:
        yield SqliteBoard(store, STEPS, lambda *effect: fired.append(effect))


async def cards(board, *tasks):
    async with board.transaction() as transaction:
        return [await transaction.get(task) for task in tasks]


async def open_tasks(board, *tasks):
    async with board.transaction() as transaction:
        for task in tasks:
            await transaction.put(task, Card("open"))


@pytest.mark.parametrize(
    ("steps", "status"),
    [(("claim", "start", "set_plan"), "invalid_state"), (("claim", "set_plan", "claim"), "declined")],
)
def test_a_rejected_verb_is_undone_and_its_neighbour_in_the_transaction_is_kept(board, fired, steps, status):
    async def scenario():
        await open_tasks(board, "kept", "undone")
        async with board.transaction() as transaction:
            first = await PLAN.run_within(transaction, "kept", "planner")
            second = await Verb("doomed", steps, "announce").run_within(transaction, "undone", "planner")
            assert fired == []
        return first.status, second.status, await cards(board, "kept", "undone")

    assert asyncio.run(scenario()) == ("done", status, [Card("started", "planner"), Card("open")])
    assert fired == [("announce", "kept")]


def test_an_outer_savepoint_takes_back_a_finished_verb_and_its_effect(board, fired):
    async def scenario():
        await open_tasks(board, "task")
        async with board.transaction() as transaction:
            with pytest.raises(RuntimeError):
                async with transaction.savepoint():
                    assert (await PLAN.run_within(transaction, "task", "planner")).status == "done"
                    raise RuntimeError
        return await cards(board, "task")

    assert asyncio.run(scenario()) == [Card("open")]
    assert fired == []


def test_of_two_agents_one_wins(board, fired):
    async def scenario():
        await open_tasks(board, "task")
        results = await asyncio.gather(PLAN.run(board, "task", "first"), PLAN.run(board, "task", "second"))
        return [result.status for result in results], await cards(board, "task")

    assert asyncio.run(scenario()) == (["done", "invalid_state"], [Card("started", "first")])
    assert fired == [("announce", "task")]
