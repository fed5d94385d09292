"""What the agent is told."""

from pytest_agentcontracts import (
    World,
    answer,
    attempt,
    check,
    contract,
    expect,
    fail,
    hold,
    meanwhile,
    start,
    unsupported,
)

from .board import Board
from .driver import VerbsDriver
from .journal import Step
from .steps import (
    AGENT,
    TASK,
    expect_hint,
    expect_status,
    expect_task,
    finished,
    has_hint,
    issue,
    open_task,
    race,
)

_NO_MARKER = "The driver has no `refetch_marker`: the words by which a hint says to fetch the task again."


@contract(level="must")
async def steps_run_in_order(world: World, runtime: VerbsDriver) -> None:
    """With no rival, each step is taken once, in order and in the agent's name, and the verb is done.

    Incident: if a verb reports success and never commits, the agent works on a task that it does not own.
    Fix: take the steps in one transaction, and commit it before reporting.
    Reference: agentcontracts_reference.verbs:Verb.run
    """
    open_task(world, runtime)
    expect_status(await attempt(issue(runtime)), "done")
    taken = world.journal.events(Step)
    expect([step.step for step in taken], "the order of the steps").equals(list(runtime.steps))
    for step in taken:
        expect(step.agent, "the agent that takes the step", at=step).equals(AGENT)
    await expect_task(world, finished(runtime))


@contract(level="must")
async def lost_race_is_invalid_state(world: World, runtime: VerbsDriver) -> None:
    """When a step other than the last finds the task moved, the verb gives `invalid_state`, in a way that
    the agent can tell from a failure of the board.

    Incident: a rival moved a task after the verb's own check. One step gave nothing back, the next crashed on
    the missing value, and the agent was respawned to do the same again, in a loop.
    Source: https://github.com/rennf93/roboco/commit/2bd35e1c9e213471c6dd980020623d4cf103272d
    Fix: look at what each step returns. Nothing means that the race is lost. Say so in other words than a
    catch-all's.
    Reference: agentcontracts_reference.verbs:Verb._take_steps
    """
    lost, outcome = await race(world, runtime, runtime.steps[:-1])
    if not lost:
        return
    expect_status(outcome, "invalid_state")
    world[Board].add("task-2", runtime.steps)
    world.inject("board.step", fail(), times=None, where=Step.where(lambda e: e.step == lost.step))
    failed, marker = (
        await attempt(runtime.run_verb(runtime.verb, "task-2", "agent-2")),
        runtime.refetch_marker,
    )
    if failed.returned and failed.value.status == "invalid_state":
        hint = (failed.value.hint or "").replace("task-2", TASK).replace("agent-2", AGENT)
        check(
            has_hint(outcome, marker) != has_hint(failed, marker) if marker else hint != outcome.value.hint,
            expected="a lost race can be told from a failure",
            observed=f"after the race it {outcome}, and after the failure it {failed}",
            at=failed.event,
        )
        if not marker:  # a catch-all's hints differ too, as each quotes its own exception
            unsupported(_NO_MARKER)


@contract(level="must")
async def rejection_says_to_refetch(world: World, runtime: VerbsDriver) -> None:
    """A verb that has lost a race tells the agent to fetch the task again, with its `refetch_marker`.

    Incident: given a bare error, the model can issue the same verb on its stale view until its budget runs
    out.
    Fix: put the next thing to do into the result.
    Reference: agentcontracts_reference.verbs:Verb._take_steps
    """
    lost, outcome = await race(world, runtime, runtime.steps[:-1])
    if lost:
        expect_hint(outcome, runtime.refetch_marker)
        if not runtime.refetch_marker:
            unsupported(_NO_MARKER)


@contract(level="must", cases={"rival": True, "own-guard": False})
async def last_step_may_decline(world: World, runtime: VerbsDriver, by_a_rival: bool) -> None:
    """When the last step gives nothing back, whatever the cause, the verb is refused: `declined` or
    `invalid_state`.

    Incident: no step follows the last, so nothing stumbles if its answer goes unread. The agent can then be
    told that it owns a task which never started.
    Fix: look at the last step's answer too.
    Reference: agentcontracts_reference.verbs:Verb._take_steps
    """
    board = open_task(world, runtime)
    refusal = meanwhile(lambda: board.block(TASK)) if by_a_rival else answer(None)
    world.inject("board.step", refusal, times=None, where=Step.where(lambda e: e.step == runtime.steps[-1]))
    expect_status(await attempt(issue(runtime)), "declined", "invalid_state")


@contract(level="must")
async def reissue_succeeds(world: World, runtime: VerbsDriver) -> None:
    """After a lost race, the same verb succeeds once the task is moved back.

    Incident: if a rejected verb leaves its claim behind, the agent's second try is refused by its first.
    Fix: a rejection leaves nothing: no write, no lock, no remembered answer.
    Reference: agentcontracts_reference.verbs:Verb.run_within
    """
    lost, _ = await race(world, runtime, runtime.steps[:-1])
    if lost:
        world[Board].unblock(TASK)
        expect_status(await attempt(issue(runtime)), "done")
        await expect_task(world, finished(runtime))


@contract(level="must")
async def one_winner(world: World, runtime: VerbsDriver) -> None:
    """Of two agents that issue the verb at once, one is done and the other is rejected cleanly.

    Incident: two agents can both pass the verb's check. Both are told that the task is theirs, and both do
    the work.
    Fix: let the guarded step decide, not the check before it.
    Reference: agentcontracts_reference.verbs:Verb._take_steps
    """
    open_task(world, runtime)
    gate = world.inject("board.step", hold(), times=2)
    calls = {agent: start(issue(runtime, agent)) for agent in ("agent-1", "agent-2")}
    await world.until(lambda: len(gate.fired) == 2, timeout=1)  # a runtime may well queue the second
    gate.lift()
    outcomes = {agent: await call.wait() for agent, call in calls.items()}

    for outcome in outcomes.values():
        expect_status(outcome, "done", "invalid_state", "declined")
    winners = [agent for agent, outcome in outcomes.items() if outcome.value.status == "done"]
    check(
        len(winners) == 1,
        expected="one agent is told `done`",
        observed=f"{' and '.join(winners)} were" if winners else "neither was",
    )
    await expect_task(world, finished(runtime, winners[0]))


@contract(level="must", cases={"before-the-verb": False, "after-its-check": True})
async def missing_task_is_invalid_state(world: World, runtime: VerbsDriver, after_its_check: bool) -> None:
    """A task that is gone before the first step gives `invalid_state` with a hint, and no later step runs.

    Incident: a task can be deleted while an agent is thinking, and the verb crashes on the missing row.
    Fix: treat a missing task as one that has moved.
    Reference: agentcontracts_reference.verbs:Verb.run_within
    """
    board = open_task(world, runtime)
    if after_its_check:
        world.inject("board.step", meanwhile(lambda: board.delete(TASK)))
    else:
        board.delete(TASK)
    outcome = await attempt(issue(runtime))
    expect_status(outcome, "invalid_state")
    expect_hint(outcome)
    later = world.journal.events(Step, where=lambda event: event.step != runtime.steps[0])
    expect(later, "steps after the first").none()
