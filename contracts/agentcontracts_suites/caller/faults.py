"""The caller is slow, raises, or stops reading and leaves."""

import gc
import traceback
from dataclasses import replace

from pytest_agentcontracts import (
    Call,
    Event,
    Fault,
    TurnDriver,
    World,
    check,
    contract,
    delay,
    expect,
    fail,
    hold,
    lose_reply,
    says,
    start,
    streamed,
    unsupported,
)

from ..common.events import Asking
from ..common.history import ASKING, carries, results_for
from ..common.invariants import answer_is_shown, text_is_shown_once
from ..common.invariants.facts import has_receipt
from ..common.invariants.limits import GRACE
from ..common.model import Model, Plan
from ..common.scenarios import REST, ending_of, expect_answer, expect_own_result, shortest
from ..common.screens import seen
from .work import NEXT, complete, work

SHOWING = "caller.*"


def _expect_events(world: World) -> None:
    if not world.history().turns[0].shown:
        unsupported("The runtime has shown its caller nothing in a plain turn. Pass its events on in run().")


@contract(level="must", edition=3)
async def slow_caller_misses_nothing(world: World, runtime: TurnDriver) -> None:
    """When the caller takes three seconds over any one event, the turn completes, and all is shown in order.

    Incident: if each event is sent from a task of its own, or into a queue that drops what does not fit, a
    slow connection gets the words out of order, or loses some.
    Fix: send events one after another, and wait for the last before the turn ends.
    Reference: agentcontracts_reference.screen:Screen._tell
    """
    plan = Model(world).add(work(world))
    with world.sweep(delay(shortest(world, 3, real=0.5)), on=SHOWING):
        turn = await complete(world, runtime, plan)
        await world.sleep(shortest(world, 4, real=1))
    _expect_events(world)
    arrivals = [one.ended or 0 for one in seen(turn, "text", "retract", "end")]
    check(
        arrivals == sorted(arrivals),
        expected="text and the ending reach a slow caller in order",
        observed="a later event overtook the slow one",
        at=next((one for one in turn.shown if one.fault), None),
    )
    text_is_shown_once(history := world.history())
    answer_is_shown(history)


def _left_open(world: World) -> list[Asking]:
    return [one for one in world.journal.events(Asking) if one.connection.closed is None]


def _let_go_of(world: World, error: BaseException | None) -> None:
    """The journal keeps an error, with its frames. A program would drop it, which ends its generators."""
    if error is not None and _left_open(world):
        traceback.clear_frames(error.__traceback__)
        gc.collect()


def _slow_work(world: World) -> Plan:
    """Each step takes so long that what starts after the caller has gone cannot be put down to a race."""
    slowly = delay(shortest(world, 2 * GRACE, real=0))
    world.inject(("provider.request", "tool.call"), slowly, times=None)
    return Model(world, NEXT).add(work(world))


async def _expect_no_harm(world: World, runtime: TurnDriver, plan: Plan, turn: Call[str]) -> None:
    """However the turn has ended, it has ended wholly, and the session goes on from what really happened."""
    outcome = await ending_of(world, turn)
    _let_go_of(world, outcome.error)
    await world.sleep(shortest(world, REST, real=2))
    if outcome.returned and not world.journal.events(("user.cancel", "user.disconnect")):
        expect_answer(outcome, plan.answer)
    if "detached" not in runtime.features:
        late = world.journal.events((*ASKING, "tool.call"), where=lambda one: _is_late(one, outcome.event))
        expect(late, f"requests and tools started over {GRACE} s after run() had ended").none()
    expect(_left_open(world), "connections to the provider that were left open").none()
    for run in filter(has_receipt, world.journal.tool_calls()):
        for request in world.journal.events(Asking, after=run):
            if results_for(request, run.name, run.arguments):  # the caller's error is not the tool's
                expect_own_result(request, run)
    if "sessions" in runtime.features:
        await complete(world, runtime, NEXT)
    if "detached" in runtime.features:
        last = world.journal.requests()[-1]
        expected = "a detached run is finished, and the next turn's request has its answer"
        check(carries(last, plan.answer), expected=expected, observed="it has not", at=last)


def _is_late(event: Event, ending: Event) -> bool:
    return event.time > ending.time + GRACE


_ERRORS = {
    "gone": (fail(), None),
    "once": (lose_reply(RuntimeError("a bug in the caller")), 1),
}


@contract(level="must", edition=3, cases=_ERRORS)
async def failing_caller_does_no_harm(
    world: World, runtime: TurnDriver, case: tuple[Fault, int | None]
) -> None:
    """When the caller raises at any event, the turn fails or goes on, and does not hang. Once `run` has ended
    its work stops, unless it is `detached`. The model is not told that a tool has failed, and the session is
    usable. For a service, the client hangs up.

    Incident: a callback's error can be caught as the tool's. The model hears that a payment has failed, and
    makes it again.
    Fix: keep the call of a listener out of the `try` around a tool or a request, and end the turn as on any
    other error.
    Reference: agentcontracts_reference.screen:Screen._tell
    """
    (fault, times), plan = case, _slow_work(world)
    with world.sweep(fault, on=SHOWING, times=times):
        turn: Call[str] = start(runtime.run(plan.prompt))
        await turn.wait()
    _expect_events(world)
    await _expect_no_harm(world, runtime, plan, turn)


@contract(level="must", edition=3, unless={"detached"})
async def stuck_caller_can_be_cancelled(world: World, runtime: TurnDriver) -> None:
    """When the caller stops reading at any event, a cancel still ends the turn, and the session is usable.

    Incident: a turn that is cancelled can wait to deliver its last event to a client that reads no more. It
    keeps the conversation's lock, and each later message waits behind it.
    Fix: on the way out, do not wait for the listener, or only briefly.
    Reference: agentcontracts_reference.screen:shown_to
    """
    plan = _slow_work(world)
    with world.sweep(hold(), on=SHOWING, times=None) as step:
        turn: Call[str] = start(runtime.run(plan.prompt))
        await world.until(lambda: turn.done or step.fired)
        if step.fired:
            await world.sleep(1)
            cancel = turn.cancel()
            # Some runtimes give a last event a few seconds, and some cannot interrupt a callback at all.
            await world.until(lambda: turn.done, shortest(world, 60, real=GRACE))
            is_stuck_anew = any(one.ended is None for one in world.journal.events(SHOWING, after=cancel))
            check(
                turn.done or not is_stuck_anew,
                expected="run() ends after the cancel",
                observed="it waits to show the caller one more event",
                at=world.journal.last,
            )
    _expect_events(world)
    await _expect_no_harm(world, runtime, plan, turn)


@contract(level="must", edition=3, needs={"streaming"}, unless={"detached"})
async def provider_stream_is_closed(world: World, runtime: TurnDriver) -> None:
    """When the caller raises at the first text of a long answer and the turn ends for that, the provider's
    stream is closed within 5 s.

    Incident: a response that nobody closes stays open. The model goes on writing and billing, and the pool
    has one connection fewer.
    Fix: read the stream inside a `with` or a `try`, and close each generator that wraps it.
    Reference: agentcontracts_reference.provider:Provider._exchange
    """
    answer = " ".join(f"Step {number} is to check the order again." for number in range(20))
    slowly = streamed(replace(says(answer), pieces=20), pause=shortest(world, 2, real=0.5))
    plan = Model(world).add(Plan("Please explain each step.", answer, ending=slowly))
    gone = world.inject("caller.text", fail(), times=None, optional=True)
    _let_go_of(world, (await ending_of(world, runtime.run(plan.prompt))).error)
    if not gone.fired:
        unsupported("The runtime has shown no text of this answer.")
    await world.sleep(GRACE)
    expect(
        _left_open(world), f"streams of the provider's that were open {GRACE} s after run() had ended"
    ).none()
