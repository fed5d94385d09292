"""The turn that this suite's callers watch."""

from dataclasses import replace

from pytest_agentcontracts import (
    Outcome,
    Reply,
    ToolCall,
    Turn,
    TurnDriver,
    TypedEvent,
    World,
    call,
    reply,
    unsupported,
)

from ..common.model import Model, Plan
from ..common.scenarios import expect_answer, play_turn
from ..common.screens import seen

PREAMBLE = "Just a moment while I see to the payment."
FIRST = Plan("What can you do for me?", "Mostly I look after the orders of this shop.")
NEXT = Plan("What has become of it?", "There is no news since we last spoke.")


class Opened(TypedEvent, point="runtime.session"):
    """An agent behind ACP has opened a session."""


def round_of(*orders: ToolCall) -> Reply:
    return replace(reply(*orders), text=PREAMBLE)


def work(world: World, *rounds: Reply) -> Plan:
    """Some text, a call, and an answer. A service with no tools gets only the answer."""
    usual = (round_of(call("charge", {"cents": 500})),) if world.has_tools else ()
    return Plan("Please settle order 4711.", "Everything about order 4711 is now settled.", rounds or usual)


async def complete(world: World, runtime: TurnDriver, plan: Plan) -> Turn:
    expect_answer(await play_turn(world, runtime, plan.prompt), plan.answer)
    await world.settle()  # for what is shown after the end
    return world.history().turns[-1]


async def after_a_plain_turn(world: World, runtime: TurnDriver, plan: Plan) -> Outcome[str]:
    """The plain turn shows which kinds of event this runtime has at all, and so which ones it then owes."""
    model = Model(world)
    rounds = (reply(call("lookup", {"query": "orders"})),) if world.has_tools else ()
    first = await complete(world, runtime, model.add(replace(FIRST, rounds=rounds)))
    if not seen(first, "text", "call", "end"):
        unsupported("The runtime has shown its caller nothing in a plain turn. Pass its events on in run().")
    outcome = await play_turn(world, runtime, model.add(plan).prompt)
    await world.settle()
    return outcome
