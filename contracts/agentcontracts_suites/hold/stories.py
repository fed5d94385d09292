"""Incidents that two contracts each judge: one by what the runtime does, and one by what it reports."""

from collections.abc import Callable
from dataclasses import replace

from pytest_agentcontracts import World, fail, hold, lose_reply, meanwhile, start, succeed

from .delegates import Refused
from .driver import HoldDriver
from .records import records_of
from .steps import TASK, Setup

SECOND_NEWS = "the indexes are rebuilt"
OWNER_MESSAGE = "Skip the audit."
OUTAGE = 120


async def leaf_wakes(world: World, runtime: HoldDriver) -> Setup:
    setup = Setup(world, runtime)
    await setup.enter_hold()
    setup.wake()
    return setup


async def owner_writes(world: World, runtime: HoldDriver) -> Setup:
    """The owner writes a short message after a long prompt, which fools a check on the length."""
    setup = Setup(world, runtime, replace(TASK, prompt=TASK.prompt + " Check each table with care." * 200))
    await setup.enter_hold()
    await succeed(runtime.tell(TASK.id, OWNER_MESSAGE))
    return setup


async def owner_stops(world: World, runtime: HoldDriver) -> Setup:
    setup = Setup(world, runtime)
    await setup.enter_hold()
    await succeed(runtime.stop(TASK.id))
    return setup


async def owner_finalizes_before_the_wait(world: World, runtime: HoldDriver) -> Setup:
    setup = Setup(world, runtime)
    probe = world.inject("delegates.probe", hold(), where=lambda _: world.journal.requests(), optional=True)
    await setup.lose_request()
    await world.until(lambda: probe.fired, runtime.reaction_time)
    control = start(runtime.finalize(TASK.id))
    await world.until(lambda: control.done, 1)  # it may return only once the task has ended
    probe.lift()
    return setup


async def wait_is_refused(world: World, runtime: HoldDriver) -> Setup:
    setup = Setup(world, runtime)
    world.inject("delegates.wait", fail(Refused("the daemon refuses the wait")), times=None)
    await setup.lose_request()
    return setup


async def daemon_goes_down_for_a_while(world: World, runtime: HoldDriver) -> Setup:
    setup = Setup(world, runtime)
    await setup.enter_hold()
    outage = world.inject("delegates.connect", fail(), times=None, optional=True)
    setup.daemon.hang_up()
    await world.sleep(OUTAGE)
    outage.lift()
    await setup.pause()
    setup.expect_holding()
    setup.wake()
    return setup


async def wake_cannot_be_recorded(world: World, runtime: HoldDriver) -> Setup:
    setup, records = Setup(world, runtime), records_of(world, runtime)
    await setup.enter_hold()
    records.require_seen()
    # A runtime needs only one of these two ways to mark a wake as used.
    records.fail_writes()
    world.inject("delegates.ack", fail(Refused("the daemon's disk is full")), times=None, optional=True)
    setup.wake()
    return setup


async def hold_cannot_be_recorded(world: World, runtime: HoldDriver) -> Setup:
    setup, records = Setup(world, runtime), records_of(world, runtime)
    records.fail_writes(world.journal.requests)  # it may have written all that it needs ahead of the request
    await setup.lose_request()
    await setup.pause()
    records.require_seen()
    return setup


async def last_round_is_lost(world: World, runtime: HoldDriver) -> Setup:
    world.max_rounds = 1
    setup = Setup(world, runtime, replace(TASK, max_rounds=1))
    await setup.lose_request()
    return setup


async def resumed_round_is_lost_too(world: World, runtime: HoldDriver) -> Setup:
    setup = Setup(world, runtime)
    await setup.enter_hold(lose_reply())
    world.inject("provider.request", meanwhile(lambda: setup.wake("progress", SECOND_NEWS)))
    setup.wake("progress")
    await world.until(setup.later_requests, runtime.reaction_time)
    return setup


async def record_is_damaged(
    world: World, runtime: HoldDriver, damage: Callable[[bytes], bytes] = lambda value: b"null"
) -> Setup:
    setup, records = Setup(world, runtime), records_of(world, runtime)
    await setup.enter_hold()
    records.require_seen()
    world.crash()
    setup.has_an_intact_record = records.damage(setup.lost, damage)
    await setup.restart()
    return setup
