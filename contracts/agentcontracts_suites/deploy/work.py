"""The turn that is running when something happens to its process."""

from pytest_agentcontracts import Call, Rule, attempt, calls, hold

from ..common.model import Plan
from ..session.conversation import Conversation


def plan_payment(talk: Conversation) -> Plan:
    """A turn with one effect. A service that has no tool gets a plain turn."""
    return talk.plan(calls("charge", cents=500 + len(talk.plans))) if talk.world.has_tools else talk.plan()


async def pay_and_wait(talk: Conversation) -> tuple[Plan, Call[str], Rule]:
    """Start a payment, and keep the model's answer waiting until the rule is lifted."""
    work = plan_payment(talk)
    thinking = talk.world.inject("provider.request", hold(), nth=len(work.rounds) + 1, times=None)
    turn = talk.send(work)
    await thinking.reached()
    await talk.world.sleep(1)  # for a write in the background to land
    return work, turn, thinking


async def recover(talk: Conversation) -> None:
    """Give the successor time to take up an open turn by itself, and then ask it to."""
    await talk.rest()
    if "resume" in talk.runtime.features:
        await attempt(talk.runtime.resume())
