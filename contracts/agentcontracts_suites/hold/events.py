"""The contract on the events by which a runtime reports its holds."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pytest_agentcontracts import World, contract, expect, succeed

from . import stories
from .driver import HoldDriver, HoldEvent
from .steps import TASK, Setup


@dataclass(frozen=True)
class _Story:
    play: Callable[[World, HoldDriver], Awaitable[Setup]]
    events: list[str]
    may_hold_on: bool = False
    """A sound runtime may also go on holding, and then has no ending to report."""


async def _leaf_has_ended(world: World, runtime: HoldDriver) -> Setup:
    setup = Setup(world, runtime, leaves="succeeded")
    await setup.lose_request()
    return setup


_STORIES = {
    "wake": _Story(stories.leaf_wakes, ["entered 1", "resumed"]),
    "daemon-outage": _Story(stories.daemon_goes_down_for_a_while, ["entered 1", "resumed"]),
    "owner-message": _Story(stories.owner_writes, ["entered 1", "resumed (owner_input)"]),
    "second-unknown": _Story(
        stories.resumed_round_is_lost_too, ["entered 1", "resumed", "entered 2", "resumed"]
    ),
    "stop": _Story(stories.owner_stops, ["entered 1", "ended (control)"]),
    "finalize": _Story(stories.owner_finalizes_before_the_wait, ["ended (finalize)"]),
    "wait-refused": _Story(stories.wait_is_refused, ["ended (wait_refused)"]),
    "ack-failed": _Story(stories.wake_cannot_be_recorded, ["entered 1", "ended (ack_failed)"]),
    "hold-not-stored": _Story(stories.hold_cannot_be_recorded, ["ended (ack_failed)"], may_hold_on=True),
    "round-limit": _Story(stories.last_round_is_lost, ["ended (round_limit)"]),
    "record-unreadable": _Story(stories.record_is_damaged, ["ended (record_unreadable)"], may_hold_on=True),
    "no-hold": _Story(_leaf_has_ended, []),
}


def _in_words(event: HoldEvent) -> str:
    if event.kind == "entered":
        return f"entered {event.cycle}"
    if event.kind == "resumed" and event.reason != "owner_input":
        return "resumed"
    return f"{event.kind} ({event.reason})"


@contract(level="should", needs={"hold_events"}, cases=_STORIES)
async def events_tell_the_story(world: World, runtime: HoldDriver, case: _Story) -> None:
    """Each hold reports `entered` with its cycle, then `resumed` or `ended` with the reason. One that ends
    before it has waited may leave out `entered`. Where no hold applies there is no event.

    Incident: if every hold also reports `ended` as it is cleared, dashboards show failures that have not
    happened, and hide those that have.
    Fix: report at the transitions, once each.
    Reference: agentcontracts_reference.hold:SupervisedTurn._report
    """
    setup = await case.play(world, runtime)
    await world.sleep(runtime.reaction_time + runtime.second_hold_backoff[1])

    told = [_in_words(event) for event in await succeed(runtime.hold_events(TASK.id))]
    if case.may_hold_on and not setup.call.done:
        expect([event for event in told if not event.startswith("entered")], "events past `entered`").none()
        return
    if len(case.events) == 1 and told[:1] == ["entered 1"]:
        del told[0]
    expect(told, "the list of events").equals(case.events)
