"""What the generated scenarios of `turn`, `stream` and `session` have in common."""

from pytest_agentcontracts import call, calls, reply

from .model import Twist
from .user import User

TOOLS = ["lookup", "charge", "clean_up"]


BAD_REPLIES = [
    Twist(lambda meant: reply(call("clean_up", "just the old logs")), needs="raw_arguments"),
    Twist(
        lambda meant: reply(call("clean_up", '{"folder": "/srv/app/'), stop="length"), needs="cut_arguments"
    ),
    Twist(lambda meant: calls("charge_card", cents=500)),
]  # each suite's list begins with these, so to keep replay tokens valid, add new ones to the suites' lists


async def take_turns(user: User) -> None:
    for _ in range(user.choose([1, 1, 2])):
        await user.take_turn()
        await user.rest()
