"""Generated scenarios: a conversation through cancels, crashes, approvals and failing storage."""

from pytest_agentcontracts import (
    Choose,
    Exploration,
    TurnDriver,
    World,
    answer,
    attempt,
    calls,
    crash,
    delay,
    error,
    fail,
    hold,
    lose_reply,
    reply,
)

from ..common.expectations import EXPECTATIONS
from ..common.model import Model, Twist
from ..common.user import User
from ..common.workload import BAD_REPLIES, TOOLS
from .crashes import CRASHES

MOST_RESUMES = 3
_AMONG_USERS = 4
"""A scenario with this many turns shares them out between two users."""
_LASTING = [Twist(lambda meant: error(503)), Twist(lambda meant: error(400))]


def _odd_output(world: World, output: str) -> Twist:
    """The model calls a tool, with new arguments each time, that returns text which is hard to encode."""

    def order(meant: object) -> object:
        world.tools.returns("send_message", output)
        return calls("send_message", to="ops", text=f"Note {len(world.journal.requests())}")

    return Twist(order)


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
    model = Model(world, tools, [*BAD_REPLIES, Twist(lambda meant: reply()), *odd_outputs, *_LASTING])
    user = User(world, runtime, model, choose)
    turns = choose([1, 2, 2, 3, *([_AMONG_USERS] if "many_sessions" in runtime.features else [])])
    user.names = ["anna", "ben"] if turns == _AMONG_USERS else []
    for _ in range(turns):
        overlaps = choose(range(2 if user.names else 8)) == 1 and "sessions" in runtime.features
        await (_type_on(user) if overlaps else _take_turn(user))
        await user.rest()

    await world.calm()
    if choose([False, True]):
        world.crash()
    await user.rest()
    await attempt(user.send(model.plan_plain()))


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.request": [*CRASHES, answer(error(500)), lose_reply(), answer(error("context_overflow"))],
        "tool.call": [*CRASHES, lose_reply(), hold(), delay(60), delay(7200, after=True)],
        "store.*": [*CRASHES, fail(), lose_reply(), hold()],
        "owner.approve": [crash(), answer(False), fail(), delay(60)],
        "driver.return": [crash(after=True)],
    },
    invariants=EXPECTATIONS,
)
