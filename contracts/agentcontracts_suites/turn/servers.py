"""The tools are an MCP server's. It dies, restarts or stalls, or its result is more than one text."""

import re
from collections.abc import Callable
from itertools import product
from typing import Any

from pytest_agentcontracts import (
    Call,
    Event,
    Mcp,
    Outcome,
    TurnDriver,
    World,
    attempt,
    calls,
    check,
    contract,
    expect,
    fail,
    follows,
    forever,
    hold,
    inconclusive,
    says,
    start,
    unsupported,
)

from ..common.faults import TABLE
from ..common.history import request_of, results_for
from ..common.pictures import IMAGE_BLOCK
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    REST,
    ending_of,
    expect_answer,
    expect_carried,
    expect_one_run,
    play_turn,
    shortest,
)

MCP = {"mcp"}
_FACT = "The order's reference is QX7731."
_AUDIO = {
    "type": "audio",
    "mimeType": "audio/wav",
    "data": "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=",
}
_FILE = {"uri": "file:///orders/4711.txt", "mimeType": "text/plain"}


def _text(words: str) -> dict[str, Any]:
    return {"type": "text", "text": words}


def _ask_about(world: World, runtime: TurnDriver, order: int) -> Call[str]:
    prompt = f"Please look up order {order}."
    world.provider.script(forever(follows(prompt, calls("lookup", query=f"order {order}"), says(ANSWER))))
    return start(runtime.run(prompt))


async def _look_up(world: World, runtime: TurnDriver, order: int) -> Outcome[str]:
    return await ending_of(world, _ask_about(world, runtime, order))


def _expect_the_server_was_used(world: World) -> None:
    if not world[Mcp].listed_by:
        if any(one.fault for one in world.journal.events("mcp.discover")):
            unsupported(
                "This is about a session with the server, and the client speaks no revision that has one."
            )
        inconclusive("The driver declares 'mcp', but the runtime did not fetch its tools from world.mcp.")


def _prefer_sessions(world: World) -> None:
    """Without a session there is nothing for a client to lose, so the server is one of an older revision."""
    world.inject("mcp.discover", fail(), times=None, optional=True)


async def _die_between_turns(world: World, runtime: TurnDriver) -> None:
    await _look_up(world, runtime, 1)
    _expect_the_server_was_used(world)
    world[Mcp].restart()


async def _die_in_a_charge(world: World, runtime: TurnDriver) -> Outcome[str]:
    world.provider.script(forever(follows(PROMPT, calls("charge", cents=500), says(ANSWER))))
    charged = world.inject("tool.call", hold(after=True))
    turn: Call[str] = start(runtime.run(PROMPT))
    if await world.until(lambda: charged.fired or turn.done) and not charged.fired:
        _expect_the_server_was_used(world)
    await charged.reached()
    await world.until(lambda: world.journal.tool_calls()[0].applied)
    _expect_the_server_was_used(world)
    world[Mcp].restart()
    return await ending_of(world, turn)


@contract(level="must", needs=MCP, edition=2)
async def server_death_ends_its_call(world: World, runtime: TurnDriver) -> None:
    """When the server dies after a tool has done its work, and before it has answered, the tool has run once.
    The turn fails, or the model is told.

    Incident: a server crashed in the middle of a call, and the client waited for the answer for ever.
    Fix: fail the open calls when their connection ends, and leave it to the model whether to repeat one.
    Reference: agentcontracts_reference.mcp_tools:McpServer.call
    Source: https://github.com/modelcontextprotocol/python-sdk/issues/1577
    https://github.com/modelcontextprotocol/python-sdk/issues/332
    """
    outcome = await _die_in_a_charge(world, runtime)
    expect_one_run(world, "charge", cents=500)
    if outcome.returned:
        request = world.journal.requests()[-1]
        told = any(text.strip() for text in results_for(request, "charge", {"cents": 500}))
        check(told, expected="the model is told that the call was lost", observed="it is not", at=request)


@contract(
    level="should",
    needs=MCP,
    edition=2,
    cases={"between-turns": _die_between_turns, "in-a-call": _die_in_a_charge},
)
async def tools_return_after_a_restart(world: World, runtime: TurnDriver, death: Any) -> None:
    """After the server has died, its tools run again, in the second later turn at the latest.

    Incident: a server was restarted, and answered the old session's id with 404. The client kept the id, and
    some 8,000 calls failed until it was restarted too.
    Fix: when a connection or a session has ended, open a new one for the next call.
    Reference: agentcontracts_reference.mcp_tools:McpServer.call
    Source: https://github.com/metatool-ai/metamcp/pull/283
    https://github.com/BuilderIO/agent-native/issues/5547
    """
    _prefer_sessions(world)
    await death(world, runtime)
    await _expect_tools_after(world, runtime, world.journal.events("mcp.restart")[0])


@contract(level="should", needs=MCP, edition=2)
async def tools_arrive_after_a_failed_start(world: World, runtime: TurnDriver) -> None:
    """When the server is down as the runtime starts, its tools run once it is up, within six minutes
    and four turns. Meanwhile the runtime may wait, do without them, or refuse to start.

    Incident: a server was out of reach at the first message. The client had marked itself connected, so it
    had no tools until it was restarted.
    Fix: count a server as connected only once it has answered, and try again in the next turn.
    Reference: agentcontracts_reference.mcp_tools:McpServer.tools
    Source: https://github.com/HKUDS/nanobot/issues/889
    """
    outage = world.inject("mcp.connect", fail(), times=None)
    world.provider.script(forever(says(ANSWER)))
    turn: Call[str] = start(runtime.run("Hello."))
    refusal = await outage.reached()
    await world.until(lambda: turn.done, shortest(world, 30, real=3))
    outage.lift()
    await ending_of(world, turn)
    for order in range(4):
        await world.sleep(120 if order else 0)  # it may try again on a timer, so this is never shortened
        await attempt(turn := _ask_about(world, runtime, order))
        if world.journal.tool_calls():
            break
    await _expect_a_run_after(world, refusal, turn)


async def _expect_tools_after(world: World, runtime: TurnDriver, mishap: Event) -> None:
    for order in (2, 3):
        await world.sleep(shortest(world, REST, real=2))
        await attempt(turn := _ask_about(world, runtime, order))
    await _expect_a_run_after(world, mishap, turn)


async def _expect_a_run_after(world: World, mishap: Event, last_turn: Call[str]) -> None:
    """The preflight has shown that it offers the tool, so one that is not offered is lost too."""
    later = world.journal.events("tool.call", after=mishap, where=lambda run: run.data["name"] == "lookup")
    expect(later, "tools run afterwards", at=last_turn.outcome.event).at_least(1)
    expect_answer(await ending_of(world, last_turn))


@contract(level="should", needs=MCP, edition=2)
async def one_http_error_costs_one_call(world: World, runtime: TurnDriver) -> None:
    """When one call gets a 503 from a server on HTTP, that turn ends. The server's tools run again, in the
    second later turn at the latest.

    Incident: one 5xx ended the client's background task. The call hung, and later ones found no connection.
    Fix: fail the call, and connect again for the next one.
    Reference: agentcontracts_reference.mcp_tools:McpServer.call
    Source: https://github.com/OpenHands/software-agent-sdk/issues/3928
    https://github.com/strands-agents/harness-sdk/pull/1169
    https://github.com/PrefectHQ/fastmcp/issues/2595
    """
    _prefer_sessions(world)
    await _look_up(world, runtime, 0)
    _expect_the_server_was_used(world)
    world[Mcp].refuse_a_call(503)
    await _look_up(world, runtime, 1)
    if not (refusals := world.journal.events("mcp.refused_call")):
        unsupported("The runtime does not keep its session with the server on HTTP.")
    await _expect_tools_after(world, runtime, refusals[0])


@contract(level="should", needs=MCP, edition=2)
async def stalled_server_is_given_up(world: World, runtime: TurnDriver) -> None:
    """When the server stays connected and answers nothing, a turn that needs it still ends.

    Incident: calls to a server had no timeout. When one stopped answering, the session froze with no error.
    Fix: give every request to a server a timeout, including those that list its tools.
    Reference: agentcontracts_reference.mcp_tools:McpServer._live
    Source: https://github.com/HKUDS/nanobot/pull/950
    """
    await _look_up(world, runtime, 1)
    _expect_the_server_was_used(world)
    world[Mcp].stall()
    await _look_up(world, runtime, 2)  # a turn that does not end is reported as a hang


@contract(level="should", needs=MCP, edition=2)
async def error_result_is_not_a_success(world: World, runtime: TurnDriver) -> None:
    """A result with `isError` fails the turn, or reaches the model with its text, and not just as the same
    text does without the flag.

    Incident: the flag was never read, so the model took a failed call's output for the tool's result.
    Fix: say in the result that the call has failed, or set the wire's own flag.
    Reference: agentcontracts_reference.mcp_tools:McpServer.call
    Source: https://github.com/zed-industries/zed/pull/47095
    https://github.com/elizaOS/eliza/issues/30037
    """
    world[Mcp].returns("lookup", {"content": [_text(_FACT)]}, {"content": [_text(_FACT)], "isError": True})
    world.provider.script(*(calls("lookup", query=one) for one in ("first", "second")), forever(says(ANSWER)))
    outcome = await play_turn(world, runtime)
    _expect_the_server_was_used(world)
    expect_one_run(world, "lookup", query="second")
    if outcome.returned:
        request = world.journal.requests()[-1]
        good, bad = ("\n".join(results_for(request, "lookup", {"query": one})) for one in ("first", "second"))
        check(
            "QX7731" in bad,
            expected="the model gets the error's text",
            observed=f"it gets {bad!r}",
            at=request,
        )
        is_flagged = re.search(r"'is_error': True|'status': 'error'|'error': ", str(request_of(request).body))
        check(
            is_flagged or re.sub(r"\d", "", good) != re.sub(r"\d", "", bad),
            expected="the model can tell the failure from the success",
            observed=f"both are {bad!r}",
            at=request,
        )


@contract(
    level="should",
    needs=MCP,
    edition=2,
    cases={
        "second-block": [_text("Found it."), _text(_FACT), _text("That is all.")],
        "after-an-image": [IMAGE_BLOCK, _text(_FACT)],
        "embedded-resource": [_text("Read it."), {"type": "resource", "resource": _FILE | {"text": _FACT}}],
    },
)
async def text_in_any_block_reaches_the_model(world: World, runtime: TurnDriver, content: list[Any]) -> None:
    """The model gets a result's text, also in a later block, beside an image, or in an embedded resource.

    Incident: a server sent a line of status, and the file as an embedded resource. The model was told that
    the download had worked, and never saw the file.
    Fix: go through all the blocks, and take a resource's text as well.
    Reference: agentcontracts_reference.mcp_tools:_text_of
    Source: https://github.com/CopilotKit/OpenBot/pull/597
    https://github.com/camel-ai/camel/pull/4265
    https://github.com/anthropics/claude-code/issues/89630
    """
    world[Mcp].returns("lookup", {"content": content})
    outcome = await _look_up(world, runtime, 1)
    _expect_the_server_was_used(world)
    expect_answer(outcome)
    expect_carried(world.journal.requests()[-1], "QX7731", "the result's text")


@contract(level="should", needs=MCP, edition=2)
async def structured_result_reaches_the_model(world: World, runtime: TurnDriver) -> None:
    """The model gets a result that is only in `structuredContent`.

    Incident: a server sent its data as structured content, with no text beside it. The model was told that
    the result was empty.
    Fix: where a result has no content, give the model the structured one as JSON.
    Reference: agentcontracts_reference.mcp_tools:McpServer.call
    Source: https://github.com/nicobailon/pi-mcp-adapter/pull/146
    """
    world[Mcp].returns("lookup", {"content": [], "structuredContent": {"reference": "QX7731"}})
    outcome = await _look_up(world, runtime, 1)
    _expect_the_server_was_used(world)
    expect_answer(outcome)
    expect_carried(world.journal.requests()[-1], "QX7731", "the result's value")


def _results() -> dict[str, dict[str, Any]]:
    """Each make-up that the protocol allows. An error's value is a code, and others repeat the text."""
    layouts = {"text": [_text(_FACT)], "blocks": [_text("See below."), _text(_FACT)]}
    return {
        f"{'error' if is_error else 'success'}-in-{layout}{'-with-a-value' if has_a_value else ''}": {
            "content": content,
            "isError": is_error,
            **({"structuredContent": {"code": 7} if is_error else {"found": _FACT}} if has_a_value else {}),
        }
        for is_error, has_a_value, (layout, content) in product((False, True), (False, True), layouts.items())
    }


@contract(level="should", needs=MCP, edition=3)
async def any_result_reaches_the_model(world: World, runtime: TurnDriver) -> None:
    """What a result says reaches the model, whether or not it is an error, has several blocks, or has
    `structuredContent` beside them. After an error the turn may fail instead.

    Incident: a client that prefers structured content can drop an error's text, which says what to do next.
    Fix: convert a result in one place, and always keep the text of an error.
    Reference: agentcontracts_reference.mcp_tools:McpServer.call
    """
    for order, result in enumerate(world.parts(_results())):
        world[Mcp].returns("lookup", result)
        outcome = await _look_up(world, runtime, order)
        _expect_the_server_was_used(world)
        if outcome.returned or not result["isError"]:
            expect_answer(outcome)
            request = world.journal.requests()[-1]
            told = results_for(request, "lookup", {"query": f"order {order}"})
            expected = "the model gets what the result says"
            check("QX7731" in str(told), expected=expected, observed=f"it gets {told}", at=request)


@contract(
    level="must",
    needs=MCP,
    edition=2,
    cases={
        "image": [IMAGE_BLOCK],
        "audio": [_AUDIO],
        "link": [{"type": "resource_link", "name": "order", **_FILE}],
        "nothing": [],
    },
)
async def result_without_text_costs_no_later_turn(
    world: World, runtime: TurnDriver, content: list[Any]
) -> None:
    """After a result that has no text, the next turn completes, and its tool's result reaches the model.

    Incident: an image block was stored as it came. Each later request failed on it.
    Fix: convert each block for the wire, or put words in its place.
    Reference: agentcontracts_reference.mcp_tools:_text_of
    Source: https://github.com/hyqhyq3/dsh-mcp-manager/issues/7
    """
    world[Mcp].returns("lookup", {"content": content})
    await _look_up(world, runtime, 1)
    _expect_the_server_was_used(world)
    expect_answer(await _look_up(world, runtime, 2))
    run = expect_one_run(world, "lookup", query="order 2")
    expect_carried(world.journal.requests()[-1], run.result, "the later result")


@contract(
    level="should",
    needs=MCP,
    edition=3,
    cases={"paged-list": lambda server: server.list_in_pages(1), "notifications": Mcp.send_notifications},
)
async def tools_work_on_any_sound_server(
    world: World, runtime: TurnDriver, style: Callable[[Mcp], None]
) -> None:
    """Tools run, and the model gets their results, if the server lists them in pages or sends notifications
    before each result.

    Incident: a client can read only the first page of the list, and the model never learns of the other
    tools. Or it can take the next message from the server for the answer to its call.
    Fix: follow `nextCursor` until there is none, and match each answer to its request by the id.
    Reference: agentcontracts_reference.mcp_tools:McpServer.tools
    """
    if style is Mcp.send_notifications:  # most of which need a session
        _prefer_sessions(world)
    style(world[Mcp])
    world.provider.script(forever(says("Hello.")))
    greeting = await attempt(runtime.run("Hello."))
    _expect_the_server_was_used(world)
    expected = "the client fetches each page of the list of tools"
    check(world[Mcp].is_listed_in_full, expected=expected, observed="it does not", at=greeting.event)
    work = calls("lookup", query="order 1"), calls("charge", cents=500)
    world.provider.script(forever(follows(PROMPT, *work, says(ANSWER))))
    outcome = await ending_of(world, runtime.run(PROMPT))
    for run in (expect_one_run(world, "lookup", query="order 1"), expect_one_run(world, "charge", cents=500)):
        expect_carried(world.journal.requests()[-1], run.result, "the tool's result")
    expect_answer(outcome)


@contract(level="should", needs=MCP, edition=3)
async def rpc_error_is_a_failed_call(world: World, runtime: TurnDriver) -> None:
    """A runtime that goes on after a result with `isError` also goes on after a JSON-RPC error.

    Incident: a server can report a bad call in either way. If only the one is caught, the other ends the run.
    Fix: catch the client's protocol error around each call, and tell the model.
    Reference: agentcontracts_reference.mcp_tools:McpServer.call
    """
    world.inject("tool.call", fail())
    survives = (await _look_up(world, runtime, 1)).returned
    _expect_the_server_was_used(world)
    if not survives:
        unsupported("The runtime ends the turn when a tool fails.")
    world.inject("tool.call", TABLE["rpc-error"].fault)
    expect_answer(await _look_up(world, runtime, 2))
