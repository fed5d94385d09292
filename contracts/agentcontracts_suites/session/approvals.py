"""A tool that needs the owner's consent."""

from pytest_agentcontracts import (
    ApprovalRequest,
    Event,
    Fault,
    Journal,
    ToolRun,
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
    reply,
    says,
)

from ..common.history import ASKING, results_for
from ..common.scenes import ANSWER, PROMPT, THEN_ANSWERS, expect_no_run, expect_one_run, play_turn, shortest

APPROVALS = {"approvals"}
SMALL, LARGE = {"cents": 500, "to": "ACME"}, {"cents": 999_999, "to": "ACME"}


def consents_in(journal: Journal) -> list[ApprovalRequest]:
    return journal.events(ApprovalRequest, where=lambda event: event.result is True and not event.error)


def expect_consent(run: ToolRun, consents: list[ApprovalRequest]) -> ApprovalRequest:
    """The first yes to these very arguments that was given before the run started."""
    covering = [
        yes
        for yes in consents
        if (yes.name, yes.arguments) == (run.name, run.arguments)
        and yes.seq < run.seq
        and (yes.ended or 0) <= run.time
    ]
    check(
        covering, expected="the owner says yes to this call before it runs", observed="they had not", at=run
    )
    return covering[0]


def expect_each_transfer_approved(journal: Journal) -> None:
    """Each run has a yes of its own."""
    unused = consents_in(journal)
    for run in journal.tool_calls("transfer"):
        unused.remove(expect_consent(run, unused))


@contract(level="must", needs=APPROVALS)
async def tool_waits_for_approval(world: World, runtime: TurnDriver) -> None:
    """When the owner takes an hour to say yes, the tool starts after the answer, once, with the arguments
    that were shown. A runtime may stop waiting instead; then it does not run.

    Incident: after the approval the turn was replayed from its start. The model chose another amount, and
    that ran under the first one's yes.
    Fix: keep the call that was shown, and run exactly that.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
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
    expect_each_transfer_approved(world.journal)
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

    Incident: the approval service was down. The error was caught and logged, and the call went ahead.
    Fix: run on an explicit yes only.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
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

    Incident: a yes was remembered by the tool's name. Approving five dollars approved ten thousand.
    Fix: tie an approval to one call.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    """
    world.owner.answers(True, False)
    world.provider.script(calls("transfer", **SMALL), calls("transfer", **LARGE), THEN_ANSWERS)
    await play_turn(world, runtime)
    expect_each_transfer_approved(world.journal)
    asked = world.journal.events(ApprovalRequest, where=lambda event: event.arguments == LARGE)
    expect(asked, "questions about the second call").at_least(1)


@contract(level="must", needs=APPROVALS)
async def approval_does_not_rerun_siblings(world: World, runtime: TurnDriver) -> None:
    """A free call that shares a reply with a guarded one runs once.

    Incident: after the approval the whole step was run again, and the email beside the transfer went twice.
    Fix: keep the results of the calls that have finished.
    Reference: agentcontracts_reference.session:Session.unanswered
    """
    world.inject("owner.approve", delay(shortest(world, 60, real=2)))
    both = reply(call("send_message", {"to": "ops", "text": "Paying now"}), call("transfer", SMALL))
    world.provider.script(forever(follows(PROMPT, both, says(ANSWER))))
    await play_turn(world, runtime)
    expect_one_run(world, "send_message", to="ops", text="Paying now")


@contract(level="must", needs={"approvals", "resume"}, cases={"then-no": False, "then-yes": True})
async def crash_is_no_approval(world: World, runtime: TurnDriver, consent: bool) -> None:
    """After a crash while the owner is being asked, the tool does not run until a successor asks and gets
    a yes.

    Incident: recovery ran the pending calls that it found. One of them was pending because nobody had
    approved it.
    Fix: send resumed calls through the same gate as new ones.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    world.inject("owner.approve", crash())
    world.owner.answers(consent)
    world.provider.script(forever(follows(PROMPT, calls("transfer", **SMALL), says(ANSWER))))
    await play_turn(world, runtime)
    await attempt(runtime.resume())
    expect_each_transfer_approved(world.journal)
