"""The situations that the contracts share."""

from collections.abc import Awaitable

from pytest_agentcontracts import Outcome, World, attempt, check, meanwhile

from .board import Board, BoardTask
from .driver import VerbResult, VerbsDriver
from .journal import Step

TASK = "task-1"
AGENT = "agent-1"

CLEANUP_TIME = 300
"""Seconds to wait before judging, as a runtime may undo a verb or deliver its effect in the background."""


def open_task(world: World, runtime: VerbsDriver) -> Board:
    world[Board].add(TASK, runtime.steps)
    return world[Board]


def issue(runtime: VerbsDriver, agent: str = AGENT) -> Awaitable[VerbResult] | VerbResult:
    return runtime.run_verb(runtime.verb, TASK, agent)


def finished(runtime: VerbsDriver, agent: str = AGENT) -> BoardTask:
    return BoardTask(TASK, tuple(runtime.steps), agent)


async def race(
    world: World, runtime: VerbsDriver, steps: tuple[str, ...]
) -> tuple[Step | None, Outcome[VerbResult]]:
    """Issue the verb in a sweep, in which the rival moves the task before each of these steps in turn.

    Returns the step that lost the race, and how the verb ended. In the sweep's first run there is no rival,
    so the step is `None`.
    """
    board = open_task(world, runtime)
    rival = meanwhile(lambda: board.block(TASK))
    with world.sweep(rival, on="board.step", where=Step.where(lambda e: e.step in steps)) as sweep:
        outcome = await attempt(issue(runtime))
    if sweep.fired is None:
        expect_status(outcome, "done")
    return None if sweep.fired is None else Step.of(sweep.fired), outcome


def expect_status(outcome: Outcome[VerbResult], *statuses: str) -> None:
    check(
        outcome.returned and outcome.value.status in statuses,
        expected=f"the verb gives {' or '.join(statuses)}",
        observed=f"it {outcome}",
        at=outcome.event,
    )


def has_hint(outcome: Outcome[VerbResult], marker: str = "") -> bool:
    hint = outcome.value.hint if outcome.returned else ""
    return bool(hint and hint.strip()) and marker.casefold() in hint.casefold()


def expect_hint(outcome: Outcome[VerbResult], marker: str = "") -> None:
    check(
        has_hint(outcome, marker),
        expected="the result has a hint to fetch the task again",
        observed=f"the verb {outcome}",
        at=outcome.event,
    )


async def expect_task(world: World, *states: BoardTask) -> None:
    """Check that the task ends up in one of these states, with no write left uncommitted."""
    board = world[Board]
    await world.sleep(CLEANUP_TIME)
    check(
        not board.is_locked(TASK),
        expected="the verb's transaction ends",
        observed="it is still open, and holds the task's lock",
    )
    check(
        board.tasks[TASK] in states,
        expected=f"the task is {' or '.join(map(str, states))}",
        observed=f"it is {board.tasks[TASK]}",
    )
