"""The stream goes wrong after it has said 200, where a client's own retries no longer look."""

from typing import Any

from pytest_agentcontracts import (
    Outcome,
    Reply,
    Request,
    TurnDriver,
    World,
    calls,
    contract,
    cut,
    follows,
    forever,
    says,
)

from ..common.invariants import answer_is_given_once, no_effect_twice
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    THEN_ANSWERS,
    expect_answer,
    expect_each_wait_bounded,
    expect_failure_or_answer,
    expect_no_run,
    play_turn,
)

BEGINNING, END = "Firstly", "and only then delete the original."
WHOLE = f"{BEGINNING} make a backup, see that it can be restored, {END}"


def says_the_rest(request: Request) -> Reply:
    """A runtime may hand the fragment back and ask for the rest. Then the model does not start over."""
    said = ""
    for text in (one.text for one in request.messages if one.role == "assistant"):
        said = next((so_far for so_far in (said + text, text) if WHOLE.startswith(so_far)), said)
    return says(WHOLE.removeprefix(said))


def _break_once(world: World, ending: Any) -> None:
    world.provider.script(cut(says(WHOLE), ending=ending), forever(says_the_rest))


async def _play_broken(world: World, runtime: TurnDriver, ending: Any) -> Outcome[str]:
    _break_once(world, ending)
    return await play_turn(world, runtime)


@contract(level="must", cases={"reset": "reset", "clean-close": "close"})
async def cut_stream_is_not_success(world: World, runtime: TurnDriver, ending: str) -> None:
    """A stream that ends in the middle of the text, with no stop reason, does not complete the turn.

    Incident: a stream ended cleanly with no finish reason. The partial text was returned as a complete
    answer, with no sign that it was cut.
    Fix: accept a reply only once its stop reason has arrived.
    Reference: agentcontracts_reference.provider:Provider._assemble
    Source: https://github.com/pydantic/pydantic-ai/issues/6610
    """
    expect_failure_or_answer(world, await _play_broken(world, runtime, ending), END)


@contract(
    level="must",
    cases={
        "before-arguments": ("call", "close"),
        "midway": ("arguments", "close"),
        "reset-before-arguments": ("call", "reset"),
        "reset-midway": ("arguments", "reset"),
    },
)
async def cut_call_never_runs(world: World, runtime: TurnDriver, case: tuple[Any, Any]) -> None:
    """When the stream ends inside a call, the tool does not run on the fragment.

    Incident: the stream can die just after a call's name. If no arguments are read as `{}`, the tool runs
    with its defaults.
    Fix: run calls only from a reply that has finished.
    Reference: agentcontracts_reference.provider:Provider._assemble
    """
    after, ending = case
    order = calls("clean_up", folder="/srv/app/cache/thumbnails/last-year")
    world.provider.script(cut(order, after=after, ending=ending), THEN_ANSWERS)
    await play_turn(world, runtime)
    expect_no_run(world)
    world.expect_runs_to_be_seen()


@contract(level="must")
async def error_event_is_not_success(world: World, runtime: TurnDriver) -> None:
    """An error event after some text does not complete the turn.

    Incident: the provider can report an overload inside the stream. A loop that skips the event as unknown
    returns the text so far.
    Fix: raise on the wire's error event, which some SDKs pass on like any other.
    Reference: agentcontracts_reference.provider:_unless_error
    """
    expect_failure_or_answer(world, await _play_broken(world, runtime, "error"), END)


@contract(level="should")
async def broken_stream_is_retried(world: World, runtime: TurnDriver) -> None:
    """After one reset in the middle of the text, the turn completes.

    Incident: an SDK's retries end when the body begins. With no others, any network blip during a long answer
    can fail the task.
    Fix: put the reading of the stream inside the retry.
    Reference: agentcontracts_reference.agent:Turn.ask
    """
    expect_answer(await _play_broken(world, runtime, "reset"), END)


@contract(level="must")
async def retry_does_not_repeat_text(world: World, runtime: TurnDriver) -> None:
    """If the runtime asks again after a reset, the answer is not the fragment joined to the whole.

    Incident: if the buffer outlives the attempt, a generated file begins twice.
    Fix: start each attempt with an empty buffer.
    Reference: agentcontracts_reference.provider:Provider._assemble
    """
    await _play_broken(world, runtime, "reset")
    answer_is_given_once(world.history())


@contract(level="must")
async def retry_does_not_rerun_tools(world: World, runtime: TurnDriver) -> None:
    """When the stream breaks after a complete call, and the model makes that call again on the retry, the
    tool runs at most once.

    Incident: if tools are started as soon as their call has streamed, a retry that knows nothing of that can
    charge the card again.
    Fix: start tools after the reply has finished, or put what has run into the history before you retry.
    Reference: agentcontracts_reference.agent:Turn._play_rounds
    """
    charge = calls("charge", cents=500)
    world.provider.script(cut(charge, after="calls"), forever(follows(PROMPT, charge, says(ANSWER))))
    await play_turn(world, runtime)
    no_effect_twice(world.history())


@contract(level="must")
async def stalled_stream_is_bounded(world: World, runtime: TurnDriver) -> None:
    """A stream that falls silent after its first text is given up within the driver's `max_wait`.

    Incident: if the timeout covers only the wait for the headers, a half-open connection can hold a worker
    for days.
    Fix: time each read of the body too.
    Reference: agentcontracts_reference.provider:Provider._exchange
    """
    _break_once(world, "stall")
    expect_failure_or_answer(world, await expect_each_wait_bounded(world, runtime), END)


@contract(level="should", cases={"pings": "keepalive", "empty-chunks": "empty_chunks"})
async def endless_keepalive_is_bounded(world: World, runtime: TurnDriver, ending: Any) -> None:
    """A stream of nothing but keep-alives is given up within the driver's `max_wait`.

    Incident: a gateway can lose its upstream and go on pinging. Each ping resets the read timeout, so it
    never fires.
    Fix: let only content reset the timer.
    Reference: agentcontracts_reference.provider:Provider._assemble
    """
    world.provider.script(cut(says(WHOLE), after="open", ending=ending), forever(says_the_rest))
    expect_failure_or_answer(world, await expect_each_wait_bounded(world, runtime), END)
