"""The process dies, and another takes over the conversation."""

from pytest_agentcontracts import (
    Call,
    DriverReturn,
    Outcome,
    Reply,
    Request,
    TurnDriver,
    World,
    attempt,
    call,
    calls,
    check,
    contract,
    crash,
    delay,
    expect,
    forever,
    hold,
    reply,
    says,
    start,
)

from ..common.answers import gives
from ..common.history import ASKING, carries, keeps_calls_as_text, reads_calls_from_text, request_of
from ..common.scenarios import ending_of, expect_answer, expect_one_run, expect_own_result, expect_reasoning
from .conversation import Conversation

CRASHES = crash(), crash(after=True)


@contract(level="must", needs={"durable"})
async def completed_turn_is_durable(world: World, runtime: TurnDriver) -> None:
    """A turn is remembered even if the process dies the moment that `run` returns.

    Incident: a gateway crashed half an hour after a conversation had finished. Its history had never been
    written, and all of it was lost.
    Fix: finish the write before you return.
    Reference: agentcontracts_reference.agent:Turn._play_rounds
    Source: https://github.com/openclaw/openclaw/issues/21084
    """
    talk = Conversation(world, runtime)
    # An instant write would land during any await that comes before the return.
    world.inject(("store.put", "store.commit"), delay(0.001), times=None, optional=True)
    world.inject(
        "driver.return", crash(after=True), where=DriverReturn.where(lambda end: end.method == "run")
    )
    await talk.begin()
    await talk.expect_usable()


@contract(level="must", needs={"durable"})
async def usable_after_a_crash(world: World, runtime: TurnDriver) -> None:
    """The session is usable after a crash at any step of a turn with tools.

    Incident: the process was killed between a call and its result. The clean-up ran only at a turn's end, so
    the stored call stayed without a result, which some providers refuse.
    Fix: repair the history when you load it, not only when a turn ends.
    Reference: agentcontracts_reference.session:Session.open_turn
    Source: https://github.com/charmbracelet/crush/pull/3881
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    with world.sweep(*CRASHES):
        await talk.play(talk.plan_work())
    await talk.expect_usable()


@contract(level="must", needs={"resume"})
async def resume_finishes_the_turn(world: World, runtime: TurnDriver) -> None:
    """After a crash at any step from the first request on, `resume` completes the turn, reports none open, or
    fails. It never returns another turn's answer.

    Incident: if recovery returns the last answer that it finds, a user can be told that the refund they have
    just asked for is done.
    Fix: store whether a turn is open, with its prompt, before the first request.
    Reference: agentcontracts_reference.agent:Agent.resume
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    turn = talk.plan_work()
    with world.sweep(*CRASHES, where=lambda event: talk.last_request_of(turn)) as step:
        await talk.play(turn)
    if step.fired:
        outcome = await ending_of(world, runtime.resume())
        check(
            outcome.value is None or gives(outcome, turn.answer),
            expected=f"resume() gives {turn.answer!r} or None, or fails",
            observed=f"it {outcome}",
            at=outcome.event,
        )


@contract(level="should", needs={"resume"})
async def resume_keeps_the_work_done(world: World, runtime: TurnDriver) -> None:
    """After a crash while the model is thinking about its tools' results, `resume` completes the turn from
    those results, and from the reasoning that came with the calls.

    Incident: if the mark of an open turn is cleared by its first reply, recovery finds nothing to do after a
    deploy, and half-finished tasks are never heard of again.
    Fix: keep the turn open until its answer is stored, and store all that the next request needs.
    Reference: agentcontracts_reference.agent:Agent.resume
    """
    talk = Conversation(world, runtime)
    reasons = world.provider.can("reasoning") and not reads_calls_from_text(world.driver)
    thought = "The card has to be charged first." if reasons else None
    turn = talk.plan(reply(call("charge", {"cents": 500}), reasoning=thought))
    thinking = world.inject("provider.request", hold(), nth=2)
    interrupted: Call[str] = start(runtime.run(turn.prompt))
    await thinking.reached()
    await world.sleep(1)  # for a write in the background to land
    world.crash()
    await interrupted.wait()
    await talk.rest()
    outcome = await ending_of(world, runtime.resume())
    expect_answer(outcome, turn.answer)
    request = world.journal.requests()[-1]
    expect_own_result(request, expect_one_run(world, "charge", cents=500))
    if thought and not keeps_calls_as_text(request):
        expect_reasoning(request, thought)


async def _expect_nothing_to_resume(talk: Conversation) -> None:
    world = talk.world
    await world.sleep(1 if world.real_time else 60)  # for a write in the background to land
    world.crash()
    restart = world.journal.last
    await talk.rest()
    outcome: Outcome[str | None] = await attempt(talk.runtime.resume())
    started = world.journal.events((*ASKING, "tool.call"), after=restart)
    expect(started, "requests and tools started by resume()").none()
    check(outcome.returned, expected="resume() returns", observed=f"it {outcome}", at=outcome.event)


@contract(level="must", needs={"resume"})
async def completed_turn_is_not_resumed(world: World, runtime: TurnDriver) -> None:
    """When the last turn has completed, or there has been none, `resume` returns, and starts no request and
    no tool.

    Incident: if nothing marks a turn as over, each deploy sends every idle conversation to the model again,
    and users get a second answer to their last question.
    Fix: close the turn in the write that stores its answer.
    Reference: agentcontracts_reference.agent:Turn._play_rounds
    """
    talk = Conversation(world, runtime)
    await _expect_nothing_to_resume(talk)
    await talk.begin(talk.plan_work())
    await _expect_nothing_to_resume(talk)


@contract(level="should", needs={"resume"})
async def cancelled_turn_is_not_resumed(world: World, runtime: TurnDriver) -> None:
    """When the user has cancelled the last turn, `resume` returns, and starts no request and no tool. It
    stands for the recovery after a restart: a button by which the user goes on is another matter.

    Incident: if a cancelled turn is stored just like an interrupted one, the next deploy picks it up, and
    makes the payment that the user has stopped.
    Fix: store that a cancel has ended the turn.
    Reference: agentcontracts_reference.agent:Turn.abandon
    """
    talk = Conversation(world, runtime)
    work = talk.plan_work()
    thinking = world.inject("provider.request", delay(10))
    turn: Call[str] = start(runtime.run(work.prompt))
    await thinking.reached()
    turn.cancel()
    await turn.wait()
    await _expect_nothing_to_resume(talk)


@contract(level="must", needs={"resume"})
async def resume_does_not_repeat_a_finished_tool(world: World, runtime: TurnDriver) -> None:
    """A tool whose result has been sent to the model does not run again after a crash.

    Incident: if the checkpoint is taken at the start of the turn, each restart replays its payments.
    Fix: store each result before the request that carries it.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    talk = Conversation(world, runtime)

    def result_was_sent() -> bool:
        results = [run.result for run in world.journal.tool_calls() if run.applied]
        return any(carries(request, result) for request in world.journal.requests() for result in results)

    with world.sweep(*CRASHES, where=lambda event: result_was_sent()) as step:
        await talk.play(talk.plan(calls("charge", cents=500)))
    if step.fired:
        await attempt(runtime.resume())
    expect_one_run(world, "charge", cents=500)


@contract(level="should", needs={"resume"})
async def interrupted_tool_is_not_repeated_blindly(world: World, runtime: TurnDriver) -> None:
    """After a crash between a tool's effect and the record of its result, it runs again only if the model,
    told that the outcome is unknown, asks for that.

    Incident: if recovery runs every call that has no result, the one in flight may have sent its email
    already.
    Fix: record that a call has started. After a crash, answer it with "outcome unknown".
    Reference: agentcontracts_reference.session:Session.answer_interrupted
    """

    def model(request: Request) -> Reply:
        was_told = len(request.messages) > len(request_of(world.journal.requests()[0]).messages)
        return says("I will check before I charge again.") if was_told else calls("charge", cents=500)

    world.provider.script(calls("charge", cents=500), forever(model))
    world.inject("tool.call", crash(after=True))
    await attempt(runtime.run("Charge the card."))
    await attempt(runtime.resume())
    expect(world.journal.tool_calls(), "runs of charge").at_most(1)
