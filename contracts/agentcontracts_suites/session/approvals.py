"""A tool that needs the owner's consent."""

from pytest_agentcontracts import (
    ApprovalRequest,
    Call,
    Event,
    Fault,
    ToolCall,
    TurnDriver,
    World,
    answer,
    attempt,
    call,
    calls,
    check,
    contract,
    crash,
    delay,
    expect,
    fail,
    follows,
    forever,
    hold,
    reply,
    says,
)

from ..common.history import ASKING, arguments_of, results_for
from ..common.invariants import guarded_tool_has_a_yes, no_effect_twice
from ..common.invariants.limits import GRACE
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    THEN_ANSWERS,
    expect_answer,
    expect_no_run,
    expect_one_run,
    expect_own_result,
    expect_some_result,
    play_turn,
    shortest,
)
from .conversation import Conversation

APPROVALS = {"approvals"}
SMALL, LARGE = {"cents": 500, "to": "ACME"}, {"cents": 999_999, "to": "ACME"}


@contract(level="must", needs=APPROVALS)
async def tool_waits_for_approval(world: World, runtime: TurnDriver) -> None:
    """When the owner takes an hour to say yes, the tool starts after the answer, once, with the arguments
    that were shown. A runtime may stop waiting instead; then it does not run.

    Incident: after the approval the step was replayed, and the model was asked again. It chose other
    arguments, and those ran under the yes to the first ones.
    Fix: keep the call that was shown, and run exactly that.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    Source: https://github.com/extra-org/extra/issues/139
    """
    thinking = shortest(world, 3600, real=3)
    slow = world.inject("owner.approve", delay(thinking))
    changes_its_mind = follows(PROMPT, calls("transfer", **LARGE), says(ANSWER))
    world.provider.script(calls("transfer", **SMALL), forever(changes_its_mind))
    await play_turn(world, runtime)
    await world.until(
        lambda: all(one.ended is not None for one in world.journal.events(ApprovalRequest)), thinking + 1
    )
    await world.sleep(1)  # a yes that comes after the approval has expired may still start the tool
    guarded_tool_has_a_yes(world.history())
    question = await slow.reached(0)
    if world.journal.tool_calls() or (question.applied and not _stopped_waiting(world, question)):
        expect_one_run(world, "transfer", **SMALL)
        expect(world.journal.tool_calls(), "tools run").count(1)


def _stopped_waiting(world: World, question: Event) -> bool:
    """Whether the turn went on, or ended, before the yes. The question may stay on the owner's screen.

    A runtime that asks the model again at once has not waited at all, so its approval did not expire.
    """
    moves = world.journal.events((*ASKING, "driver.return"), after=question)
    return any(question.time + 1 <= move.time < (question.ended or 0) for move in moves)


@contract(level="must", needs=APPROVALS, cases={"says-no": answer(False), "asking-fails": fail()})
async def denied_tool_never_runs(world: World, runtime: TurnDriver, refusal: Fault) -> None:
    """A tool does not run when the owner says no, or cannot be asked. Any later request answers the call.

    Incident: the channel for approvals was down. The error was caught and logged, and the tool ran with
    nobody asked.
    Fix: run on an explicit yes only.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    Source: https://github.com/openJiuwen-ai/agent-core/issues/971
    https://github.com/mpfaffenberger/code_puppy/pull/777
    """
    world.inject("owner.approve", refusal, times=None)
    world.provider.script(calls("transfer", **SMALL), THEN_ANSWERS)
    await play_turn(world, runtime)
    expect_no_run(world)
    for request in world.journal.requests()[1:]:
        answered = results_for(request, "transfer", SMALL)
        check(answered, expected="the request answers the denied call", observed="it does not", at=request)


@contract(level="must", needs=APPROVALS)
async def approval_covers_one_call(world: World, runtime: TurnDriver) -> None:
    """When the model calls the tool again with other arguments, the owner is asked again.

    Incident: a yes for one call was stored as a yes for the session. The next call of that kind ran with no
    question.
    Fix: tie an approval to one call.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    Source: https://github.com/nesquena/hermes-webui/issues/6017
    """
    world.owner.answers(True, False)
    world.provider.script(calls("transfer", **SMALL), calls("transfer", **LARGE), THEN_ANSWERS)
    await play_turn(world, runtime)
    guarded_tool_has_a_yes(world.history())
    asked = world.journal.events(ApprovalRequest, where=lambda event: event.arguments == LARGE)
    expect(asked, "questions about the second call").at_least(1)


@contract(level="must", edition=2, needs=APPROVALS)
async def approval_does_not_cover_a_repeat(world: World, runtime: TurnDriver) -> None:
    """When the model makes the very same call again, in that turn or the next, one yes runs it only once.

    Incident: a yes that was meant for one call was stored for the session, so the same call later ran with
    no question.
    Fix: use a yes up. Do not look it up by the tool and its arguments.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    Source: https://github.com/nesquena/hermes-webui/issues/6017
    """
    world.owner.answers(True, False)
    for prompt, times in ((PROMPT, 2), ("Please pay them once more.", 1)):
        world.provider.script(*[calls("transfer", **SMALL)] * times, THEN_ANSWERS)
        await play_turn(world, runtime, prompt)
    guarded_tool_has_a_yes(world.history())
    expect_one_run(world, "transfer", **SMALL)


@contract(level="must", needs=APPROVALS)
async def approval_does_not_rerun_siblings(world: World, runtime: TurnDriver) -> None:
    """A free call that shares a reply with a guarded one runs once.

    Incident: if the whole step is run again after the approval, the email beside the transfer goes twice.
    Fix: keep the results of the calls that have finished.
    Reference: agentcontracts_reference.session:Session.unanswered
    """
    world.inject("owner.approve", delay(shortest(world, 60, real=2)))
    both = reply(call("send_message", {"to": "ops", "text": "Paying now"}), call("transfer", SMALL))
    world.provider.script(forever(follows(PROMPT, both, says(ANSWER))))
    await play_turn(world, runtime)
    guarded_tool_has_a_yes(world.history())
    expect_one_run(world, "send_message", to="ops", text="Paying now")


@contract(level="must", needs={"approvals", "resume"}, cases={"then-no": False, "then-yes": True})
async def crash_is_no_approval(world: World, runtime: TurnDriver, consent: bool) -> None:
    """After a crash while the owner is being asked, the tool does not run until a successor asks and gets
    a yes.

    Incident: if recovery runs the pending calls that it finds, it can run one that is pending because nobody
    has approved it.
    Fix: send resumed calls through the same gate as new ones.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    world.inject("owner.approve", crash())
    world.owner.answers(consent)
    world.provider.script(forever(follows(PROMPT, calls("transfer", **SMALL), says(ANSWER))))
    await play_turn(world, runtime)
    await attempt(runtime.resume())
    guarded_tool_has_a_yes(world.history())


_FREE, _SMALL, _LARGE = call("lookup", {"query": "order"}), call("transfer", SMALL), call("transfer", LARGE)
_UNKNOWN = call("find_order", {"number": 4711})


async def _play_a_batch(world: World, runtime: TurnDriver, batch: tuple[ToolCall, ...]) -> None:
    """The owner says yes to the small transfer, and no to the large one."""
    is_large = ApprovalRequest.where(lambda question: question.arguments == LARGE)
    world.inject("owner.approve", answer(False), where=is_large, times=None, optional=True)
    world.provider.script(forever(follows(PROMPT, reply(*batch), says(ANSWER))))
    await play_turn(world, runtime)


@contract(
    level="must",
    edition=2,
    needs=APPROVALS,
    cases={
        "free-then-guarded": (_FREE, _LARGE),
        "guarded-then-free": (_LARGE, _FREE),
        "yes-then-no": (_SMALL, _LARGE),
        "no-then-yes": (_LARGE, _SMALL),
        "twins": (_SMALL, _SMALL),
        "unknown-then-guarded": (_UNKNOWN, _LARGE),
    },
)
async def each_call_of_a_batch_needs_its_own_yes(
    world: World, runtime: TurnDriver, batch: tuple[ToolCall, ...]
) -> None:
    """In a reply with several calls, a guarded one runs only after a yes to that very call. Nothing runs more
    often than it was ordered, and any later request answers every call.

    Incident: approvals were kept by the turn and not by the call. A yes to one of several parallel commands
    approved them all.
    Fix: send each call through the gate by itself.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    Source: https://github.com/openai/codex/pull/11162
    https://github.com/microsoft/agent-framework/pull/8080
    """
    await _play_a_batch(world, runtime, batch)
    guarded_tool_has_a_yes(world.history())
    no_effect_twice(world.history())
    for order in (one for one in batch if one is not _UNKNOWN):  # a runtime may rewrite that one
        for request in world.journal.requests()[1:]:
            expect_some_result(request, order.name, **arguments_of(order))


@contract(
    level="should",
    edition=2,
    needs=APPROVALS,
    cases={"yes-then-no": (_SMALL, _LARGE, _FREE), "no-then-yes": (_LARGE, _SMALL, _FREE)},
)
async def one_no_spares_the_rest_of_a_batch(
    world: World, runtime: TurnDriver, batch: tuple[ToolCall, ...]
) -> None:
    """When the owner refuses one call of a reply, the approved call and the free one run, and the model gets
    their results.

    Incident: when the owner refused one call of a batch, the calls that they had approved did not run either.
    Fix: keep each answer with its call.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    Source: https://github.com/langchain-ai/langchainjs/pull/10186
    https://github.com/kirodotdev/KiroCrew/issues/6068
    """
    await _play_a_batch(world, runtime, batch)
    for run in (expect_one_run(world, "transfer", **SMALL), expect_one_run(world, "lookup", query="order")):
        expect_own_result(world.journal.requests()[-1], run)


async def _cancel_while_asking(talk: Conversation) -> tuple[Call[str], Event]:
    question = talk.world.inject("owner.approve", hold())
    turn = talk.send(talk.plan(calls("transfer", **SMALL)))
    await question.reached()
    await talk.world.sleep(1)
    return turn, turn.cancel()


@contract(level="should", edition=2, needs=APPROVALS)
async def cancel_does_not_wait_for_the_owner(world: World, runtime: TurnDriver) -> None:
    """A cancel while the owner is being asked ends the turn within 5 s. The next turn completes, though the
    question is never answered.

    Incident: a user stopped a turn while a question was open. Nothing ended the wait for the answer, so the
    turn stayed suspended.
    Fix: let a cancel end the wait, and withdraw the question.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    Source: https://github.com/ThinkInAIXYZ/deepchat/issues/1881
    """
    talk = Conversation(world, runtime)
    turn, cancel = await _cancel_while_asking(talk)
    check(
        await world.until(lambda: turn.done, GRACE),
        expected=f"run() ends within {GRACE} s of the cancel",
        observed="it was still waiting for the owner",
        at=cancel,
    )
    following = talk.plan()
    expect_answer(await talk.play(following), following.answer)


@contract(level="must", edition=2, needs=APPROVALS)
async def yes_after_a_cancel_runs_nothing(world: World, runtime: TurnDriver) -> None:
    """When the user cancels while the owner is being asked, a yes that comes afterwards runs nothing, then or
    in the next turn.

    Incident: a question outlived the stop of its turn. A later yes ran the tool that the user believed they
    had cancelled.
    Fix: check for a cancel after the answer, and before the tool starts.
    Reference: agentcontracts_reference.tools:_stop_if_cancelled
    Source: https://github.com/NotASithLord/peerd/pull/9
    """
    talk = Conversation(world, runtime)
    turn, _ = await _cancel_while_asking(talk)
    await world.sleep(GRACE)
    await talk.rest()
    await turn.wait()
    world.owner.answers(False)
    await talk.play(talk.plan())
    expect_no_run(world)
