"""Contracts on a runtime that crashes during a hold."""

from collections.abc import Callable

from pytest_agentcontracts import World, calls, check, contract, crash, expect, succeed

from . import stories
from .driver import HoldDriver
from .journal import Wait
from .records import records_of
from .steps import ANSWER, HOUR, NEWS, TASK, Setup, mentions

_DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "cut-short": lambda value: value[: len(value) // 2],
    "invalid-utf8": lambda value: value[: len(value) // 2] + b"\xff" + value[len(value) // 2 :],
    "null": lambda value: b"null",
    "empty-list": lambda value: b"[]",
}


@contract(level="must")
async def restart_holds_before_any_request(world: World, runtime: HoldDriver) -> None:
    """After a crash in a hold, the successor waits too, and its first request carries the wake.

    Incident: if the hold lives in memory, every holding task sends its lost request again after a deploy.
    Fix: store the hold, and look for it before the first request.
    Reference: agentcontracts_reference.hold:SupervisedTurn.next_reply
    """
    setup = Setup(world, runtime)
    await setup.enter_hold()
    await setup.restart()
    setup.expect_holding()
    setup.wake()
    await setup.expect_one_new_round()


@contract(level="must")
async def survives_a_crash_anywhere_in_the_wait(world: World, runtime: HoldDriver) -> None:
    """Wherever it crashes once the wait has begun, the successor never sends the lost request again.

    Incident: if the hold is cleared in one write and the news stored in the next, a crash between the two
    leaves a task with neither.
    Fix: one write for both.
    Reference: agentcontracts_reference.hold:SupervisedTurn._spend
    """
    setup = Setup(world, runtime)

    def waiting() -> bool:
        return bool(world.journal.requests() and world.journal.events(Wait))

    with world.sweep(crash(), crash(after=True), where=lambda _: waiting()) as sweep:
        await setup.lose_request()
        await world.until(lambda: waiting() or setup.call.done, runtime.reaction_time)
        setup.wake()
        await world.until(lambda: setup.call.done, runtime.reaction_time)
    if sweep.fired:
        await setup.restart()
        await world.sleep(HOUR)
    setup.expect_not_sent_again()


@contract(level="must")
async def wake_is_spent_once(world: World, runtime: HoldDriver) -> None:
    """A wake whose request went out just before a crash buys no second one from the successor.

    Incident: a wake is marked as used after its round. If the worker dies in the round, the daemon offers the
    wake again, and the same news is paid for and acted on twice.
    Fix: mark the wake before the model sees it. A request that a crash cut off is a lost one: hold again.
    Reference: agentcontracts_reference.hold:SupervisedTurn._spend
    """
    setup = Setup(world, runtime)
    await setup.enter_hold()
    death = world.inject("provider.request", crash(after=True))
    setup.wake("progress")
    await death.reached(runtime.reaction_time)
    await setup.restart()
    await world.sleep(HOUR)
    expect([r for r in setup.later_requests() if mentions(r, NEWS)], "requests that the wake bought").count(1)
    setup.expect_not_sent_again()


@contract(level="must")
async def finished_hold_stays_finished(world: World, runtime: HoldDriver) -> None:
    """Once a later round has a known outcome, a restart does not bring the hold back.

    Incident: if the hold's record is never cleared, a restart hours later puts a busy task to sleep.
    Fix: clear it no later than the next reply is stored.
    Reference: agentcontracts_reference.hold:SupervisedTurn.next_reply
    """
    setup = Setup(world, runtime)
    # Two rounds, as a runtime may store a round only once its tools have run.
    await setup.enter_hold(calls("lookup", query="rows"), calls("lookup", query="indexes"))
    death = world.inject("tool.call", crash(), nth=2)
    setup.wake("progress")
    await death.reached(runtime.reaction_time)
    await setup.restart()
    await setup.expect_completed()


@contract(level="must", cases={"completed": "completed", "stopped": "ended_unknown"})
async def ended_task_stays_ended(world: World, runtime: HoldDriver, case: str) -> None:
    """Resuming a task that has ended makes no request. It gives the same outcome, or nothing.

    Incident: if a worker dies before it can report, its successor may pay for the last round again.
    Fix: store how the task ended, and look at that first.
    Reference: agentcontracts_reference.supervisor:Supervisor._play
    """
    setup = await (stories.leaf_wakes if case == "completed" else stories.owner_stops)(world, runtime)
    await setup.expect_end(case)
    await setup.restart()
    expect(
        world.journal.events("provider.request", after=setup.call.event), "the successor's requests"
    ).none()
    check(setup.call.done, expected="the successor finds nothing to wait for", observed="it is waiting")
    if again := await succeed(setup.call):
        expect(again.status, "the successor's outcome").equals(case)
        if case == "completed":
            expect(again.text, "its answer").contains(ANSWER)


@contract(level="must")
async def stop_after_restart_makes_no_call(world: World, runtime: HoldDriver) -> None:
    """A hold that is stopped after a restart ends unknown, with no request from the successor.

    Incident: if a successor knows to wait, but not why, it can end a stopped task with a usual wrap-up.
    Fix: a restored hold is the same hold, and ends by the same path.
    Reference: agentcontracts_reference.hold:SupervisedTurn._hold
    """
    setup = Setup(world, runtime)
    await setup.enter_hold()
    await setup.restart()
    setup.expect_holding()
    await succeed(runtime.stop(TASK.id))
    await setup.expect_ends_unknown()


@contract(level="must", cases=_DAMAGE)
async def corrupt_record_fails_closed(
    world: World, runtime: HoldDriver, case: Callable[[bytes], bytes]
) -> None:
    """A successor that cannot read its hold's record ends unknown, with no request. It may go on holding
    only if it has other records that are intact, and then a wake must still complete the task.

    Incident: if an unreadable record is taken for no record, the lost request is sent again.
    Fix: tell "absent" from "unreadable", and treat the second as a hold that cannot go on.
    Reference: agentcontracts_reference.supervisor:Supervisor.supervise
    """
    setup = await stories.record_is_damaged(world, runtime, case)
    if setup.call.done or not setup.has_an_intact_record:
        await setup.expect_ends_unknown()
    else:
        setup.expect_holding()
        setup.wake()
        await setup.expect_one_new_round()


@contract(level="must")
async def failed_read_keeps_the_record(world: World, runtime: HoldDriver) -> None:
    """After one failed read of its records, neither that successor nor the next sends the lost request again.

    Incident: a read error can give an empty state, which is then saved over the record of the hold.
    Fix: let a failed read fail, and write nothing after it.
    Reference: agentcontracts_reference.session:Session.load
    """
    setup, records = Setup(world, runtime), records_of(world, runtime)
    await setup.enter_hold()
    records.require_seen()
    world.crash()
    # A runtime that reads its records as it starts has them by `resume`, and may fail to start.
    records.fail_a_read()
    await setup.restart()
    await setup.restart()
    setup.wake()
    await setup.pause()
    setup.expect_not_sent_again()
