"""The turn that is running when something happens to its process."""

from pytest_agentcontracts import Call, ModelReply, Rule, World, attempt, calls, hold

from ..common.model import Plan
from ..common.scenarios import REST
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


def is_answered(world: World, turn: Plan) -> bool:
    """Whether all of the model's answer to the turn has reached the runtime."""
    replies = world.journal.events(ModelReply, where=lambda one: one.reply and one.reply.text == turn.answer)
    return any(one.request.data["connection"].complete for one in replies)


async def recover(talk: Conversation, turn: Plan) -> None:
    """Have the successor finish the turn, if it will: by `resume`, or by itself once a lease has lapsed.

    A service that polls its queue makes each virtual second cost real time, so this waits only while the turn
    has no answer. The real clock gets no shorter wait, which would let any runtime off.
    """
    world, resumes = talk.world, "resume" in talk.runtime.features
    await world.calm()
    if resumes and (await attempt(talk.runtime.resume())).returned and is_answered(world, turn):
        return
    await world.until(lambda: is_answered(world, turn), REST)
    await world.sleep(2)  # for the answer to be stored
    if resumes:
        await attempt(talk.runtime.resume())
