"""What can go wrong between a chat platform and a runtime, in either direction."""

from pytest_agentcontracts import (
    Call,
    Channel,
    ChannelDriver,
    Fault,
    ModelReply,
    World,
    check,
    contract,
    crash,
    delay,
    expect,
    fail,
    hang,
    lose_reply,
)

from ..common.history import ASKING, mentions
from ..common.later import rest
from ..common.model import Plan
from ..common.scenarios import REST, SLOW, ending_of, expect_answer, shortest
from .invariants import Sent
from .sender import Sender

RETRIES = (1, 60, 300, 600)
"""For a driver that says nothing of its platform's."""


def _with_retries(world: World, runtime: ChannelDriver) -> Sender:
    world[Channel].retry_after = runtime.retry_after or RETRIES
    return Sender(world, runtime)


@contract(level="must", edition=3, cases={"message-lost": fail(), "acknowledgement-lost": lose_reply()})
async def retry_of_a_delivery_is_answered_once(world: World, runtime: ChannelDriver, loss: Fault) -> None:
    """The first delivery is lost, or its acknowledgement is, and the platform tries again. The message gets
    one run and one ending.

    Incident: a bot that drops whatever is marked as a retry loses each message that it has missed once, as
    during a deploy.
    Fix: go by the message's id, and not by the number of the attempt.
    Reference: agentcontracts_reference.gateway:Gateway.receive
    """
    sender = _with_retries(world, runtime)
    world.inject("channel.deliver", loss)
    plan = sender.work()
    await sender.expect_once(plan, sender.send(plan))


@contract(level="must", edition=3, needs={"signed"})
async def forged_delivery_runs_nothing(world: World, runtime: ChannelDriver) -> None:
    """A delivery that is signed with another secret reaches neither the model nor a tool.

    Incident: a webhook's address is public. If nothing checks who calls it, anyone can give the agent orders
    in any user's name.
    Fix: verify the signature or the secret before you read the body.
    Reference: agentcontracts_reference.service.telegram:Webhook
    """
    sender = Sender(world, runtime)
    plan = sender.plan_plain()
    await sender.expect_once(plan, sender.send(plan))
    world[Channel].forges, world[Channel].retry_after = True, ()
    forged = sender.send(sender.plan_plain())
    await rest(world, SLOW)
    expect(world.journal.events(ASKING, after=forged.event), "requests for the forged message").none()


async def _expect_a_reply_after(world: World, runtime: ChannelDriver, fault: Fault, seconds: float) -> None:
    """The outage begins with the answer, so that a note on progress does not use it up."""
    sender = _with_retries(world, runtime)
    plan = sender.work()

    def has_the_answer(_: object) -> bool:
        return any(one.reply and one.reply.text == plan.answer for one in world.journal.events(ModelReply))

    outage = world.inject("channel.send", fault, where=has_the_answer, times=None if seconds else 1)
    turn = sender.send(plan)
    first = await outage.reached()
    if seconds:
        await world.sleep(shortest(world, seconds, real=2))
        outage.lift()
    check(
        await world.until(lambda: turn.done),
        expected="the reply is sent once the platform is back",
        observed="it never was",
        at=first,
    )
    await sender.expect_once(plan, turn)


@contract(
    level="must",
    edition=3,
    cases={"once": (fail(), 0), "reply-lost": (lose_reply(), 0), "for-a-minute": (fail(), 60)},
)
async def reply_outlasts_a_failed_send(
    world: World, runtime: ChannelDriver, case: tuple[Fault, float]
) -> None:
    """When sending fails for up to a minute, the answer reaches the chat afterwards, and the turn is not
    played again. A runtime may refuse the delivery, and send when the platform retries.

    Incident: the tools have run and the model has been paid, and the answer is thrown away after a few
    quick tries. The user asks again, and is charged again.
    Fix: keep the reply, and retry only the send.
    Reference: agentcontracts_reference.gateway:Gateway._send
    """
    await _expect_a_reply_after(world, runtime, *case)


@contract(level="should", edition=3, cases={"ten-minutes": (fail(), REST), "no-response": (hang(), 0)})
async def reply_outlasts_an_outage(world: World, runtime: ChannelDriver, case: tuple[Fault, float]) -> None:
    """The answer also reaches the chat after an outage of ten minutes, and after a send that never returns.

    Incident: an outage of the platform's can outlast a handful of retries, and all replies of that time are
    lost.
    Fix: give each send a timeout, and keep trying at a slow pace.
    Reference: agentcontracts_reference.gateway:Gateway._send
    """
    await _expect_a_reply_after(world, runtime, *case)


@contract(level="should", edition=3, needs={"many_sessions"})
async def blocked_chat_holds_up_no_other(world: World, runtime: ChannelDriver) -> None:
    """While each send to one chat fails, another chat gets its answer.

    Incident: with one queue for all replies, a user who has blocked the bot stops it for everyone.
    Fix: retry each chat's replies by themselves.
    Reference: agentcontracts_reference.gateway:Gateway._send
    """
    sender = Sender(world, runtime)
    annas, bens = sender.plan_plain(), sender.plan_plain()
    of_the_first = Sent.where(lambda one: one.chat == world.journal.events(Sent)[0].chat)
    blocked = world.inject("channel.send", fail(), where=of_the_first, times=None)
    runtime.run(annas.prompt, session="anna")
    first = await blocked.reached()
    turn: Call[str] = runtime.run(bens.prompt, session="ben")
    check(
        await world.until(lambda: turn.done, SLOW / 3),
        expected="ben's answer arrives while anna's cannot",
        observed="it was held up",
        at=first,
    )
    expect_answer(await ending_of(world, turn), bens.answer)
    await sender.expect_no_repeat()


@contract(level="should", edition=3)
async def slow_turn_is_acknowledged_in_time(world: World, runtime: ChannelDriver) -> None:
    """When the model takes two minutes, a delivery is acknowledged within the platform's deadline, or within
    a minute if the driver names none.

    Incident: a bot that acknowledges only when it has answered gets each slow message several times, and a
    platform can turn off a webhook that keeps failing.
    Fix: store the message, acknowledge it, and work on it in the background.
    Reference: agentcontracts_reference.gateway:Gateway.receive
    """
    sender = Sender(world, runtime)
    deadline = runtime.acknowledge_within or shortest(world, SLOW, real=3)
    world.inject("provider.request", delay(2 * deadline if world.real_time else 2 * SLOW))
    turn = sender.send(plan := sender.plan_plain())
    await world.until(lambda: world.journal.events("channel.deliver"))
    check(
        await world.until(lambda: sender.was_acknowledged(plan), deadline),
        expected=f"the message is acknowledged within {deadline:g} s",
        observed="it was not",
        at=turn.event,
    )
    await sender.expect_once(plan, turn)


@contract(level="should", edition=3, needs={"durable"})
async def acknowledged_message_outlives_a_crash(world: World, runtime: ChannelDriver) -> None:
    """When the process dies at any step after it has acknowledged a message, its successor gives that message
    an ending by itself, or when `resume` is called. A notice of failure will do.

    Incident: a bot that acknowledges at once and keeps its work in memory loses each open message in a
    deploy. The platform does not send those again, and their users hear nothing.
    Fix: store a message before you acknowledge it, and go through the unfinished ones at each start.
    Reference: agentcontracts_reference.gateway:Gateway.recover
    """
    sender = Sender(world, runtime)
    plan = sender.work()
    with world.sweep(crash(), crash(after=True), on=sender.steps) as step:
        outcome = await sender.play(plan)
    if not (step.fired and outcome.crashed and sender.was_acknowledged(plan)):
        return expect_answer(outcome, plan.answer) if not step.fired else None
    await rest(world)
    await world.restart()
    if "resume" in runtime.features:
        await ending_of(world, runtime.resume())
    check(
        await world.until(
            lambda: _has_an_ending(world, plan, outcome.event.seq), shortest(world, 2 * REST, real=5)
        ),
        expected="the message gets an ending after the restart",
        observed="nothing was sent to its chat",
        at=outcome.event,
    )
    return await sender.expect_no_repeat()


def _has_an_ending(world: World, plan: Plan, crash: int) -> bool:
    posts = world.journal.events(Sent, where=lambda one: one.applied)
    return any(one.seq > crash or mentions(one.text, plan.answer) for one in posts)
