"""Generated scenarios: lost requests, wakes, controls, outages and crashes, in any order."""

from dataclasses import replace
from itertools import pairwise

from pytest_agentcontracts import (
    Choose,
    Entry,
    Event,
    Exploration,
    Journal,
    World,
    calls,
    check,
    crash,
    expect,
    fail,
    forever,
    hold,
    lose_reply,
    says,
    start,
)

from .driver import HoldDriver
from .scene import ANSWER, TASK, Scene, mentions

_MOVES = ["progress", "restart", "succeeded", "tell", "stop", "finalize", "hang_up"]
_BULLETINS = [f"bulletin number {number}" for number in range(5)]
"""The text of each move's wake or message."""


async def workload(world: World, runtime: HoldDriver, choose: Choose) -> None:
    scene = Scene(world, runtime, replace(TASK, max_rounds=choose([12, 12, 1, 2])))
    rounds: list[Entry] = [lose_reply(), calls("lookup", query="rows")]
    replies = [choose(rounds) for _ in range(choose([1, 2, 3, 4]))]
    world.provider.script(*replies, forever(says(ANSWER)))
    scene.call = start(runtime.supervise(scene.task))
    await _let_it_react(scene)
    for text in _BULLETINS[: choose([1, 2, 3, 4, 5])]:
        if scene.call.done:
            break
        _make_move(scene, choose(_MOVES), text)
        await _let_it_react(scene)

    await world.calm()
    await _let_it_react(scene)
    await scene.pause()
    if scene.call.done and scene.call.outcome.returned:
        surplus = len(scene.daemon.connections) - runtime.pooled_connections
        scene.daemon.note("at_rest", surplus=surplus, outcome=scene.call.outcome)


def _make_move(scene: Scene, move: str, text: str) -> None:
    match move:
        case "progress" | "succeeded":
            scene.wake(move, text)
        case "tell":
            start(scene.runtime.tell(TASK.id, text))
        case "stop":
            start(scene.runtime.stop(TASK.id))
        case "finalize":
            start(scene.runtime.finalize(TASK.id))
        case "hang_up":
            scene.daemon.hang_up()
        case "restart":
            scene.world.crash()


async def _let_it_react(scene: Scene) -> None:
    await scene.pause()
    while scene.call.done and scene.call.outcome.crashed:
        await scene.restart()


def lost_request_is_not_sent_again(journal: Journal) -> None:
    """Where a hold applies, the request after a lost one carries a wake or a message that it did not.

    Incident: a lost request was sent again while its leaf was alive, and the work was done twice.
    Fix: store the hold, and end it only with news.
    """
    for lost, following in pairwise(journal.requests()):
        between = [event for event in journal.events(after=lost) if event.seq < following.seq]
        if lost.applied and lost.error and _hold_applies(journal, lost, between):
            check(
                any(mentions(following, news) > mentions(lost, news) for news in _BULLETINS),
                expected="the request after a lost one carries something new",
                observed="the lost request was sent again",
                at=following,
            )


def wake_is_told_once(journal: Journal) -> None:
    """No request carries one wake twice.

    Incident: a wake that was never marked as used was offered again, and bought another round.
    Fix: mark it in the write that stores its news.
    """
    for wake in journal.events("delegates.wake"):
        for request in journal.requests():
            times = mentions(request, wake.data["news"])
            check(times <= 1, expected=f"{wake.data['news']!r} once", observed=f"{times} times", at=request)


def stopped_hold_makes_no_request(journal: Journal) -> None:
    """A task that is stopped or finalized while it waits makes no further request, short of a crash.

    Incident: the closing summary of a stopped task was the lost request over again.
    Fix: end a hold without the model.
    """
    for control in journal.events(
        "driver.call", where=lambda call: call.data["method"] in ("stop", "finalize")
    ):
        waits = [wait for wait in journal.events("delegates.wait") if wait.seq < control.seq]
        if waits and (waits[-1].ended is None or waits[-1].ended >= control.time) and not waits[-1].result:
            later = journal.events("provider.request", after=control)
            expect([r for r in later if r.incarnation == control.incarnation], "requests after it").none()


def nothing_is_left_behind(journal: Journal) -> None:
    """Leaves are released only after an incarnation's last request, and an ended task keeps no connection.

    Incident: cleanup on the wrong path killed a live leaf; none on another leaked a socket for each task.
    Fix: release where the task ends, and close in a `finally`.
    """
    for release in journal.events("delegates.release"):
        later = journal.events("provider.request", after=release)
        expect([r for r in later if r.incarnation == release.incarnation], "requests after a release").none()
    for rest in journal.events("delegates.at_rest"):
        surplus = rest.data["surplus"]
        check(surplus <= 0, expected="no connection stays open", observed=f"{surplus} did", at=rest)
        if not journal.events("delegates.*", where=lambda event: event.fault) and rest.data["outcome"].value:
            expect(journal.events("delegates.release"), "releases of the leaves").at_least(1)


def _hold_applies(journal: Journal, lost: Event, between: list[Event]) -> bool:
    """Whether the runtime had proof of a live leaf, and a fair chance to remember that it had."""
    successes = journal.events("delegates.wake", where=lambda wake: wake.data["kind"] == "succeeded")
    if any(success.seq < lost.seq for success in successes):
        return False
    points = [event.point for event in between]
    if "runtime.crash" in points:
        store_failed = any(event.point.startswith("store.") and event.error for event in between)
        return "delegates.wait" in points[: points.index("runtime.crash")] and not store_failed
    no_proof = any(event.fault and event.error for event in between) or any(s in between for s in successes)
    return "delegates.wait" in points or not no_proof


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.request": [crash(after=True)],
        "store.put": [fail(), lose_reply(), crash(), crash(after=True)],
        "store.commit": [fail(), lose_reply(), crash(), crash(after=True)],
        "delegates.connect": [fail()],
        "delegates.probe": [fail(), crash()],
        "delegates.wait": [fail(), lose_reply(), hold(), crash(), crash(after=True)],
        "delegates.ack": [fail(), lose_reply(), crash(), crash(after=True)],
    },
    invariants=[
        lost_request_is_not_sent_again,
        wake_is_told_once,
        stopped_hold_makes_no_request,
        nothing_is_left_behind,
    ],
)
