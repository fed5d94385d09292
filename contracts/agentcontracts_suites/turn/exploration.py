"""Generated scenarios: turns with tools, bad replies and cancels, against a provider that fails."""

from dataclasses import replace

from pytest_agentcontracts import (
    Choose,
    Exploration,
    Reply,
    TurnDriver,
    World,
    answer,
    delay,
    error,
    fail,
    garbled,
    hang,
    hold,
    lose_reply,
    reply,
)

from ..common.expectations import EXPECTATIONS
from ..common.model import Model, Twist
from ..common.scenes import HINT, refused_until_a_date
from ..common.user import User
from ..common.workload import BAD_REPLIES, TOOLS, take_turns


def _with_reasoning(meant: Reply) -> Reply:
    return replace(meant, reasoning=f"First comes {meant.calls[0].arguments}.") if meant.calls else meant


def _numbered_from_zero(meant: Reply) -> Reply:
    return replace(meant, calls=tuple(replace(one, id=f"call_{n}") for n, one in enumerate(meant.calls)))


TWISTS = [
    *BAD_REPLIES,
    Twist(_numbered_from_zero),
    Twist(_with_reasoning, harmless=True, needs="reasoning"),
    Twist(refused_until_a_date, needs="retry_date"),
    Twist(lambda meant: error(503)),  # an outage of any length, which may outlast a layer of retries
    Twist(lambda meant: reply()),
]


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
        "tool.call": [
            fail(),
            lose_reply(),
            hold(),
            hold(after=True),
            delay(60),
            delay(7200, after=True),
            lose_reply(ConnectionResetError("the tool's server is gone")),
        ],
    },
    invariants=EXPECTATIONS,
)
