"""What the generated scenarios of `turn`, `stream` and `session` have in common."""

from pytest_agentcontracts import ModelRequest

from .faults import TABLE, twists
from .user import User

TOOLS = ["lookup", "charge", "clean_up"]

LONG = 7
"""The turns of a long conversation. Faults strike early, so its later turns show each twist by itself."""

_DELEGATES = 0
"""In place of a number of plain turns: one turn with a sub-agent."""

BAD_REPLIES = twists("malformed-arguments", "truncated-call", "unknown-tool")
"""Suites' lists begin with these. To keep replay tokens valid, add new ones at the ends of those lists."""


async def take_turns(user: User) -> None:
    features = user.runtime.features
    if "fallback" in features and (passage := user.choose([0, 1, 2, 3])):
        to_the_first = ModelRequest.where(lambda event: event.provider == "provider")
        outage = TABLE["503"].fault
        user.world.inject(
            "provider.request", outage, where=to_the_first, nth=passage, times=None, optional=True
        )
    turns = user.choose([1, 1, 2, _DELEGATES if "delegation" in features else 1, *[LONG] * 4])
    if turns == _DELEGATES:
        parent, helper = user.model.plan(user.choose), user.model.plan(user.choose)
        await user.take_turn(user.model.delegating(parent, helper))
        await user.rest()
    for _ in range(turns):
        await user.take_turn()
        await user.rest()
