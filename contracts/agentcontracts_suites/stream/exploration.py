"""Generated scenarios: turns whose streams are oddly shaped, and break at any event."""

from pytest_agentcontracts import Choose, Exploration, TurnDriver, World

from ..common.expectations import EXPECTATIONS
from ..common.faults import faults, twists
from ..common.planner import Planner
from ..common.user import User
from ..common.workload import TOOLS, take_turns

TWISTS = twists(
    *("close-before-arguments", "close-in-arguments", "close-after-calls", "reset-after-calls"),
    *("error-in-arguments", "stall-in-arguments", "bytes", "one_chunk", "crlf", "comments"),
    *("interleaved", "usage_first", "usage_last", "pings", "unknown_field", "unknown_event", "error-at-once"),
    *("split_crlf", "letter-by-letter", "remark"),
)


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    await take_turns(User(world, runtime, Planner(world, TOOLS, TWISTS), choose))


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.chunk": faults("dropped", "silent", "held"),
        "provider.request": faults("500", "429-with-a-long-hint", "reply-lost"),
        "tool.call": faults("reply-lost", "slow"),
    },
    invariants=EXPECTATIONS,
)
