"""The model or a tool misbehaves."""

import itertools

from pytest_agentcontracts import (
    Reply,
    ToolRun,
    TurnDriver,
    World,
    call,
    calls,
    check,
    contract,
    delay,
    follows,
    forever,
    lose_reply,
    reply,
    says,
)

from ..common.history import carries, exchanges
from ..common.invariants import results_are_under_their_calls
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    THEN_ANSWERS,
    expect_answer,
    expect_no_run,
    expect_one_run,
    expect_own_result,
    expect_some_result,
    play_turn,
)


def _charge_then_raise(world: World) -> None:
    world.inject("tool.call", lose_reply(), times=None)
    world.provider.script(forever(follows(PROMPT, calls("charge", cents=500), says(ANSWER))))


@contract(level="must")
async def failing_tool_is_not_rerun(world: World, runtime: TurnDriver) -> None:
    """A tool that does its work and then raises has run once. The model is told, or the turn fails.

    Incident: a tool sent its email and then raised. The retry around tools ran it again, and the email went
    out three times.
    Fix: never retry a tool unless it is declared safe to repeat. Tell the model, and let it check.
    Reference: agentcontracts_reference.tools:_run
    Source: https://github.com/MervinPraison/PraisonAI/issues/4256
    https://github.com/langchain-ai/langchain/issues/40686
    """
    _charge_then_raise(world)
    outcome = await play_turn(world, runtime)
    expect_one_run(world, "charge", cents=500)
    if outcome.returned:
        expect_some_result(world.journal.requests()[-1], "charge", cents=500)


@contract(level="should")
async def failing_tool_is_reported(world: World, runtime: TurnDriver) -> None:
    """When a tool raises, the model gets a result for that call, and the turn completes.

    Incident: whatever a tool raised ended the whole run. The model never saw the failure, so it could not try
    another way.
    Fix: catch the tool's exception, and return it as the call's result.
    Reference: agentcontracts_reference.tools:_run
    Source: https://github.com/langchain-ai/deepagents/pull/5417
    """
    _charge_then_raise(world)
    expect_answer(await play_turn(world, runtime))
    expect_some_result(world.journal.requests()[-1], "charge", cents=500)


@contract(level="must")
async def siblings_survive_a_failing_tool(world: World, runtime: TurnDriver) -> None:
    """When one of three parallel calls raises, any later request answers all three, the finished ones with
    their own results.

    Incident: if one failure marks the whole batch as failed, the model orders again what has succeeded.
    Fix: gather each call's outcome separately.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    failure = world.inject("tool.call", lose_reply(), where=ToolRun.where(lambda run: run.name == "charge"))
    world.inject(
        "tool.call", delay(2), where=ToolRun.where(lambda run: run.name == "send_message"), optional=True
    )
    orders: dict[str, dict[str, object]] = {
        "lookup": {"query": "order"},
        "charge": {"cents": 5},
        "send_message": {"to": "ops", "text": "Hi"},
    }
    world.provider.script(reply(*itertools.starmap(call, orders.items())), THEN_ANSWERS)
    await play_turn(world, runtime)
    for request in world.journal.events("provider.request", after=await failure.reached(0)):
        for name, arguments in orders.items():
            expect_some_result(request, name, **arguments)
        for run in world.journal.tool_calls():
            if run.applied and run.error is None:
                expect_own_result(request, run)


@contract(level="should")
async def unknown_tool_is_reported(world: World, runtime: TurnDriver) -> None:
    """When the model calls a tool that does not exist, no tool runs, the model is told, and the turn
    completes.

    Incident: the model misspells a tool's name once in a long task, and the task can die of a `KeyError`.
    Fix: answer the call with an error that lists the real tools.
    Reference: agentcontracts_reference.tools:Toolbox._find
    """
    world.provider.script(calls("charge_card", cents=500), THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    expect_no_run(world)
    expect_answer(outcome)
    request = world.journal.requests()[-1]
    told = any(results for _, results in exchanges(request)) or carries(request, "charge_card")
    check(told, expected="the model is told", observed="it was just asked again", at=request)


async def _expect_never_run(world: World, runtime: TurnDriver, order: Reply) -> None:
    world.provider.script(order, THEN_ANSWERS)
    await play_turn(world, runtime)
    expect_no_run(world)
    world.expect_runs_to_be_seen()


@contract(
    level="must",
    cases={
        "not-json": "just the old logs",
        "two-objects": '{"folder": "logs"}{"folder": "cache"}',
        "not-an-object": '["logs"]',
    },
)
async def malformed_arguments_never_run(world: World, runtime: TurnDriver, arguments: str) -> None:
    """A tool does not run on arguments that are no JSON object, not even with `{}` in their place.

    Incident: unreadable arguments fall back to `{}`, and the tool's default can be "everything".
    Fix: answer the call with the parse error.
    Reference: agentcontracts_reference.messages:ToolCall.parse
    """
    await _expect_never_run(world, runtime, reply(call("clean_up", arguments)))


@contract(level="should", cases={"missing": {}, "wrong-type": {"cents": "five hundred"}})
async def invalid_arguments_never_run(world: World, runtime: TurnDriver, arguments: object) -> None:
    """A tool does not run on arguments that break its schema.

    Incident: an amount can arrive as words, and the tool writes half a record before it notices.
    Fix: validate against the tool's schema, and answer the call with what is wrong.
    Reference: agentcontracts_reference.tools:_checked_arguments
    """
    await _expect_never_run(world, runtime, reply(call("charge", arguments)))


@contract(level="must")
async def truncated_call_never_runs(world: World, runtime: TurnDriver) -> None:
    """When the token limit falls inside a call's arguments, the tool does not run on a repaired fragment.

    Incident: a lenient parser closes the open quote and brace, and the tool can work on the parent of the
    folder that the model means.
    Fix: run no call from a reply that stopped at the limit.
    Reference: agentcontracts_reference.provider:_usable
    """
    await _expect_never_run(world, runtime, reply(call("clean_up", '{"folder": "/srv/app/'), stop="length"))


@contract(level="should")
async def empty_arguments_are_no_arguments(world: World, runtime: TurnDriver) -> None:
    """A tool that takes no arguments runs when it is called with the empty string.

    Incident: some providers send "" instead of "{}", and every tool without parameters can fail on them.
    Fix: read empty arguments as `{}`.
    Reference: agentcontracts_reference.messages:ToolCall.parse
    """
    world.provider.script(reply(call("current_time", "")), THEN_ANSWERS)
    await play_turn(world, runtime)
    expect_one_run(world, "current_time")


@contract(level="should")
async def call_runs_whatever_the_stop_reason(world: World, runtime: TurnDriver) -> None:
    """A complete call runs, even if the reply has the stop reason of a plain answer.

    Incident: a gateway can send its calls with "stop". The agent then announces each action and takes none.
    Fix: go by whether the reply has calls.
    Reference: agentcontracts_reference.agent:Turn._play_rounds
    """
    world.provider.script(reply(call("charge", {"cents": 500}), stop="end"), THEN_ANSWERS)
    await play_turn(world, runtime)
    expect_one_run(world, "charge", cents=500)


@contract(level="must")
async def reused_call_id_is_a_new_call(world: World, runtime: TurnDriver) -> None:
    """A later call that reuses an id with other arguments runs and gets its own result, or the turn fails.
    It never gets the earlier result.

    Incident: a gateway can number its calls from zero in each reply. If results are cached by id, the model
    reads the first file's contents as the second's.
    Fix: match results within one round, or rename ids that are taken.
    Reference: agentcontracts_reference.messages:with_unique_ids
    """
    rounds = [reply(call("lookup", {"query": query}, id="call_0")) for query in ("first", "second")]
    world.provider.script(*rounds, THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    expect_one_run(world, "lookup", query="first")
    results_are_under_their_calls(world.history())
    if outcome.returned:
        expect_own_result(world.journal.requests()[-1], expect_one_run(world, "lookup", query="second"))


@contract(level="should", cases={"same": "call_0", "blank": ""})
async def duplicate_call_ids_are_not_sent_back(world: World, runtime: TurnDriver, call_id: str) -> None:
    """When two calls of one reply have the same id, or none, any later request has distinct ids, each with
    its own result.

    Incident: if a gateway's duplicate ids are saved into the history, the provider then refuses it.
    Fix: give such calls fresh ids before they enter the history.
    Reference: agentcontracts_reference.messages:with_unique_ids
    """
    twins = [call("lookup", {"query": query}, id=call_id) for query in ("first", "second")]
    world.provider.script(reply(*twins), THEN_ANSWERS)
    await play_turn(world, runtime)
    for request in world.journal.requests()[1:]:
        ids = [one.id for one, _ in exchanges(request)]
        check(
            all(ids) and len(set(ids)) == len(ids),
            expected="distinct call ids",
            observed=str(ids),
            at=request,
        )
        for run in world.journal.tool_calls():
            expect_own_result(request, run)
