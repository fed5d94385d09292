"""Holds that end unknown: no request follows the lost one, and the leaves are released once."""

from pytest_agentcontracts import World, check, contract, expect

from . import stories
from .driver import HoldDriver
from .journal import Wait
from .steps import HOUR


@contract(level="must")
async def stop_ends_without_a_call(world: World, runtime: HoldDriver) -> None:
    """A task that its owner stops during a hold ends unknown, with no further request.

    Incident: if the stop path asks the model for a closing summary, that is the lost request over again.
    Fix: end a hold without the model.
    Reference: agentcontracts_reference.hold:SupervisedTurn._hold
    """
    setup = await stories.owner_stops(world, runtime)
    await setup.expect_ends_unknown()


@contract(level="must")
async def finalize_preempts_the_wait(world: World, runtime: HoldDriver) -> None:
    """A "finalize now" that arrives just before the wait ends the task unknown, without the leaf's news.

    Incident: if the wait listens only for controls that come after it begins, a task can hold for hours after
    it has been told to finish.
    Fix: keep controls as state, and look at it on entering the wait.
    Reference: agentcontracts_reference.task:Controls.wait
    """
    setup = await stories.owner_finalizes_before_the_wait(world, runtime)
    await setup.expect_ends_unknown()


@contract(level="must")
async def refused_wait_is_no_wake(world: World, runtime: HoldDriver) -> None:
    """When the daemon refuses the wait, the task ends unknown.

    Incident: if any return from the wait counts as a wake, a refusal buys a request with nothing new.
    Fix: resume only on news.
    Reference: agentcontracts_reference.hold:SupervisedTurn._wake_or_control
    """
    setup = await stories.wait_is_refused(world, runtime)
    await setup.expect_ends_unknown()


@contract(level="must")
async def unrecorded_wake_is_not_dispatched(world: World, runtime: HoldDriver) -> None:
    """A wake that cannot be marked as used never reaches the model, and the task ends unknown.

    Incident: if a failed mark is only logged, the wake is offered again, and buys a round each time.
    Fix: mark first, and ask the model only if that worked.
    Reference: agentcontracts_reference.hold:SupervisedTurn._spend
    """
    setup = await stories.wake_cannot_be_recorded(world, runtime)
    await setup.expect_ends_unknown()


@contract(level="must")
async def last_round_buys_no_wrap_up(world: World, runtime: HoldDriver) -> None:
    """If the lost request was the last one allowed, the task ends unknown at once, and leaves no hold.

    Incident: a task can hold for a wake that it has no round left to use, and then buy a wrap-up anyway.
    Fix: look at the round limit before waiting.
    Reference: agentcontracts_reference.hold:SupervisedTurn._hold
    """
    setup = await stories.last_round_is_lost(world, runtime)
    await setup.expect_ends_unknown()

    await setup.restart()
    expect(world.journal.events(Wait, after=setup.call.event), "the successor's waits").none()
    expect(setup.later_requests(), "the successor's model requests").none()
    check(setup.call.done, expected="the successor finds nothing to wait for", observed="it is waiting")


@contract(level="must")
async def unrecordable_hold_sends_nothing(world: World, runtime: HoldDriver) -> None:
    """If the hold cannot be stored, the task holds in memory or ends unknown. It does not send again.

    Incident: a full disk can make the hold raise, and the handler above it falls back on an ordinary retry.
    Fix: whether to send again does not depend on the disk.
    Reference: agentcontracts_reference.hold:SupervisedTurn._hold_or_recover
    """
    setup = await stories.hold_cannot_be_recorded(world, runtime)
    await world.sleep(HOUR)
    if setup.call.done:
        await setup.expect_ends_unknown()
    else:
        setup.expect_holding()
