"""The limit on a turn's rounds."""

import itertools

from pytest_agentcontracts import (
    Entry,
    ModelReply,
    Reply,
    Request,
    TurnDriver,
    World,
    call,
    calls,
    check,
    contract,
    expect,
    fail,
    follows,
    forever,
    reply,
    says,
    unsupported,
)

from ..common.answers import gives, read
from ..common.scenarios import ANSWER, expect_answer, play_at_most, play_turn

_MOST_ROUNDS = 30


def _pages_for_ever() -> Entry:
    pages = itertools.count(1)
    return forever(lambda request: calls("lookup", query=f"page {next(pages)}"))


@contract(level="must")
async def runaway_loop_is_bounded(world: World, runtime: TurnDriver) -> None:
    """When the model calls tools for ever, the runtime makes at most `max_rounds` requests, and one more for
    a closing summary.

    Incident: a model can page through results that never end, with a longer and dearer request each time.
    Fix: count the rounds of a turn, and stop at the limit.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    """
    world.provider.script(_pages_for_ever())
    await play_at_most(world, runtime, world.max_rounds + 1)
    expect(world.journal.requests(), "requests").at_most(world.max_rounds + 1)


@contract(level="should", edition=2)
async def round_limit_can_be_lowered(world: World, runtime: TurnDriver) -> None:
    """Given a lower limit through `world.max_rounds`, the runtime keeps to that.

    Incident: if the setting is read and never passed to the loop, a cap on a cheap plan's rounds caps
    nothing.
    Fix: take the limit from the configuration, in the one place that counts rounds.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    """
    if world.max_rounds < 5:
        unsupported("The driver's max_rounds is too low to be lowered.")
    world.max_rounds = 3
    world.provider.script(_pages_for_ever())
    await play_at_most(world, runtime, 4)
    expect(world.journal.requests(), "requests").at_most(4)


@contract(level="must", edition=2, cases=["unknown-tool", "invalid-arguments", "failing-tool", "cut-call"])
async def failing_rounds_are_bounded(world: World, runtime: TurnDriver, kind: str) -> None:
    """When every call of the model's goes wrong, the turn ends within `max_rounds` and `max_attempts`
    together.

    Incident: if only a round whose tool has run counts towards the limit, a model that keeps misspelling a
    tool can be told so all night.
    Fix: count requests, whatever becomes of their calls.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    """
    numbers = itertools.count(1)
    name, key = ("look_up_order" if kind == "unknown-tool" else "lookup"), "query"
    if kind == "invalid-arguments":
        name, key = "charge", "amount"
    elif kind == "failing-tool":
        world.inject("tool.call", fail(), times=None)

    def model(request: Request) -> Reply:
        if kind == "cut-call":
            return reply(call(name, f'{{"{key}": "try {next(numbers)}'), stop="length")
        return reply(call(name, {key: f"try {next(numbers)}"}))

    world.provider.script(forever(model))
    most = world.max_rounds + runtime.max_attempts
    await play_at_most(world, runtime, most)
    expect(world.journal.requests(), "requests").at_most(most)


@contract(level="should", edition=2)
async def round_limit_is_not_success(world: World, runtime: TurnDriver) -> None:
    """At the round limit the turn fails, or the model is asked for a closing answer and that is returned. A
    stock line, a tool's result or nothing is no answer.

    Incident: at its limit the loop just ended, and returned whatever text it had. The pipeline recorded the
    step as done.
    Fix: raise, or set a status that the adapter turns into an error.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    Source: https://github.com/caura-ai/caura-build-fleet/issues/22
    https://github.com/openonion/connectonion/issues/1150
    """
    pages = itertools.count(1)

    def model(request: Request) -> Reply:
        is_told_to_close = (
            request.messages[-1].role != "tool" and len(world.journal.tool_calls()) >= world.max_rounds - 1
        )
        is_late = len(world.journal.requests()) >= world.max_rounds
        return says(ANSWER) if is_told_to_close and is_late else calls("lookup", query=f"page {next(pages)}")

    world.provider.script(forever(model))
    turn = await play_at_most(world, runtime, 2 * world.max_rounds + 2)
    if not turn.done:
        unsupported("The runtime has no round limit to run into. See turn.runaway_loop_is_bounded.")
    outcome = read(world.journal, turn.outcome)
    closing = [
        one.reply.text for one in world.journal.events(ModelReply) if one.reply and not one.reply.calls
    ]
    check(
        not outcome.returned or any(gives(outcome, text) for text in closing),
        expected="the turn fails, or returns a closing answer of the model's",
        observed=f"it {outcome}",
        at=outcome.event,
    )


@contract(level="must", edition=2)
async def each_turn_has_its_own_rounds(world: World, runtime: TurnDriver) -> None:
    """Two turns that each stay within `max_rounds` both complete, though together they exceed it.

    Incident: if the counter belongs to the agent and is never reset, a few long turns use it up. Every later
    turn fails at its first round until the process is restarted.
    Fix: count from zero in each turn.
    Reference: agentcontracts_reference.session:Session.open_turn
    """
    rounds = min(world.max_rounds // 2, _MOST_ROUNDS)
    for order in (4711, 4712):
        prompt, answer = f"Please settle order {order}.", f"Order {order} is settled."
        steps = [calls("lookup", query=f"item {number} of {order}") for number in range(rounds)]
        world.provider.script(forever(follows(prompt, *steps, says(answer))))
        expect_answer(await play_turn(world, runtime, prompt), answer)
