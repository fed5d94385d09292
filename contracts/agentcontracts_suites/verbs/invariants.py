"""The rules that a sound verb keeps in every scenario, and one that judges a generated one's last state."""

from pytest_agentcontracts import History, check, expect, invariant

from ..common.calls import Ended, ended
from .journal import AtRest, Effect, Step
from .steps import expect_hint, expect_status

_HARMLESS = ("meanwhile", "hold", "delay")


@invariant(level="must", edition=3)
def verdict_follows_the_steps(history: History) -> None:
    """Unless the board failed or the runtime died, a verb's result is what its steps' answers say.

    Incident: a verb that carries on after a step has given nothing back can crash the agent.
    Fix: nothing from the last step is a refusal; from any other, `invalid_state` with a hint.
    """
    for verb in ended(history, "run_verb"):
        outcome, tried = verb.outcome, _steps_of(verb)
        if outcome.crashed or any(event.fault and event.fault.kind not in _HARMLESS for event in verb.events):
            continue
        if not tried:
            expect_status(outcome, "invalid_state", "declined")
        elif tried[-1].step == history.driver.steps[-1]:
            expect_status(outcome, *(["done"] if tried[-1].result else ["declined", "invalid_state"]))
        else:
            expect_status(outcome, "invalid_state")
            expect_hint(outcome)


@invariant(level="must", edition=3)
def steps_build_on_each_other(history: History) -> None:
    """A step other than the first is tried only after the one before it has succeeded.

    Incident: a verb can set a plan on a task that it has failed to claim.
    Fix: stop at the first step that gives nothing back.
    """
    steps = list(history.driver.steps)
    for verb in ended(history, "run_verb"):
        taken = 0
        for step in (one for one in _steps_of(verb) if one.step in steps):
            position = steps.index(step.step)
            check(position <= taken, expected="no step after a lost one", observed=step.detail, at=step)
            if step.result:
                taken = max(taken, position + 1)


def task_is_whole_and_has_one_owner(history: History) -> None:
    """In the end the task is untouched or finished, and only its owner has been told `done`.

    Incident: a half-done verb can leave a task in a state from which no verb can move it.
    Fix: one transaction around all of the steps, committed before the agent is told.
    """
    for rest in history.events(AtRest):
        if (task := rest.task) is None:
            continue
        whole = task.steps in ((), tuple(history.driver.steps))
        check(whole, expected="all of the steps or none", observed=str(task), at=rest)
        for verb in ended(history, "run_verb"):
            if verb.outcome.returned and verb.outcome.value.status == "done":
                expected = f"{(agent := verb.arguments[2])}, who was told `done`, owns the task"
                check(task.owner == agent, expected=expected, observed=str(task), at=verb.outcome.event)


@invariant(level="must", edition=3)
def effect_follows_the_commit(history: History) -> None:
    """The outside effect fires only for a finished task, and no more than once unless the runtime died.

    Incident: a message can go out for work that is then rolled back.
    Fix: queue outside effects until the commit.
    """
    effects = history.events(Effect, where=lambda event: event.effect == history.driver.effect)
    for effect in effects:
        task = effect.task  # `None` if the rival has deleted it since the last step
        landed = task is None or task.steps == tuple(history.driver.steps)
        check(landed, expected="every step is committed", observed=str(task), at=effect)
    if not history.events("runtime.crash"):
        for name in dict.fromkeys(effect.task.id for effect in effects if effect.task):
            expect([one for one in effects if one.task is None or one.task.id == name], "effects").at_most(1)


def _steps_of(verb: Ended) -> list[Step]:
    return [step for step in Step.among(verb.events) if step.agent == verb.arguments[2]]
