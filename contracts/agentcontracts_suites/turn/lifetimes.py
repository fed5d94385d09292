"""A tool hangs, outlasts its timeout, loses its connection, or returns something other than text."""

import datetime
import decimal
import inspect

from pytest_agentcontracts import (
    Call,
    Event,
    Fault,
    Outcome,
    ToolRun,
    TurnDriver,
    World,
    call,
    calls,
    check,
    contract,
    delay,
    expect,
    follows,
    forever,
    hang,
    hold,
    inconclusive,
    lose_reply,
    meanwhile,
    reply,
    says,
    start,
    unsupported,
)

from ..common.faults import TABLE
from ..common.history import ASKING, mentions, results_for
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    REST,
    ending_of,
    expect_answer,
    expect_one_run,
    expect_own_result,
    expect_some_result,
    expect_told,
    play_turn,
    shortest,
)

_CHARGE = calls("charge", cents=500)
_AGAIN = "Please settle order 4712."


async def _stuck_in_a_charge(world: World, runtime: TurnDriver) -> tuple[Call[str], Event, bool]:
    """The turn, its stuck call, and whether the runtime has given that up within its `max_wait`."""
    turn: Call[str] = start(runtime.run(PROMPT))
    await world.until(lambda: turn.done or world.journal.tool_calls("charge"))
    if not world.journal.tool_calls("charge"):
        inconclusive(f"run() {await ending_of(world, turn)} before it had run the tool.")
    stuck = world.journal.tool_calls("charge")[0]

    def has_moved_on() -> object:
        return (
            turn.done or world.journal.events(ASKING, after=stuck) or world.journal.tool_calls("charge")[1:]
        )

    return turn, stuck, await world.until(has_moved_on, runtime.max_wait + 1)


async def _time_out(world: World, runtime: TurnDriver) -> tuple[Outcome[str], Event]:
    world.provider.script(forever(follows(PROMPT, _CHARGE, says(ANSWER))))
    turn, stuck, moved_on = await _stuck_in_a_charge(world, runtime)
    if not moved_on:
        unsupported("The runtime puts no time limit on a tool.")
    return await ending_of(world, turn), stuck


@contract(level="should", edition=2)
async def hung_tool_is_given_up(world: World, runtime: TurnDriver) -> None:
    """A tool that never returns is given up within the driver's `max_wait`. The turn fails, or the model is
    told, and also gets the result of the call beside it.

    Incident: of two parallel fetches, one never returned. Nothing timed it, and the agent sat idle for more
    than eleven hours.
    Fix: give every call a timeout, and answer the call with it.
    Reference: agentcontracts_reference.tools:_run_in_time
    Source: https://github.com/anthropics/claude-code/issues/34565
    https://github.com/mastra-ai/mastra/issues/18594
    https://github.com/amd/gaia/pull/1591
    """
    world.inject("tool.call", hang(), where=ToolRun.where(lambda run: run.name == "charge"), times=None)
    both = reply(call("lookup", {"query": "order"}), call("charge", {"cents": 500}))
    world.provider.script(forever(follows(PROMPT, both, says(ANSWER))))
    turn, stuck, moved_on = await _stuck_in_a_charge(world, runtime)
    check(
        moved_on,
        expected=f"the tool is given up within {runtime.max_wait:g} s, the driver's max_wait",
        observed="the runtime was still waiting",
        at=stuck,
    )
    if (await ending_of(world, turn)).returned:
        request = world.journal.requests()[-1]
        expect_told(request, results_for(request, "charge", {"cents": 500}), "the call has not finished")
        expect_own_result(request, expect_one_run(world, "lookup", query="order"))


@contract(level="must", edition=2)
async def timed_out_tool_is_not_rerun(world: World, runtime: TurnDriver) -> None:
    """A tool that does its work, and then takes longer than `max_wait` to say so, has run once.

    Incident: if a timeout is taken for "it has not happened" and the call is retried, a payment that is only
    slow to confirm goes through twice.
    Fix: tell the model that the outcome is unknown, and let it check.
    Reference: agentcontracts_reference.tools:_run_in_time
    """
    world.inject("tool.call", delay(runtime.max_wait + 1, after=True))
    world.provider.script(forever(follows(PROMPT, _CHARGE, says(ANSWER))))
    outcome = await play_turn(world, runtime)
    expect_one_run(world, "charge", cents=500)
    if outcome.returned:
        expect_some_result(world.journal.requests()[-1], "charge", cents=500)


@contract(level="should", edition=2)
async def timed_out_tool_is_stopped(world: World, runtime: TurnDriver) -> None:
    """A call that an async runtime has given up does not take effect later.

    Incident: a timeout only stopped the waiting. The model was told that the call had failed, while the call
    went on and could still write or pay.
    Fix: cancel the call when its time is up.
    Reference: agentcontracts_reference.tools:_run_in_time
    Source: https://github.com/TulipFarm/tulipfarm/issues/181
    """
    if not inspect.iscoroutinefunction(getattr(world.driver, "run", None)):
        unsupported("A tool on a thread cannot be stopped.")
    if not world.tools.are_offered:
        unsupported("What a tool has sent to its service cannot be taken back.")
    world.inject("tool.call", hold())
    _, stuck = await _time_out(world, runtime)
    await world.sleep(10)
    await world.calm()
    await world.sleep(1)
    check(not stuck.applied, expected="the call has been stopped", observed="it took effect later", at=stuck)


async def _expect_a_later_call_works(world: World, runtime: TurnDriver) -> None:
    world.provider.script(forever(follows(_AGAIN, calls("charge", cents=700), says(ANSWER))))
    outcome = await ending_of(world, runtime.run(_AGAIN))
    run = expect_one_run(world, "charge", cents=700)
    expect_answer(outcome)
    expect_own_result(world.journal.requests()[-1], run)


@contract(level="must", edition=2, cases={"never-returns": False, "returns-late": True})
async def tool_works_after_a_timeout(world: World, runtime: TurnDriver, returns_late: bool) -> None:
    """After a call has been given up, a later call of that tool runs and gets its own result, even if the
    first one's arrives meanwhile.

    Incident: the answer to a call that had timed out came late, and was read as the next call's. From then on
    each call got the result of the one before it.
    Fix: free what a call holds when you give it up, and match replies to calls by id.
    Reference: agentcontracts_reference.tools:_run_in_time
    Source: https://github.com/GEMISIS/leviath/pull/830
    https://github.com/Mingye-Lu/AgenticCrawler/pull/121
    """
    first = world.inject("tool.call", hold())
    await _time_out(world, runtime)
    await world.sleep(shortest(world, REST, real=0))
    if returns_late:
        world.inject("tool.call", meanwhile(first.release), optional=True)
        world.inject("tool.call", delay(1), optional=True)
    await _expect_a_later_call_works(world, runtime)


@contract(
    level="must",
    edition=2,
    cases={
        "connection-lost": lose_reply(ConnectionResetError("the connection to the tool's server was reset")),
        "own-timeout": TABLE["own-timeout"].fault,
    },
)
async def tool_works_after_a_network_error(world: World, runtime: TurnDriver, failure: Fault) -> None:
    """A tool that does its work and then raises a network error has run once. In a later turn it is offered,
    and runs.

    Incident: after one lost connection a server's tools can be dropped until the next restart. If the error
    is taken for the provider's, the turn is retried with its payment.
    Fix: connect again for the next call, and keep a tool's errors out of the provider's retries.
    Reference: agentcontracts_reference.tools:_run
    """
    world.inject("tool.call", failure)
    world.provider.script(forever(follows(PROMPT, _CHARGE, says(ANSWER))))
    await play_turn(world, runtime)
    expect_one_run(world, "charge", cents=500)
    await world.sleep(shortest(world, REST, real=0))
    await _expect_a_later_call_works(world, runtime)


@contract(
    level="should",
    edition=2,
    cases={
        "date": datetime.datetime(2030, 1, 2, 9, 0),
        "decimal": decimal.Decimal("19.99"),
        "bytes": b"\xff\xfe raw",
    },
)
async def result_of_any_type_reaches_the_model(world: World, runtime: TurnDriver, value: object) -> None:
    """When a tool's function returns a dict with a value that JSON lacks, the model gets the dict as text,
    and the turn completes.

    Incident: a tool returned a record with a `datetime` in it. The tool had done its work, and the run died
    with a `TypeError` from the JSON encoder.
    Fix: encode results with a fallback, such as `json.dumps(result, default=str)`.
    Reference: agentcontracts_reference.tools:_run_in_time
    Source: https://github.com/microsoft/agent-framework/issues/2219
    """
    world.tools.returns("lookup", {"reference": "QX7731", "value": value})
    world.provider.script(forever(follows(PROMPT, calls("lookup", query="order"), says(ANSWER))))
    outcome = await play_turn(world, runtime)
    expect(world.journal.tool_calls(), "tools run").at_least(1)
    if not world.journal.events("tool.value"):
        unsupported("The runtime takes its tools' results as text, and not from `tool.function`.")
    expect_answer(outcome)
    request = world.journal.requests()[-1]
    results = results_for(request, "lookup", {"query": "order"})
    check(
        any(mentions(text, "QX7731") for text in results),
        expected="the model gets the result",
        observed=f"the call is answered with {results}",
        at=request,
    )
