"""Generated scenarios: turns whose streams are oddly shaped, and break at any event."""

from dataclasses import replace
from typing import Any

from pytest_agentcontracts import (
    Choose,
    Exploration,
    TurnDriver,
    World,
    answer,
    cut,
    delay,
    error,
    fail,
    hang,
    hold,
    lose_reply,
    streamed,
)

from ..common.expectations import EXPECTATIONS
from ..common.model import Model, Twist
from ..common.scenes import HINT
from ..common.user import User
from ..common.workload import TOOLS, take_turns


def _framed(framing: Any) -> Twist:
    return Twist(lambda meant: streamed(meant, framing=framing), harmless=True, needs=framing)


def _in_dialect(dialect: Any) -> Twist:
    return Twist(lambda meant: replace(meant, dialect=dialect), harmless=True, needs=dialect)


def _cut(in_a_call: Any, ending: Any) -> Twist:
    needs = None if in_a_call == "calls" else "partial_calls"
    return Twist(
        lambda meant: cut(meant, after=in_a_call if meant.calls else "text", ending=ending), needs=needs
    )


TWISTS = [
    _cut("call", "close"),
    _cut("arguments", "close"),
    _cut("calls", "close"),
    _cut("calls", "reset"),
    _cut("arguments", "error"),
    _cut("arguments", "stall"),
    _framed("bytes"),
    _framed("one_chunk"),
    _framed("crlf"),
    _framed("comments"),
    _in_dialect("interleaved"),
    _in_dialect("usage_first"),
    _in_dialect("usage_last"),
    _in_dialect("pings"),
    _in_dialect("unknown_field"),
    _in_dialect("unknown_event"),
    Twist(lambda meant: cut(meant, after="open", ending="error")),
]


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    await take_turns(User(world, runtime, Model(world, TOOLS, TWISTS), choose))


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.chunk": [fail(), hang(), hold()],
        "provider.request": [answer(error(500)), answer(error(429, retry_after=HINT)), lose_reply()],
        "tool.call": [lose_reply(), delay(60)],
    },
    invariants=EXPECTATIONS,
)
