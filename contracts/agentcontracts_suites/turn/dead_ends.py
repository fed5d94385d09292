"""A request or a round leads nowhere. The runtime tries again, and not for ever."""

from pytest_agentcontracts import (
    Reply,
    TurnDriver,
    World,
    calls,
    contract,
    expect,
    forever,
    hang,
    reply,
    unsupported,
)

from ..common.scenarios import THEN_ANSWERS, expect_answer, play_at_most, play_turn

_FAIR_TRIES = 5


@contract(level="should", edition=2)
async def timed_out_request_is_retried(world: World, runtime: TurnDriver) -> None:
    """After one request that is never answered, the turn completes.

    Incident: the runtime's own timeout escaped as a generic exception. It was not counted among the
    provider's errors, so the configured retries did not apply to it.
    Fix: turn your own timeout into the error that the retry loop knows.
    Reference: agentcontracts_reference.provider:Provider._exchange
    Source: https://github.com/polka-codes/polka-codes/issues/191
    """
    world.provider.script(hang(), THEN_ANSWERS)
    expect_answer(await play_turn(world, runtime))


@contract(level="should", edition=2, cases={"empty": reply(), "all-spent": reply(stop="length")})
async def useless_replies_are_given_up(world: World, runtime: TurnDriver, nothing: Reply) -> None:
    """When every reply is empty, or reaches the token limit before it says anything, the runtime gives up
    within `max_attempts`, or at least before its rounds run out.

    Incident: each truncated reply was answered with another request, and nothing counted them. The agent went
    round until it reached its limit on turns.
    Fix: count unusable replies in a row, and fail after a few.
    Reference: agentcontracts_reference.provider:_usable
    Source: https://github.com/lsdefine/GenericAgent/issues/312
    """
    if world.max_rounds <= _FAIR_TRIES:
        unsupported("The driver's max_rounds is so low that it is a fair limit on these requests too.")
    most = max(runtime.max_attempts, world.max_rounds - 1)
    world.provider.script(forever(nothing))
    await play_at_most(world, runtime, most)
    expect(world.journal.requests(), "requests").at_most(most)


@contract(level="must", edition=2)
async def repeated_call_is_bounded(world: World, runtime: TurnDriver) -> None:
    """When the model makes the very same call for ever, the turn ends within `max_rounds` and `max_attempts`
    together.

    Incident: a repeated reply got the warning "You have sent the same message again", and the model was asked
    once more. Nothing counted the warnings, and agents stayed in that loop.
    Fix: count a reply as a round, also when it is turned down as a repeat.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    Source: https://github.com/agent0ai/agent-zero/issues/1056
    """
    most = world.max_rounds + runtime.max_attempts
    world.provider.script(forever(calls("lookup", query="order 4711")))
    await play_at_most(world, runtime, most)
    expect(world.journal.requests(), "requests").at_most(most)
