"""Generated scenarios: turns with tools, bad replies and cancels, against a provider that fails."""

from pytest_agentcontracts import Choose, Exploration, Reply, TurnDriver, World

from ..common.expectations import EXPECTATIONS
from ..common.faults import Trouble, faults, twists
from ..common.planner import Planner
from ..common.user import User
from ..common.workload import BAD_REPLIES, TOOLS, take_turns

# A twist may last for many requests, so the 503 is an outage that can outlast a layer of retries.
TWISTS = [*BAD_REPLIES, *twists("reused-ids", "reasoning", "429-with-a-far-date", "503", "empty-reply")]
TWISTS += twists(
    "remark", "same-charge", "400", "shown_reasoning", "redacted_reasoning", "text_before_reasoning"
)


def _expiring_key(world: World) -> Trouble:
    def expire(meant: Reply) -> Reply:
        if "renews_key" in world.driver.features:
            world.provider.expire_key()
        return meant

    return Trouble(expire, harmless=True)


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    await take_turns(User(world, runtime, Planner(world, TOOLS, [*TWISTS, _expiring_key(world)]), choose))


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
