"""What the next request says of a call that has gone wrong."""

from pytest_agentcontracts import (
    TurnDriver,
    World,
    call,
    calls,
    check,
    contract,
    fail,
    reply,
    unsupported,
)

from ..common.history import arguments_of, request_of
from ..common.scenarios import THEN_ANSWERS, expect_carried, play_turn

_REASON = "order numbers begin with QX"


@contract(level="should", edition=2)
async def tool_error_says_why(world: World, runtime: TurnDriver) -> None:
    """When a tool raises and the model is asked again, the request has the error's message.

    Incident: a failed call reached the model as a bare "HTTP 400". The body, which said what to correct, was
    dropped.
    Fix: pass on the message with the kind of error. If messages may hold secrets, filter them, or accept this
    violation.
    Reference: agentcontracts_reference.tools:_run
    Source: https://github.com/zeroclaw-labs/zeroclaw/issues/10357
    """
    if world.own_tools:
        unsupported("The runtime's own tools word their own errors.")
    failure = world.inject("tool.call", fail(RuntimeError(_REASON)), times=None)
    world.provider.script(calls("lookup", query="order 4711"), THEN_ANSWERS)
    await play_turn(world, runtime)
    later = world.journal.events("provider.request", after=await failure.reached(0))
    if not later:
        unsupported("The runtime ends the turn when a tool raises.")
    expect_carried(later[0], _REASON, "the error's message")


@contract(level="should", edition=2)
async def malformed_arguments_are_not_sent_back(world: World, runtime: TurnDriver) -> None:
    """After a call whose arguments are no JSON, no request has a call with such arguments.

    Incident: a model's corrupt arguments were stored as they came, and sent with each later request. OpenAI
    takes them, but a server or a gateway that parses them refuses the whole history from then on.
    Fix: send `{}` in their place, and quote them in the call's result if the model should see them.
    Reference: agentcontracts_reference.messages:ToolCall.echo
    Source: https://github.com/gents-ai/gents/issues/589
    https://github.com/Datus-ai/Datus-agent/issues/862
    """
    world.provider.script(reply(call("lookup", '{"query": </think>')), THEN_ANSWERS)
    await play_turn(world, runtime)
    if len(world.journal.requests()) == 1:
        unsupported("The runtime ends the turn on malformed arguments.")
    for request in world.journal.requests():
        sent = [
            one for message in request_of(request).messages if not message.quoted for one in message.calls
        ]
        malformed = [one.arguments for one in sent if arguments_of(one) is None]
        check(
            not malformed,
            expected="each call in the request has JSON for its arguments",
            observed=f"one has {malformed[:1]}",
            at=request,
        )
