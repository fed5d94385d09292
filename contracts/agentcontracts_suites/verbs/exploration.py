"""Generated scenarios: agents, a rival and faults on one task."""

from collections.abc import Callable
from functools import partial

from pytest_agentcontracts import (
    Choose,
    Exploration,
    World,
    crash,
    fail,
    hold,
    meanwhile,
    start,
)

from . import invariants
from .driver import VerbsDriver
from .steps import CLEANUP_TIME, TASK, issue, open_task


async def workload(world: World, runtime: VerbsDriver, choose: Choose) -> None:
    board = open_task(world, runtime)

    def rival(move: Callable[[str], None]) -> None:
        if TASK in board.tasks:
            move(TASK)

    for wave in range(1, choose([1, 2, 3]) + 1):
        if before := choose([0, *range(1, len(runtime.steps) + 1)]):
            move = partial(rival, choose([board.block, board.block, board.delete]))
            world.inject("board.step", meanwhile(move), nth=before, optional=True)
        agents = [f"agent-{wave}{letter}" for letter in choose(["a", "ab"])]
        for call in [start(issue(runtime, agent)) for agent in agents]:
            await call.wait()
        rival(board.unblock)

    await world.calm()
    if world.crashed:
        await world.restart()
    await world.sleep(CLEANUP_TIME)
    task = board.tasks.get(TASK)
    board.note("at_rest", str(task), task=task)


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "board.fetch": [fail(), hold(after=True)],
        "board.step": [fail(), hold(), crash(), crash(after=True)],
        "board.commit": [fail(), hold(), crash(), crash(after=True)],
    },
    invariants=[
        invariants.verdict_follows_the_steps,
        invariants.steps_build_on_each_other,
        invariants.task_is_whole_and_has_one_owner,
        invariants.effect_follows_the_commit,
    ],
)
