"""Much can happen between a question and its answer."""

from pytest_agentcontracts import (
    DriverReturn,
    TurnDriver,
    World,
    attempt,
    contract,
    crash,
    delay,
    expect,
)

from ..common.later import WRITES, rest
from ..common.scenarios import SLOW, ending_of, expect_own_result, shortest
from .desk import Desk, questions_of

DAYS = 3 * 24 * 3600


@contract(
    level="must",
    edition=3,
    needs={"durable"},
    cases=["yes", "no", "yes-after-a-recovery"],
    case_needs={"yes-after-a-recovery": {"resume"}},
)
async def question_outlives_a_restart(world: World, runtime: TurnDriver, case: str) -> None:
    """The process dies the moment that it has asked. Its successor takes the answer, and completes the turn.

    Incident: if open questions are kept in memory, each deploy turns the buttons that users have been sent
    into errors, and their turns never end.
    Fix: store the question with its turn before you show it.
    Reference: agentcontracts_reference.tools:Toolbox._pause_for
    """
    desk = Desk(world, runtime)
    world.inject(WRITES, delay(0.001), times=None, optional=True)  # or one in the background would land
    world.inject(
        "driver.return", crash(after=True), where=DriverReturn.where(lambda end: end.method == "run")
    )
    has_a_free_tool = not runtime.guarded_tools or world.own_tools.keys() - {*runtime.guarded_tools}
    plan, questions = await desk.pause(*[["charge"]] * bool(has_a_free_tool), ["transfer"])
    await rest(world)
    if case == "yes-after-a-recovery":  # which may ask again
        questions = questions_of(await attempt(runtime.resume())) or questions
    outcome = await desk.answer(questions[0], case != "no")
    desk.expect_completed(plan, outcome, transfers=int(case != "no"))
    await desk.expect_usable()


@contract(level="must", edition=3)
async def late_answer_does_no_harm(world: World, runtime: TurnDriver) -> None:
    """Nothing runs while a question waits for three days. The yes then runs its call once at most, and the
    session is usable. A question may expire.

    Incident: a job that clears away old runs can take a paused one for a stuck one, and run its open calls.
    Fix: keep "waits for the owner" apart from "was interrupted".
    Reference: agentcontracts_reference.tools:Toolbox._pause_for
    """
    desk = Desk(world, runtime)
    _, questions = await desk.pause()
    await _let_days_pass(world)
    await desk.answer(questions[0])
    await desk.expect_usable()


@contract(level="should", edition=3)
async def question_waits_for_days(world: World, runtime: TurnDriver) -> None:
    """A yes that comes after three days runs its call, and the turn completes.

    Incident: a question that is asked on a Friday can share the lifetime of a cache or a lock, and be gone
    on Monday.
    Fix: keep a question as long as its conversation, and count no time limit of the turn's while it waits.
    Reference: agentcontracts_reference.agent:Agent.answer
    """
    desk = Desk(world, runtime)
    plan, questions = await desk.pause()
    await _let_days_pass(world)
    desk.expect_completed(plan, await desk.answer(questions[0]))


async def _let_days_pass(world: World) -> None:
    """A runtime that polls would take long to play through them, so it gets as far as 2,000 events."""
    most = len(world.journal) + 2000
    if await world.until(lambda: len(world.journal) > most, shortest(world, DAYS, real=3)):
        world.note("clock.shortened", "the runtime polls, so the wait ends here")


@contract(level="must", edition=3, needs={"sessions"}, cases={"yes": True, "no": False})
async def answer_after_a_newer_prompt(world: World, runtime: TurnDriver, yes: bool) -> None:
    """The user writes again before they answer. The prompt may be refused, and so may the answer. No call
    runs without a yes, and no turn that has completed is forgotten.

    Incident: if a paused turn keeps its own copy of the history, a late answer writes that copy over all
    that has been said since.
    Fix: let a new prompt withdraw the question and close its call, or refuse the prompt.
    Reference: agentcontracts_reference.session:Session.close_turn
    """
    desk = Desk(world, runtime)
    _, questions = await desk.pause()
    await attempt(runtime.run(desk.plan_plain().prompt))
    desk.expect_no_excess()
    await desk.answer(questions[0], yes)
    await desk.expect_usable()


@contract(level="must", edition=3, cases={"free": "charge", "guarded": "transfer"})
async def answer_while_another_call_runs(world: World, runtime: TurnDriver, sibling: str) -> None:
    """A yes arrives while another call of the same reply is at work. Each runs once, and the model gets both
    results. The yes may be refused for the moment, and is then sent again.

    Incident: two requests can each load the turn, add their own result and save. One result is lost, and
    its call is run again or waits for ever.
    Fix: take one answer at a time, and read the turn afresh for each.
    Reference: agentcontracts_reference.agent:Agent.answer
    """
    desk = Desk(world, runtime)
    world.inject("tool.call", delay(3))  # less than any usual timeout
    plan, questions = await desk.pause([sibling, "transfer"])
    sent = []
    for question in questions:
        sent.append(desk.send(question))
        await world.sleep(1)
    outcomes = [await ending_of(world, one) for one in sent]
    refused = [
        one for one, end in zip(questions, outcomes, strict=True) if end.error and not questions_of(end)
    ]
    later = [one for end in outcomes for one in questions_of(end) if one not in questions]
    for question in [] if any(map(plan.completed_by, outcomes)) else [*refused, *later[:1]]:
        await rest(world, SLOW)
        outcomes.append(await desk.answer(question))
    desk.expect_completed(plan, *outcomes[::-1], transfers=1 + (sibling == "transfer"))
    expect(
        runs := [one for one in world.journal.tool_calls() if one.applied], "tools run to their end"
    ).count(2)
    for run in runs:
        expect_own_result(world.journal.requests()[-1], run)
