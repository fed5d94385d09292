"""What the runtime would bill is what the provider has counted."""

from pytest_agentcontracts import (
    Call,
    Entry,
    TurnDriver,
    World,
    calls,
    contract,
    delay,
    error,
    forever,
    reply,
    says,
    start,
)

from ..common.billing import USAGE, expect_usage
from ..common.helper import Delegation
from ..common.scenarios import ANSWER, PROMPT, SLOW, THEN_ANSWERS, play_turn

_LOOKUP = calls("lookup", query="order 4711")


@contract(level="must", edition=2, needs=USAGE)
async def usage_is_the_providers_count(world: World, runtime: TurnDriver) -> None:
    """After each of two turns with tools, `usage()` is the sum of what the provider counted for each request.

    Incident: usage was read from whole replies only. An agent that streamed reported no tokens after twenty
    rounds.
    Fix: ask a stream for its usage, read it to its end, and add up every round.
    Reference: agentcontracts_reference.usage:Usage.add
    Source: https://github.com/kyegomez/swarms/issues/2159
    https://github.com/HKUDS/Vibe-Trading/issues/1224
    """
    for order in (4711, 4712):
        world.provider.script(calls("lookup", query=f"order {order}"), THEN_ANSWERS)
        await play_turn(world, runtime, f"Please settle order {order}.")
        await expect_usage(world, runtime)


@contract(level="must", edition=2, needs={"usage", "streaming"})
async def running_totals_are_not_added_up(world: World, runtime: TurnDriver) -> None:
    """When a stream reports its usage at the start and again at the end, the request counts once.

    Incident: each report in a stream was the total so far, and the runtime added them up. Every streamed
    reply counted for more than the provider had counted.
    Fix: keep the last value of each count.
    Reference: agentcontracts_reference.provider:_Received.note
    Source: https://github.com/microsoft/agent-framework/issues/7143
    https://github.com/griptape-ai/griptape/issues/2275
    """
    # Where a wire lacks the dialect, its usual stream repeats the counts, or has no way to.
    world.provider.script(
        forever(says(ANSWER, dialect="usage_first" if world.provider.can("usage_first") else None))
    )
    await play_turn(world, runtime)
    await expect_usage(world, runtime)


@contract(
    level="should",
    edition=2,
    needs=USAGE,
    cases={
        "retried": (error(500), THEN_ANSWERS),
        "failed": (forever(error(500)),),
        "cut-off": (says("The order is", stop="length"), THEN_ANSWERS),
        "empty": (reply(), THEN_ANSWERS),
    },
)
async def usage_survives_a_failure(world: World, runtime: TurnDriver, rest: tuple[Entry, ...]) -> None:
    """Each reply counts once, also if it cannot be used or the turn then fails. An error counts for nothing.

    Incident: usage was read only after a run had succeeded. A run that failed showed no tokens, however many
    it had used.
    Fix: count each reply as it arrives.
    Reference: agentcontracts_reference.provider:Provider.ask
    Source: https://github.com/langgenius/dify/pull/40937
    https://github.com/seoes/proval/issues/15
    """
    world.provider.script(_LOOKUP, *rest)
    await play_turn(world, runtime)
    await expect_usage(world, runtime)


@contract(level="should", edition=2, needs=USAGE)
async def usage_survives_a_cancel(world: World, runtime: TurnDriver) -> None:
    """The replies of a turn that the user stops are counted.

    Incident: usage was read only after a run had succeeded, so a run that the user stopped showed no tokens.
    Fix: count each reply as it arrives.
    Reference: agentcontracts_reference.provider:Provider.ask
    Source: https://github.com/langgenius/dify/pull/40937
    """
    slow = world.inject("tool.call", delay(SLOW))
    world.provider.script(_LOOKUP, THEN_ANSWERS)
    turn: Call[str] = start(runtime.run(PROMPT))
    await slow.reached()
    await world.sleep(1)
    turn.cancel()
    await turn.wait()
    await expect_usage(world, runtime)


@contract(level="must", edition=2, needs={"usage", "delegation"})
async def usage_includes_helpers(world: World, runtime: TurnDriver) -> None:
    """A sub-agent's requests count, once.

    Incident: the total had only the parent's steps. A session with five sub-agents showed 1.8 million input
    tokens, and had used 2.8 million.
    Fix: let a sub-agent add to its parent's count.
    Reference: agentcontracts_reference.helpers:helper_tool
    Source: https://github.com/pensarai/apex/pull/831
    """
    helper = Delegation(world, _LOOKUP)
    await play_turn(world, runtime)
    helper.require_a_start()
    await expect_usage(world, runtime)


@contract(level="must", edition=2, needs={"usage", "fallback"})
async def usage_includes_the_fallback(world: World, runtime: TurnDriver) -> None:
    """A turn that changes provider counts what both have counted.

    Incident: if the count belongs to the client and the fallback has a client of its own, an outage looks
    like a day on which nothing is spent.
    Fix: let both providers add to one count.
    Reference: agentcontracts_reference.usage:Usage
    """
    world.provider.script(_LOOKUP, forever(error(503)))
    world.fallback.script(THEN_ANSWERS)
    await play_turn(world, runtime)
    await expect_usage(world, runtime)
