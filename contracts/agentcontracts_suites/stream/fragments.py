"""A fragment of a call's arguments looks like one that came before it."""

import json

from typing_extensions import TypedDict

from pytest_agentcontracts import TurnDriver, World, call, contract, reply, unsupported

from ..common.scenes import THEN_ANSWERS, expect_one_run, play_turn


class Filter(TypedDict):
    where: str


async def find_orders(where: Filter) -> str:
    """Find the orders that match a filter."""
    return "Order 4711 matches."


# A stream cuts the arguments into three even parts. With a word of these lengths the first is `{"where": `,
# and the second is the same, or that and a quote.
@contract(level="must", edition=2, cases={"same-again": "unpaid", "same-and-more": "refunded"})
async def fragments_are_only_joined(world: World, runtime: TurnDriver, word: str) -> None:
    """A call runs with its whole arguments, also when a fragment repeats all that has come before it.

    Incident: to suit providers that send the arguments so far in each chunk, a fragment that began with the
    earlier ones replaced them. Ordinary fragments can do that too, and calls were silently corrupted.
    Fix: append each fragment. Handle a provider that resends by its name, and not by a guess.
    Reference: agentcontracts_reference.provider:Provider._assemble
    Source: https://github.com/NousResearch/hermes-agent/pull/35860
    """
    if world.own_tools:
        unsupported("It needs a tool with nested arguments, and the runtime takes only its own tools.")
    if not world.provider.can("partial_calls"):
        unsupported("This wire gives each call whole.")
    world.tools.add(find_orders)
    world.provider.script(reply(call("find_orders", json.dumps({"where": {"where": word}}))), THEN_ANSWERS)
    await play_turn(world, runtime)
    expect_one_run(world, "find_orders", where={"where": word})
