"""Generated scenarios: turns with tools, bad replies and cancels, against a provider that fails."""

from pytest_agentcontracts import Choose, Exploration, TurnDriver, World

from ..common.expectations import EXPECTATIONS
from ..common.faults import faults, twists
from ..common.planner import Planner
from ..common.user import User
from ..common.workload import BAD_REPLIES, TOOLS, take_turns

# A twist may last for many requests, so the 503 is an outage that can outlast a layer of retries.
TWISTS = [*BAD_REPLIES, *twists("reused-ids", "reasoning", "429-with-a-far-date", "503", "empty-reply")]


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    await take_turns(User(world, runtime, Planner(world, TOOLS, TWISTS), choose))


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.request": faults(
            *("500", "429-with-a-long-hint", "dropped", "reply-lost", "silent", "slow", "401", "context"),
            *("html", "no-choices", "error-object"),
        ),
        "tool.call": faults(
            "dropped", "reply-lost", "held", "held-after", "slow", "hours-late", "server-gone"
        ),
    },
    invariants=EXPECTATIONS,
)
