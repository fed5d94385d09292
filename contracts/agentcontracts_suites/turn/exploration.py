"""Generated scenarios: turns with tools, bad replies and cancels, against a provider that fails."""

from dataclasses import replace

from pytest_agentcontracts import (
    Choose,
    Exploration,
    Reply,
    TurnDriver,
    World,
    answer,
    call,
    calls,
    delay,
    error,
    fail,
    garbled,
    hang,
    hold,
    lose_reply,
    reply,
)

from .invariants import INVARIANTS
from .model import Model, Twist
from .scenes import HINT, refused_until_a_date
from .user import User

TOOLS = ["lookup", "charge", "clean_up"]


def _with_reasoning(meant: Reply) -> Reply:
    return replace(meant, reasoning=f"First comes {meant.calls[0].arguments}.") if meant.calls else meant


def _numbered_from_zero(meant: Reply) -> Reply:
    return replace(meant, calls=tuple(replace(one, id=f"call_{n}") for n, one in enumerate(meant.calls)))


BAD_REPLIES = [
    Twist(lambda meant: reply(call("clean_up", "just the old logs")), needs="raw_arguments"),
    Twist(
        lambda meant: reply(call("clean_up", '{"folder": "/srv/app/'), stop="length"), needs="cut_arguments"
    ),
    Twist(lambda meant: calls("charge_card", cents=500)),
]  # other lists begin with these, so a new one goes at the ends of those
TWISTS = [
    *BAD_REPLIES,
    Twist(_numbered_from_zero),
    Twist(_with_reasoning, harmless=True, needs="reasoning"),
    Twist(refused_until_a_date, needs="retry_date"),
]


async def take_turns(user: User) -> None:
    for _ in range(user.choose([1, 1, 2])):
        await user.take_turn()
        await user.rest()


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    await take_turns(User(world, runtime, Model(world, TOOLS, TWISTS), choose))


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.request": [
            answer(error(500)),
            answer(error(429, retry_after=HINT)),
            fail(),
            lose_reply(),
            hang(),
            delay(60),
            answer(error(401)),
            answer(error("context_overflow")),
            answer(garbled("html")),
            answer(garbled("no_choices")),
            answer(garbled("error_object")),
        ],
        "tool.call": [fail(), lose_reply(), hold(), hold(after=True), delay(60)],
    },
    invariants=INVARIANTS,
)
