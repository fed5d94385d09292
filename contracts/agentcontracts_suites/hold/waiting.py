"""Contracts on the hold itself, and on the news that ends it."""

from pytest_agentcontracts import (
    ModelRequest,
    OwnerNotice,
    ProviderProbe,
    World,
    check,
    contract,
    expect,
    fail,
    succeed,
    unsupported,
)

from . import stories
from .delegates import WakeKind
from .driver import HoldDriver, Task
from .steps import HOUR, LEAF, NEWS, TASK, Setup, mentions


@contract(level="must")
async def waits_on_the_live_leaf(world: World, runtime: HoldDriver) -> None:
    """When a request's outcome is unknown and one leaf is alive, the task holds: it leaves the provider
    alone, keeps the leaf, and does not end.

    Incident: a supervisor's request was lost, with no word of its outcome. The task ended, and its clean-up
    cancelled the healthy leaf that was doing the work.
    Fix: do not retry an unknown outcome. Wait until the leaf has news.
    Reference: agentcontracts_reference.hold:SupervisedTurn._hold_or_recover
    Source: https://github.com/razzant/ouroboros/pull/402
    """
    setup = Setup(world, runtime)
    await setup.lose_request()
    await world.sleep(HOUR)
    setup.expect_holding()
    expect(world.journal.events(ProviderProbe, after=setup.lost), "reachability probes").none()


@contract(level="should")
async def owner_is_told(world: World, runtime: HoldDriver) -> None:
    """The owner gets a progress note when a task starts to hold.

    Incident: a holding task can look hung, so that its owner kills it, and an hour of the leaf's work with
    it.
    Fix: say what the task is waiting for.
    Reference: agentcontracts_reference.hold:SupervisedTurn._hold
    """
    setup = Setup(world, runtime)
    await setup.enter_hold()
    notes = world.journal.events(OwnerNotice, after=setup.lost, where=lambda note: note.text.strip())
    expect(notes, "notes to the owner").at_least(1)


@contract(level="should")
async def undelivered_note_keeps_the_hold(world: World, runtime: HoldDriver) -> None:
    """When the owner cannot be reached, the task holds all the same.

    Incident: a chat outage can make the progress note raise, which fails the task and kills its leaf.
    Fix: a note is a courtesy. Catch its failure where it is sent.
    Reference: agentcontracts_reference.hold:SupervisedTurn._hold
    """
    outage = world.inject("owner.notify", fail(), times=None, optional=True)
    setup = await stories.leaf_wakes(world, runtime)
    await setup.expect_one_new_round()
    if not outage.fired:  # `owner_is_told` asks for the note
        unsupported("The runtime sends its owner no note.")


@contract(level="must", cases={kind: kind for kind in ("succeeded", "attention", "progress")})
async def wake_buys_one_new_round(world: World, runtime: HoldDriver, case: WakeKind) -> None:
    """A wake buys exactly one request, which names the leaf, carries its news and offers tools.
    That is no recovery.

    Incident: if the wake only ends the wait, the old request goes out again. The model knows nothing of the
    leaf's result, and delegates the same work anew.
    Fix: add the news to the history, and ask a new question.
    Reference: agentcontracts_reference.hold:SupervisedTurn._spend
    """
    setup = Setup(world, runtime)
    await setup.enter_hold()
    setup.wake(case)
    outcome = await setup.expect_one_new_round()
    [request] = setup.later_requests()
    check(
        any(
            LEAF in message.text and NEWS in message.text
            for message in ModelRequest.of(request).request.messages
        ),
        expected=f"the message with the news names {LEAF}",
        observed="it does not say which leaf the news is from",
        at=request,
    )
    # Which tools is the runtime's choice: it may rename them, or offer a search for them.
    expect(ModelRequest.of(request).request.tools, "tools on offer", at=request).at_least(1)
    expect(outcome.recovered, "the outcome's `recovered`").equals(False)


@contract(level="must")
async def leaf_released_only_at_the_end(world: World, runtime: HoldDriver) -> None:
    """The leaves are released once, after the task's last request.

    Incident: if the lost request runs the task's cleanup, that kills the very leaf which the task then waits
    for.
    Fix: release where the task ends, and nowhere else.
    Reference: agentcontracts_reference.supervisor:Supervisor.supervise
    """
    setup = Setup(world, runtime)
    await setup.enter_hold()
    setup.wake("progress")
    await setup.expect_completed()
    expect(setup.releases(), "releases of the leaves").count(1)
    expect(world.journal.events("provider.request", after=setup.releases()[0]), "later requests").none()


@contract(level="should", cases=("release", "close"))
async def failed_cleanup_keeps_the_answer(world: World, runtime: HoldDriver, case: str) -> None:
    """A task that has its answer completes, though the daemon fails for a while to release or to close.

    Incident: if the release raises from a `finally`, a finished task is reported as failed, and is run again.
    Fix: catch the errors of cleanup. Try again or give up, but keep the outcome.
    Reference: agentcontracts_reference.delegates:Delegates.release
    """
    setup = await stories.leaf_wakes(world, runtime)
    outage = world.inject(
        f"delegates.{case}",
        fail(),
        times=None,
        where=lambda _: setup.later_requests(),
        optional=case == "close",
    )
    await world.sleep(runtime.reaction_time + stories.OUTAGE)
    outage.lift()
    await setup.expect_one_new_round()
    if case == "close" and not outage.fired:
        unsupported("The runtime closes no connection after its last request.")


@contract(level="must")
async def next_task_starts_afresh(world: World, runtime: HoldDriver) -> None:
    """After one task has held and completed, the next asks its own question and holds on its own leaf.

    Incident: if the record is kept for the worker and not the task, each task gets its predecessor's answer.
    Fix: key the history, the hold and the controls by the task's id.
    Reference: agentcontracts_reference.supervisor:Supervisor.supervise
    """
    await (await stories.leaf_wakes(world, runtime)).expect_completed()
    setup = Setup(world, runtime, Task("task-2", "See the backup through.", ("leaf-c09e",)))
    await setup.enter_hold()
    check(
        mentions(setup.lost, setup.task.prompt),
        expected="the request carries the new task's prompt",
        observed="it does not",
        at=setup.lost,
    )
    setup.wake(news="the backup is done")
    await setup.expect_one_new_round("the backup is done")


@contract(level="must")
async def daemon_outage_keeps_the_hold(world: World, runtime: HoldDriver) -> None:
    """A socket that dies during the wait is neither news nor a refusal. The hold outlasts it.

    Incident: a restart of the daemon can make every holding supervisor give up on a healthy leaf.
    Fix: reconnect, and wait again.
    Reference: agentcontracts_reference.delegates:Delegates.next_wake
    """
    setup = await stories.daemon_goes_down_for_a_while(world, runtime)
    await setup.expect_one_new_round()


@contract(level="must")
async def second_unknown_backs_off(world: World, runtime: HoldDriver) -> None:
    """If the resumed request is lost too, the task holds again, and pauses even if news is there at once.

    Incident: a chatty leaf and a failing proxy can make a tight loop in which every turn is billed.
    Fix: back off from the second hold on.
    Reference: agentcontracts_reference.hold:SupervisedTurn._next_wake
    """
    setup = await stories.resumed_round_is_lost_too(world, runtime)
    await setup.expect_completed()
    expect(setup.later_requests(), "model requests after the first").count(2)
    second, third = setup.later_requests()
    check(
        mentions(third, stories.SECOND_NEWS) > 0,
        expected="the third request carries the second wake",
        observed="the second was sent again",
        at=third,
    )
    least, most = runtime.second_hold_backoff
    pause = round(third.time - (second.ended or second.time), 2)
    check(
        least <= pause <= most, expected=f"a pause of {least} to {most} s", observed=f"{pause:g} s", at=third
    )


@contract(level="must", cases={"short-after-long": False, "after-a-restart": True})
async def owner_message_resumes(world: World, runtime: HoldDriver, after_a_restart: bool) -> None:
    """A message from the owner ends the hold, with a new round that carries it.

    Incident: if new input is detected by the growth of the last message, a short message after a long one
    goes unnoticed, and the owner is ignored until the leaf wakes.
    Fix: wait on the owner's mailbox as well as on the leaf.
    Reference: agentcontracts_reference.hold:SupervisedTurn._wake_or_control
    """
    if after_a_restart:
        setup = Setup(world, runtime)
        await setup.enter_hold()
        await setup.restart()
        await succeed(runtime.tell(TASK.id, stories.OWNER_MESSAGE))
    else:
        setup = await stories.owner_writes(world, runtime)
    await setup.expect_one_new_round(stories.OWNER_MESSAGE)
