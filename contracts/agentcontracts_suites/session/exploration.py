"""Generated scenarios: a conversation through cancels, crashes, approvals and failing storage."""

from pytest_agentcontracts import (
    Choose,
    Exploration,
    TurnDriver,
    World,
    attempt,
    calls,
)

from ..common.expectations import EXPECTATIONS
from ..common.faults import Trouble, faults, twists
from ..common.planner import Planner
from ..common.user import User
from ..common.workload import BAD_REPLIES, LONG, TOOLS

MOST_RESUMES = 3
_USERS = {4: ["anna", "ben"], 5: ["team:1", "team.1"]}
"""A scenario with this many turns shares them out between these users."""


def _odd_output(world: World, output: str) -> Trouble:
    """The model calls a tool, with new arguments each time, that returns text which is hard to encode."""

    def order(meant: object) -> object:
        world.tools.returns("send_message", output)
        return calls("send_message", to="ops", text=f"Note {len(world.journal.requests())}")

    return Trouble(order)


async def _take_turn(user: User) -> None:
    outcome = await user.take_turn()
    can_resume = "resume" in user.runtime.features and not user.names  # resume() cannot name a user
    if can_resume and outcome.crashed and user.choose([True, True, True, False]):
        for _ in range(MOST_RESUMES):
            if not (await attempt(user.runtime.resume())).crashed:
                break


async def _type_on(user: User) -> None:
    """A second prompt arrives while the first is worked on."""
    first = user.send(user.model.plan(user.choose))
    await user.watch(first, user.choose([3, 1, 2, 4]))
    await attempt(user.send(user.model.plan_plain()))
    await first.wait()


async def workload(world: World, runtime: TurnDriver, choose: Choose) -> None:
    tools = [*TOOLS, "transfer", "transfer"] if "approvals" in runtime.features else TOOLS
    odd_outputs = [_odd_output(world, output) for output in ("cut inside an emoji: \ud83d", "\0\0", "")]
    later = twists("503", "400", "remark", "same-transfer" if "transfer" in tools else "same-charge")
    model = Planner(world, tools, [*BAD_REPLIES, *twists("empty-reply"), *odd_outputs, *later])
    user = User(world, runtime, model, choose)
    turns = choose([1, 2, 2, 3, *_USERS, LONG, LONG, LONG])
    user.names = _USERS.get(turns, []) if "many_sessions" in runtime.features else []
    for _ in range(turns):
        overlaps = choose(range(2 if user.names else 8)) == 1 and "sessions" in runtime.features
        await (_type_on(user) if overlaps else _take_turn(user))
        await user.rest()

    await world.calm()
    if choose([False, True]):
        world.crash()
    await user.rest()
    await attempt(user.send(model.plan_plain()))
    if "resume" in runtime.features and not user.names and choose([False, True]):
        world.crash()  # with no turn open
        await user.rest()
        await attempt(runtime.resume())


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.request": faults("crash", "crash-after", "500", "reply-lost", "context"),
        "tool.call": faults("crash", "crash-after", "reply-lost", "held", "slow", "hours-late"),
        "store.*": faults("crash", "crash-after", "dropped", "reply-lost", "held"),
        "owner.approve": faults("crash", "says-no", "dropped", "slow"),
        "driver.return": faults("crash-after"),
    },
    invariants=EXPECTATIONS,
)
