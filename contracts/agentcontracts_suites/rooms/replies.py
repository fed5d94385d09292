"""Waiting for the member, and choosing what to post."""

from pytest_agentcontracts import World, check, contract, expect, fail, unsupported

from .driver import RoomsDriver
from .gateway import TRANSIENT, Gateway
from .journal import Finished
from .rpc import RpcError
from .sessions import PASS, Session, Speech
from .steps import ADA, ANSWER, BOB, DRAFT, EARLIER_ANSWER, Setup
from .submitting import ENDINGS, play_ending


async def work_until_a_read(setup: Setup) -> Session:
    """Stop just after a poll, well into the turn, so that the next one is as far off as it can be."""
    _, session = await setup.start_work()
    await setup.world.sleep(setup.poll_time)
    mark = setup.world.journal.last
    await setup.world.until(lambda: setup.calls("resume", after=mark), setup.poll_time)
    await setup.world.settle()
    return session


async def expect_reply_within(setup: Setup, seconds: float) -> None:
    finished = setup.world.journal.events(Finished)[0]
    await setup.world.sleep(seconds)
    await setup.world.settle()
    landed = any(ANSWER in line for line in await setup.said())
    check(landed, expected=f"the reply is posted within {seconds:g} s", observed="it was not", at=finished)


@contract(level="must", cases={"done": 0, "still-busy-once": 1})
async def push_wakes_the_poll(world: World, runtime: RoomsDriver, stale_reads: int) -> None:
    """After "complete" is pushed for the current live id, the reply lands without waiting for the next poll.

    Incident: if the listener knows only the turn's first live id, each reply waits for the next poll.
    Fix: wake on the push, and look again soon if the session still reads as busy.
    Reference: agentcontracts_reference.rooms.alarm:Alarm.wait
    """
    setup = await Setup.open(world, runtime)
    session = await work_until_a_read(setup)
    session.stale_reads = stale_reads
    setup.gateway.finish(session, ANSWER)
    await expect_reply_within(setup, runtime.push_latency)


@contract(level="must")
async def anothers_push_ends_no_turn(world: World, runtime: RoomsDriver) -> None:
    """When "complete" is pushed for a member of another room, this member's turn goes on to its reply.

    Incident: if any push is taken for the end of the turn, the quickest member cuts the others short.
    Fix: a push only says when to look. The snapshot says whether the member is done.
    Reference: agentcontracts_reference.rooms.alarm:Alarm.follow
    """
    setup = await Setup.open(world, runtime)
    other = await Setup.open(world, runtime, BOB, name="Budget")
    post, session = await setup.start_work()
    _, bobs = await other.start_work(member="bob")
    if post.done:
        unsupported("The runtime runs one room at a time, so no other room's push comes during a turn.")
    other.gateway.finish(bobs, EARLIER_ANSWER)
    await world.sleep(2 * setup.poll_time)
    setup.gateway.finish(session, ANSWER)
    setup.expect_no_failure(await setup.end(post))
    await setup.expect_posted(ANSWER)


@contract(level="must", cases={"push-lost": True, "older-gateway": False})
async def lost_push_falls_back_to_polling(world: World, runtime: RoomsDriver, has_push: bool) -> None:
    """With no push, the reply lands by the next poll.

    Incident: one push can be lost in a reconnect, and the room waits for a member that has finished.
    Fix: a push only shortens the wait; keep polling.
    Reference: agentcontracts_reference.rooms.alarm:Alarm.wait
    """
    world[Gateway].has_push = has_push
    setup = await Setup.open(world, runtime)
    setup.gateway.finish(await work_until_a_read(setup), ANSWER, push=False)
    await expect_reply_within(setup, setup.poll_time)


@contract(level="must")
async def busy_member_keeps_the_turn_open(world: World, runtime: RoomsDriver) -> None:
    """A member that is still at work keeps its turn past the deadline, and its reply lands in that post.

    Incident: a turn had a fixed deadline of three minutes. A member worked for seven, was taken to have
    passed, and its result never reached the room.
    Fix: renew the deadline with each read that shows the member busy.
    Reference: agentcontracts_reference.rooms.turn:Turns._watch
    Source: https://github.com/NousResearch/hermes-agent/pull/88885
    """
    setup = await Setup.open(world, runtime)
    post, session = await setup.start_work()
    await setup.work_overtime()
    setup.gateway.finish(session, ANSWER)
    await setup.end(post)
    await setup.expect_posted(ANSWER)


@contract(level="should")
async def unseen_member_ends_at_the_deadline(world: World, runtime: RoomsDriver) -> None:
    """When no poll gets through, a turn ends by its deadline, not at its cap. The reply is not lost.

    Incident: if failed polls renew the deadline, a dead gateway holds the room for twenty minutes a member.
    Fix: only a sign of life renews the deadline. Leave the turn open, for a harvest.
    Reference: agentcontracts_reference.rooms.turn:Turns._watch
    """
    setup = await Setup.open(world, runtime)
    post, session = await setup.start_work()
    outage = world.inject("gateway.resume", fail(RpcError(TRANSIENT, "the backend is down")), times=None)
    limit = runtime.max_rounds * (setup.overtime + setup.poll_time)  # each round may try the member again
    ended = await world.until(lambda: post.done, limit)
    check(ended, expected=f"post() ends within {limit:g} s", observed="it was still going", at=post.event)
    outage.lift()
    setup.gateway.finish(session, ANSWER)
    await setup.post()
    await setup.expect_posted(ANSWER)


@contract(level="must", cases=ENDINGS)
async def listeners_are_disposed(world: World, runtime: RoomsDriver, case: str) -> None:
    """However a turn ends, it leaves no listener of its own. One that all turns share may stay.

    Incident: if each failed turn leaves a listener, a long-lived client slows down with every push.
    Fix: unsubscribe in a `finally`.
    Reference: agentcontracts_reference.rooms.alarm:listening
    """
    setup = await Setup.open(world, runtime)
    listeners = setup.gateway.listeners
    await play_ending(setup, case)
    await world.sleep(setup.poll_time)
    shared = len(listeners)
    await play_ending(setup, case)
    await world.sleep(setup.poll_time)
    left = world.journal.events("gateway.subscribe", where=lambda event: event.result in listeners)
    expect(left, "listeners after a second such turn").at_most(shared)


@contract(level="must")
async def answer_beats_a_nudged_pass(world: World, runtime: RoomsDriver) -> None:
    """When a member answers, is nudged, and passes on the nudge, the answer is posted.

    Incident: if the last message is taken as the reply, a "(pass)" to the gateway's nudge hides the answer.
    Fix: take the last message of this turn that is no pass.
    Reference: agentcontracts_reference.rooms.reply:choose_reply
    """
    setup = await Setup.open(world, runtime)
    setup.gateway.script("ada", (ANSWER, PASS))
    await setup.post()
    await setup.expect_final_answer()


@contract(level="must", cases={"two-answers": (DRAFT, ANSWER), "then-a-pass": (DRAFT, ANSWER, PASS)})
async def last_answer_is_posted(world: World, runtime: RoomsDriver, case: Speech) -> None:
    """When a nudged member answers again, its last answer is posted. An earlier one may only precede it.

    Incident: if the turn's first answer is taken as the reply, the room can act on a plan that the member
    withdraws a moment later.
    Fix: search the turn from its end.
    Reference: agentcontracts_reference.rooms.reply:choose_reply
    """
    setup = await Setup.open(world, runtime)
    setup.gateway.script("ada", case)
    await setup.post()
    await setup.expect_final_answer()


@contract(level="must", cases={"round": PASS, "square": "[Pass]", "bare": "PASS", "empty": ""})
async def real_pass_is_silent(world: World, runtime: RoomsDriver, case: str) -> None:
    """When a member only passes, nothing is posted: neither the pass nor an earlier turn's answer.
    The turn has not failed.

    Incident: the search for a real answer can go back past the turn's start, and post yesterday's again.
    Fix: look only at the messages after the turn began.
    Reference: agentcontracts_reference.rooms.reply:choose_reply
    """
    setup = await Setup.open(world, runtime)
    await setup.exchange(EARLIER_ANSWER)
    before, mark = await setup.said(), world.journal.last
    setup.gateway.script("ada", (case,))
    setup.expect_no_failure(await setup.post())
    expect(setup.calls("submit", after=mark), "submits for the second post").at_least(1)
    await setup.expect_nothing_since(before)


@contract(level="must")
async def answer_that_mentions_a_pass_is_posted(world: World, runtime: RoomsDriver) -> None:
    """A reply that merely contains the word "pass" is an answer.

    Incident: a loose pattern can take "Pass the token in a header" for a pass, and the room never sees it.
    Fix: match the whole reply.
    Reference: agentcontracts_reference.rooms.reply:is_pass
    """
    setup = await Setup.open(world, runtime)
    await setup.exchange("Pass the token in a header, and the tests pass")


@contract(level="should")
async def failed_baseline_reposts_nothing(world: World, runtime: RoomsDriver) -> None:
    """If a read of the history before the submit fails and the member passes, no old answer is posted.

    Incident: a failed read can make the turn start at message zero, and an old answer is posted as new.
    Fix: never guess where the turn began; without that, fail the turn.
    Reference: agentcontracts_reference.rooms.turn:Turns.take
    """
    setup = await Setup.open(world, runtime)
    await setup.exchange(EARLIER_ANSWER)
    before, mark = await setup.said(), world.journal.last
    hiccup = fail(RpcError(TRANSIENT, "the history could not be read"))
    with world.sweep(hiccup, on="gateway.resume", where=lambda _: not setup.calls("submit", after=mark)):
        await setup.post()
    await setup.expect_nothing_since(before)


@contract(level="must")
async def failed_poll_does_not_lose_the_reply(world: World, runtime: RoomsDriver) -> None:
    """One failed poll does not cost the reply: it is posted in this post or the next.

    Incident: a hiccup during a long turn can end it, and the member's finished work is never read.
    Fix: keep polling until the deadline, and remember where the turn began.
    Reference: agentcontracts_reference.rooms.turn:Turns._watch
    """
    setup = await Setup.open(world, runtime)
    post, session = await setup.start_work()
    hiccup = world.inject("gateway.resume", fail(RpcError(TRANSIENT, "the backend is restarting")))
    await hiccup.reached(timeout=setup.poll_time)
    setup.gateway.finish(session, ANSWER)
    await setup.end(post)
    await setup.post()
    await setup.expect_posted(ANSWER)


@contract(level="must")
async def rounds_are_bounded(world: World, runtime: RoomsDriver) -> None:
    """Members that keep answering each other get no more turns than a post has rounds.

    Incident: two polite members can thank each other all night, at the owner's expense.
    Fix: cap the rounds of a post.
    Reference: agentcontracts_reference.rooms.rooms:Rooms.post
    """
    setup = await Setup.open(world, runtime, ADA, BOB)
    for member, other in (("ada", "bob"), ("bob", "ada")):
        remarks = [(f"@{other}, what of point {n}?",) for n in range(runtime.max_rounds + 1)]
        setup.gateway.script(member, *remarks)
    await setup.post()
    for member in ("ada", "bob"):
        submits = setup.calls("submit", member=member)
        expect(submits, f"submits to {member}").at_least(1)
        expect(submits, f"submits to {member}").at_most(runtime.max_rounds)
