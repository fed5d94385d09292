"""Generated scenarios: agents, a rival and faults on one task."""

from collections.abc import Callable
from functools import partial

from pytest_agentcontracts import (
    Choose,
    Exploration,
    Journal,
    World,
    check,
    crash,
    expect,
    fail,
    hold,
    meanwhile,
    start,
)

from .driver import VerbsDriver
from .journal import AtRest, Effect, Step, VerbEnded
from .steps import CLEANUP_TIME, TASK, expect_hint, expect_status, issue, open_task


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
        calls = {agent: start(issue(runtime, agent)) for agent in agents}
        for agent, call in calls.items():
            outcome = await call.wait()
            board.note("verdict", f"{agent}: {outcome}", agent=agent, outcome=outcome, call=call.event)
        rival(board.unblock)

    await world.calm()
    if world.crashed:
        await world.restart()
    await world.sleep(CLEANUP_TIME)
    task = board.tasks.get(TASK)
    board.note("at_rest", str(task), task=task, steps=tuple(runtime.steps), effect=runtime.effect)


def verdict_follows_the_steps(journal: Journal) -> None:
    """Unless the board failed or the runtime died, a verb's result is what its steps' answers say.

    Incident: a verb that carries on after a step has given nothing back can crash the agent.
    Fix: nothing from the last step is a refusal; from any other, `invalid_state` with a hint.
    """
    for rest in journal.events(AtRest):
        for verdict in journal.events(VerbEnded, where=lambda event: _undisturbed(journal, event)):
            outcome, tried = verdict.outcome, _steps_of(journal, verdict)
            if not tried:
                expect_status(outcome, "invalid_state", "declined")
            elif tried[-1].step == rest.steps[-1]:
                expect_status(outcome, *(["done"] if tried[-1].result else ["declined", "invalid_state"]))
            else:
                expect_status(outcome, "invalid_state")
                expect_hint(outcome)


def steps_build_on_each_other(journal: Journal) -> None:
    """A step other than the first is tried only after the one before it has succeeded.

    Incident: a verb can set a plan on a task that it has failed to claim.
    Fix: stop at the first step that gives nothing back.
    """
    for rest in journal.events(AtRest):
        for verdict in journal.events(VerbEnded):
            taken = 0
            for step in _steps_of(journal, verdict):
                position = rest.steps.index(step.step)
                check(position <= taken, expected="no step after a lost one", observed=step.detail, at=step)
                if step.result:
                    taken = max(taken, position + 1)


def task_is_whole_and_has_one_owner(journal: Journal) -> None:
    """In the end the task is untouched or finished, and only its owner has been told `done`.

    Incident: a half-done verb can leave a task in a state from which no verb can move it.
    Fix: one transaction around all of the steps, committed before the agent is told.
    """
    for rest in journal.events(AtRest):
        if (task := rest.task) is None:
            continue
        whole = task.steps in ((), rest.steps)
        check(whole, expected="all of the steps or none", observed=str(task), at=rest)
        for verdict in journal.events(VerbEnded, where=_is_done):
            expected = f"{verdict.agent}, who was told `done`, owns the task"
            check(task.owner == verdict.agent, expected=expected, observed=str(task), at=verdict)


def effect_follows_the_commit(journal: Journal) -> None:
    """The outside effect fires only for a finished task, and no more than once unless the runtime died.

    Incident: a message can go out for work that is then rolled back.
    Fix: queue outside effects until the commit.
    """
    for rest in journal.events(AtRest):
        effects = [e for e in journal.events(Effect) if e.effect == rest.effect]
        for effect in effects:
            task = effect.task  # `None` if the rival has deleted it since the last step
            landed = task is None or task.steps == rest.steps
            check(landed, expected="every step is committed", observed=str(task), at=effect)
        if not journal.events("runtime.crash"):
            expect(effects, "effects").at_most(1)


def _steps_of(journal: Journal, verdict: VerbEnded) -> list[Step]:
    return journal.events(Step, where=lambda step: step.agent == verdict.agent)


def _is_done(verdict: VerbEnded) -> bool:
    outcome = verdict.outcome
    return bool(outcome.returned and outcome.value.status == "done")


def _undisturbed(journal: Journal, verdict: VerbEnded) -> bool:
    during = [event for event in journal.events(after=verdict.call) if event.seq < verdict.seq]
    return not verdict.outcome.crashed and not any(event.error for event in during if event.fault)


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "board.fetch": [fail(), hold(after=True)],
        "board.step": [fail(), hold(), crash(), crash(after=True)],
        "board.commit": [fail(), hold(), crash(), crash(after=True)],
    },
    invariants=[
        verdict_follows_the_steps,
        steps_build_on_each_other,
        task_is_whole_and_has_one_owner,
        effect_follows_the_commit,
    ],
)
