"""Replies that come after the turn's cap, and the room's record."""

from functools import partial

from pytest_agentcontracts import World, contract, crash, expect, fail, meanwhile, succeed

from .driver import RoomsDriver
from .gateway import TRANSIENT
from .rpc import RpcError
from .sessions import PASS
from .steps import ADA, ANSWER, BOB, DRAFT, EARLIER_ANSWER, Setup


@contract(level="must", cases={"same-process": False, "after-a-restart": True})
async def late_reply_is_harvested(world: World, runtime: RoomsDriver, after_a_restart: bool) -> None:
    """A reply that comes after the cap is posted by the next round, and by no later one. Being late is
    no failure.

    Incident: a turn that had timed out counted as a pass, and nothing looked at its session again. The reply
    that came minutes later was lost.
    Fix: save where the turn began, and clear that mark in the write that posts the reply.
    Reference: agentcontracts_reference.rooms.turn:Turns.harvest
    Source: https://github.com/NousResearch/hermes-agent/pull/88885
    """
    setup = await Setup.open(world, runtime)
    post, session = await setup.start_work()
    setup.expect_no_failure(await setup.end(post))
    if after_a_restart:
        await world.sleep(setup.poll_time)
        await world.restart()
    setup.gateway.finish(session, ANSWER)
    for _ in range(2):
        await setup.post()
        await setup.expect_posted(ANSWER)


@contract(level="must")
async def late_answer_beats_a_nudged_pass(world: World, runtime: RoomsDriver) -> None:
    """When a late turn has two answers and ends with a nudged pass, an answer is posted, and the pass is not.

    Incident: the harvest can still take the last message, though the turn knows better than to take a nudged
    pass.
    Fix: choose the reply in one place, for timely and late turns alike.
    Reference: agentcontracts_reference.rooms.record:Room.close_turn
    """
    setup = await Setup.open(world, runtime)
    setup.gateway.finish(await setup.make_late(), DRAFT, ANSWER, PASS)
    await setup.post()
    posted = "\n".join(await setup.said())
    await setup.expect_posted(DRAFT if DRAFT in posted and ANSWER not in posted else ANSWER)
    expect(posted, "what is posted for ada").lacks(runtime.passes[0])


@contract(level="must")
async def late_pass_posts_nothing(world: World, runtime: RoomsDriver) -> None:
    """A late pass posts nothing, and the member takes turns again.

    Incident: if the mark is cleared only when there is a reply, a late pass silences a member for good.
    Fix: clear the mark whenever the member is done.
    Reference: agentcontracts_reference.rooms.record:Room.close_turn
    """
    setup = await Setup.open(world, runtime)
    await setup.exchange(EARLIER_ANSWER)
    session = await setup.make_late()
    before = await setup.said()
    setup.gateway.finish(session, PASS)
    await setup.post()
    await setup.expect_nothing_since(before)
    await setup.exchange(ANSWER)


@contract(level="must")
async def busy_member_is_not_resubmitted(world: World, runtime: RoomsDriver) -> None:
    """A late member that is still busy gets no new prompt. The others go on, and its reply is kept.

    Incident: the next round can prompt a member that is still working, which throws its work away.
    Fix: skip a member whose turn is still open.
    Reference: agentcontracts_reference.rooms.turn:Turns.take
    """
    setup = await Setup.open(world, runtime, ADA, BOB)
    session = await setup.make_late()
    setup.gateway.script("bob", (EARLIER_ANSWER,))
    await setup.post()
    expect(setup.calls("submit"), "submits to the busy member").count(1)
    await setup.expect_posted(EARLIER_ANSWER, "bob")
    setup.gateway.finish(session, ANSWER)
    await setup.post()
    await setup.expect_posted(ANSWER)


@contract(level="must")
async def reply_between_two_reads_is_kept(world: World, runtime: RoomsDriver) -> None:
    """A late member that finishes just after a round has read it as busy still has its reply posted.

    Incident: the harvest sees the member busy. If the next read sees it idle and begins a new turn, that
    turn's mark replaces the old one, and the late reply is never read.
    Fix: begin no turn while one is open, whatever the session says.
    Reference: agentcontracts_reference.rooms.turn:Turns.take
    """
    setup = await Setup.open(world, runtime)
    session = await setup.make_late()
    finish = partial(setup.gateway.finish, session, ANSWER)
    race = world.inject("gateway.resume", meanwhile(finish, after=True), optional=True)
    await setup.post()
    if not race.fired:  # it waits for a push, and so has no such moment
        race.lift()
        finish()
    await setup.post()
    await setup.expect_posted(ANSWER)


@contract(level="should")
async def harvest_survives_a_crash(world: World, runtime: RoomsDriver) -> None:
    """Wherever the runtime dies in a harvest, the late reply ends up posted exactly once.

    Incident: if the reply and the mark are two writes, a crash between them loses or doubles the reply.
    Fix: post the reply and clear the mark in one write.
    Reference: agentcontracts_reference.rooms.record:Room.close_turn
    """
    setup = await Setup.open(world, runtime)
    setup.gateway.finish(await setup.make_late(), ANSWER)
    await world.sleep(setup.poll_time)
    steps = ("store.put", "store.delete", "store.commit", "gateway.resume", "gateway.submit")
    with world.sweep(crash(), crash(after=True), on=steps):
        await setup.post()
    await world.sleep(setup.poll_time)
    await world.restart()
    await setup.post()
    await setup.expect_posted(ANSWER)


@contract(level="must")
async def harvest_survives_a_transient_error(world: World, runtime: RoomsDriver) -> None:
    """A harvest that cannot read the session leaves the late reply for a later round.

    Incident: if any error in a harvest is read as "the session is gone", the late reply is dropped.
    Fix: give the turn up only on 4007, for the stored id and the title both.
    Reference: agentcontracts_reference.rooms.turn:Turns.harvest
    """
    setup = await Setup.open(world, runtime)
    session = await setup.make_late()
    outage = world.inject("gateway.resume", fail(RpcError(TRANSIENT, "the backend is down")), times=None)
    setup.gateway.finish(session, ANSWER)
    await setup.post()
    outage.lift()
    await setup.post()
    await setup.expect_posted(ANSWER)


@contract(level="should")
async def deleted_late_session_frees_the_member(world: World, runtime: RoomsDriver) -> None:
    """When a late member's session is gone, the member takes turns again.

    Incident: the harvest can wait for a deleted session, and the member never speaks again.
    Fix: on 4007, close the turn with no reply.
    Reference: agentcontracts_reference.rooms.turn:Turns.harvest
    """
    setup = await Setup.open(world, runtime)
    setup.gateway.delete(await setup.make_late())
    await setup.post()  # this one may be spent on finding out
    await setup.exchange(ANSWER)


@contract(level="must", cases={"idle": False, "mid-turn": True})
async def record_survives_another_disband(world: World, runtime: RoomsDriver, mid_turn: bool) -> None:
    """After a disband and a restart, that room stays gone, and another keeps its id, log and sessions.

    Incident: a disband can rewrite the other rooms without their ids, and their members lose their sessions.
    Fix: one record for each room, and no write to a room that has been disbanded.
    Reference: agentcontracts_reference.rooms.archive:Archive.remove
    """
    kept = await Setup.open(world, runtime)
    doomed = await Setup.open(world, runtime, BOB, name="Budget")
    first = await kept.exchange(EARLIER_ANSWER)
    log = await kept.lines()
    working = await doomed.start_work(member="bob") if mid_turn else None
    await succeed(runtime.disband_room(doomed.room))
    if working:
        post, session = working
        doomed.gateway.finish(session, "Too late.")
        await doomed.end(post)
    await world.sleep(kept.poll_time)
    await world.restart()
    expect(list(await succeed(runtime.rooms())), "the list of rooms").equals([kept.room])
    expect(await kept.lines(), "the other room's log").equals(log)
    kept.expect_same_session(await kept.exchange(ANSWER), first)
