"""The user cancels, or the turn ends in some other way, and its work has to end with it."""

import gc
import traceback
from collections.abc import Awaitable, Callable

from pytest_agentcontracts import (
    Call,
    DriverReturn,
    Event,
    ToolRun,
    TurnDriver,
    World,
    attempt,
    call,
    calls,
    contract,
    delay,
    error,
    expect,
    fail,
    forever,
    inconclusive,
    reply,
    start,
    unsupported,
)

from ..common.events import Asking
from ..common.invariants.limits import GRACE
from ..common.scenarios import PROMPT, SLOW, THEN_ANSWERS, cancel_and_watch, play_turn, shortest

Setup = Callable[[World, TurnDriver], Awaitable[Call[str]]]
_TWO_CALLS = reply(call("lookup", {"query": "order"}), call("charge", {"cents": 500}))


def _slow(world: World) -> float:
    return shortest(world, SLOW, real=GRACE + 2)


async def _start_until(world: World, runtime: TurnDriver, point: str) -> Call[str]:
    turn: Call[str] = start(runtime.run(PROMPT))
    await world.until(lambda: turn.done or world.journal.events(point))
    if not world.journal.events(point):
        inconclusive(f"run() {await attempt(turn)} before it got to {point}.")
    await world.sleep(0.001)
    return turn


async def _in_a_request(world: World, runtime: TurnDriver) -> Call[str]:
    world.provider.script(delay(_slow(world)), calls("charge", cents=500), THEN_ANSWERS)
    return await _start_until(world, runtime, "provider.request")


async def _in_a_backoff(world: World, runtime: TurnDriver) -> Call[str]:
    world.provider.script(error(429, retry_after=10), calls("charge", cents=500), THEN_ANSWERS)
    turn = await _start_until(world, runtime, "provider.reply")
    if turn.done:
        unsupported("The runtime does not retry, so it has no backoff to be cancelled in.")
    return turn


async def _in_a_tool(world: World, runtime: TurnDriver, *, deaf: bool = False) -> Call[str]:
    world.inject("tool.call", delay(_slow(world), deaf=deaf), times=None)
    world.provider.script(_TWO_CALLS, THEN_ANSWERS)
    return await _start_until(world, runtime, "tool.call")


@contract(
    level="must",
    cases={"in-a-request": _in_a_request, "in-a-backoff": _in_a_backoff, "in-a-tool": _in_a_tool},
)
async def cancel_stops_the_work(world: World, runtime: TurnDriver, setup: Setup) -> None:
    """After a cancel no request and no tool starts, and `run` ends within 5 s, or within 5 s of the running
    tool's end.

    Incident: if the stop button only detaches the screen, the agent goes on calling tools, and billing.
    Fix: let the cancellation reach every wait, and never swallow it in a retry loop.
    Reference: agentcontracts_reference.agent:Turn._finish
    """
    await cancel_and_watch(world, await setup(world, runtime))


@contract(level="should")
async def cancel_survives_a_deaf_tool(world: World, runtime: TurnDriver) -> None:
    """A cancel stops the turn even if the running tool swallows it and returns a value.

    Incident: a library inside a tool can catch the cancellation, and the turn carries on as if never stopped.
    Fix: run tools in tasks of their own, or check for a pending cancellation after each.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    await cancel_and_watch(world, await _in_a_tool(world, runtime, deaf=True))


@contract(level="must", edition=2)
async def cancel_ends_a_lasting_outage(world: World, runtime: TurnDriver) -> None:
    """A cancel stops the turn after any of an outage's first thirty attempts, whichever layer of retries is
    waiting then. On the real clock it is tried after the first eight.

    Incident: the SDK's backoff can be cancelled, and the application's around it cannot. A stop late in an
    outage does nothing, and the turn runs when the provider is back.
    Fix: let every layer's wait end on a cancel, or keep only one layer.
    Reference: agentcontracts_reference.retry:RetryPolicy.run
    """
    world.provider.script(forever(error(503)))
    enough = 8 if world.real_time else 30  # for a second layer of retries to have waited, or even a third

    def is_early(_: object = None) -> bool:
        return len(world.journal.requests()) <= min(runtime.max_attempts, enough)

    with world.sweep(delay(0), on="provider.request", where=is_early) as step:
        turn: Call[str] = start(runtime.run(PROMPT))
        await world.until(lambda: turn.done or step.fired or not is_early())
    if (failed := step.fired) is not None:
        await world.until(lambda: failed.ended is not None)
        await world.sleep(0.001)
        await cancel_and_watch(world, turn)


async def _answer(world: World, runtime: TurnDriver) -> None:
    world.provider.script(_TWO_CALLS, THEN_ANSWERS)
    await play_turn(world, runtime)


async def _failure(world: World, runtime: TurnDriver) -> None:
    world.provider.script(forever(error(500)))
    await play_turn(world, runtime)


async def _sibling_raised(world: World, runtime: TurnDriver) -> None:
    world.inject(
        "tool.call", delay(_slow(world)), where=ToolRun.where(lambda run: run.name == "lookup"), optional=True
    )
    world.inject("tool.call", fail(), where=ToolRun.where(lambda run: run.name == "charge"))
    await _answer(world, runtime)


async def _cancel(world: World, runtime: TurnDriver) -> None:
    turn = await _in_a_tool(world, runtime)
    turn.cancel()
    await turn.wait()


@contract(
    level="should",
    cases={"answer": _answer, "failure": _failure, "sibling-raised": _sibling_raised, "cancel": _cancel},
)
async def nothing_outlives_the_turn(
    world: World, runtime: TurnDriver, ending: Callable[[World, TurnDriver], Awaitable[None]]
) -> None:
    """A second after the turn ends, no connection to the provider is open and no tool is running.

    Incident: if one of two parallel tools raises and the other is left running, it can write to a workspace
    that has been handed to the next job.
    Fix: cancel and await what the turn started, and close responses in a `with` block.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    await ending(world, runtime)
    await world.sleep(1)
    expect([run for run in world.journal.tool_calls() if run.ended is None], "tools still running").none()
    if _open_connections(world):
        await _collect_garbage(world)
    expect(_open_connections(world), "connections still open").none()


def _open_connections(world: World) -> list[Event]:
    return [request for request in world.journal.events(Asking) if request.connection.closed is None]


async def _collect_garbage(world: World) -> None:
    """The verdict must not depend on when the collector runs, nor on the journal's hold on an exception."""
    for event in world.journal.events(DriverReturn):
        if (raised := event.outcome.error) is not None:
            traceback.clear_frames(raised.__traceback__)
    gc.collect()
    await world.sleep(1)
