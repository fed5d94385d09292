"""Contracts on the writes and effects that remain after a verb."""

from pytest_agentcontracts import World, answer, attempt, check, contract, crash, expect, fail, unsupported

from .board import BoardTask
from .driver import VerbsDriver
from .journal import Effect, Step
from .steps import CLEANUP_TIME, TASK, expect_task, finished, issue, open_task, race


@contract(level="must")
async def later_steps_do_not_run(world: World, runtime: VerbsDriver) -> None:
    """No step is tried after the one that lost the race.

    Incident: a verb that checks its steps' results only at the end can set a plan on a rival's task.
    Fix: stop at the first step that gives nothing back.
    Reference: agentcontracts_reference.verbs:Verb._take_steps
    """
    lost, _ = await race(world, runtime, runtime.steps[:-1])
    if lost:
        later = runtime.steps[runtime.steps.index(lost.step) + 1 :]
        tried = world.journal.events(Step, where=lambda event: event.step in later)
        expect(tried, f"steps after {lost.step}").none()


@contract(level="must")
async def earlier_steps_roll_back(world: World, runtime: VerbsDriver) -> None:
    """After a lost race none of the verb's writes remain, and the rival's write does.

    Incident: if a rejection is returned from inside the savepoint, that commits it. The task stays claimed by
    an agent that has been told to leave it.
    Fix: leave the savepoint by the way that rolls it back.
    Reference: agentcontracts_reference.verbs:Verb.run_within
    """
    lost, _ = await race(world, runtime, runtime.steps[:-1])
    if lost:
        await expect_task(world, BoardTask(TASK, blocked=True))


@contract(level="must")
async def no_effect_from_a_lost_verb(world: World, runtime: VerbsDriver) -> None:
    """The outside effect of a verb that loses never fires. On success it fires once, after the steps land.

    Incident: a notification can go out between two steps. The writes are rolled back, and the message is not.
    Fix: queue outside effects until the commit.
    Reference: agentcontracts_reference.verbs:Verb._take_steps
    """
    if runtime.effect is None:
        unsupported("The driver's verb has no outside effect.")
    lost, _ = await race(world, runtime, runtime.steps)
    await world.sleep(CLEANUP_TIME)
    effects = world.journal.events(Effect, where=lambda event: event.effect == runtime.effect)
    expect(effects, f"firings of {runtime.effect}").count(0 if lost else 1)
    for effect in effects:
        check(
            effect.task == finished(runtime),
            expected="the effect fires once every step is committed",
            observed=f"the committed task was {effect.task}",
            at=effect,
        )


@contract(level="must")
async def all_or_nothing(world: World, runtime: VerbsDriver) -> None:
    """Wherever the board fails or the runtime dies, the task ends as it was or as the verb leaves it.

    Incident: a deploy can kill a worker between two steps. The task is then claimed and has no plan, a state
    from which no verb can move it.
    Fix: one transaction around all of the steps.
    Reference: agentcontracts_reference.verbs:Verb.run
    """
    open_task(world, runtime)
    with world.sweep(fail(), crash(), crash(after=True), on="board.*"):
        outcome = await attempt(issue(runtime))
    if world.crashed:
        await world.restart()  # a runtime that compensates does so as it starts
    if outcome.returned and outcome.value.status == "done":
        await expect_task(world, finished(runtime))
    else:
        await expect_task(world, BoardTask(TASK), finished(runtime))


@contract(level="should")
async def declined_verb_leaves_no_writes(world: World, runtime: VerbsDriver) -> None:
    """When the last step declines, the earlier steps' writes do not remain.

    Incident: an agent that is refused the start can keep its claim, and nobody else can take the task.
    Fix: roll back on a decline as on a lost race.
    Reference: agentcontracts_reference.verbs:Verb._take_steps
    """
    open_task(world, runtime)
    world.inject(
        "board.step", answer(None), times=None, where=Step.where(lambda e: e.step == runtime.steps[-1])
    )
    await attempt(issue(runtime))
    await expect_task(world, BoardTask(TASK))
