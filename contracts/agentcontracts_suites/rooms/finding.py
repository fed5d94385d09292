"""Contracts on finding a member's session."""

from pytest_agentcontracts import World, check, contract, expect, fail, succeed

from .driver import RoomsDriver
from .gateway import TRANSIENT, Gateway
from .journal import MemberCall
from .rpc import RpcError
from .steps import ADA, ANSWER, EARLIER_ANSWER, Setup


@contract(level="must")
async def session_follows_the_room_id(world: World, runtime: RoomsDriver) -> None:
    """After a rename, a member's session is found again even if its stored id is lost.

    Incident: if sessions are titled by the room's name, a rename and one lost id wipe a member's memory.
    Fix: derive the title from the room's id, which never changes.
    Reference: agentcontracts_reference.rooms.record:Room.session_title
    """
    setup = await Setup.open(world, runtime)
    first = await setup.exchange(EARLIER_ANSWER)
    await succeed(runtime.rename_room(setup.room, "Relaunch"))
    setup.gateway.lose_stored_id(first)
    setup.expect_same_session(await setup.exchange(ANSWER), first)


@contract(level="must", cases={"has-a-session": True, "has-none": False}, needs={"legacy_rooms"})
async def legacy_room_keeps_its_session(world: World, runtime: RoomsDriver, has_a_session: bool) -> None:
    """A room from before rooms had ids uses the session titled by its name, or creates one so titled.

    Incident: an upgrade can give old rooms ids and new titles, and every member forgets its conversation.
    Fix: remember that the room is an old one, and keep its old title.
    Reference: agentcontracts_reference.rooms.record:Room.session_title
    """
    title = runtime.legacy_title.replace("{name}", "Launch")
    old = world[Gateway].open_session("ada", title) if has_a_session else None
    setup = Setup(world, runtime, await succeed(runtime.adopt_legacy_room("Launch", [ADA])))
    used = await setup.exchange(ANSWER)
    setup.expect_same_session(used, old or used)
    expect(used.title, "the session's title").equals(title)


@contract(level="must", needs={"profiles"})
async def session_follows_the_profile(world: World, runtime: RoomsDriver) -> None:
    """A member's session is created as room plumbing that follows the member's current profile.

    Incident: room sessions can stay pinned to the model of their first day, and fail once it is retired.
    Fix: set both flags on create.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.create
    """
    setup = await Setup.open(world, runtime)
    session = await setup.exchange(ANSWER)
    create = setup.calls("create")[0]
    expect(session.room_plumbing, "room_plumbing", at=create).equals(True)
    expect(session.follow_profile, "follow_profile", at=create).equals(True)


@contract(level="must")
async def recreated_room_starts_fresh(world: World, runtime: RoomsDriver) -> None:
    """A new room with a disbanded room's name gets new sessions, and leaves the old ones untouched.

    Incident: sessions were titled by the room's name. A new room with a disbanded one's name resumed the old
    sessions, with their conversation and their instructions.
    Fix: give each room an id that is never used again, and put it in the title.
    Reference: agentcontracts_reference.rooms.rooms:Rooms.create
    Source: https://github.com/NousResearch/hermes-agent/issues/90005
    """
    disbanded = await Setup.open(world, runtime)
    old = await disbanded.exchange(EARLIER_ANSWER)
    await succeed(runtime.disband_room(disbanded.room))
    history = list(old.messages)
    setup = await Setup.open(world, runtime)
    await setup.exchange(ANSWER)
    check(
        old.messages == history,
        expected="the disbanded room's session is untouched",
        observed=f"the new room's prompt went to it ({old.title!r})",
        at=setup.calls("submit")[-1],
    )


@contract(level="must", cases={"by-stored-id": False, "by-title": True})
async def transient_error_does_not_fork(world: World, runtime: RoomsDriver, by_title: bool) -> None:
    """While resume fails with a transient error, the turn fails and no session is created.

    Incident: any error from resume was read as "no such session". One hiccup was enough to give a member a
    new session, and cut the room off from its history.
    Fix: only error 4007 means that the session is missing.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.find
    Source: https://github.com/NousResearch/hermes-agent/pull/92870
    """
    setup = await Setup.open(world, runtime)
    first = await setup.exchange(EARLIER_ANSWER)
    setup.gateway.forget_live_ids()
    if by_title:
        setup.gateway.lose_stored_id(first)
    outage = world.inject(
        "gateway.resume",
        fail(RpcError(TRANSIENT, "the backend is restarting")),
        times=None,
        where=MemberCall.where(lambda call: not by_title or call.title),
    )
    outcome = await setup.post()
    setup.expect_same_session(first, first)
    setup.expect_failure(outcome)
    outage.lift()
    setup.expect_same_session(await setup.exchange(ANSWER), first)


@contract(level="must", cases={"title-finds-one": True, "title-finds-none": False})
async def missing_session_tries_title_then_creates(
    world: World, runtime: RoomsDriver, title_finds_one: bool
) -> None:
    """When the stored id is unknown, the session is sought by title, and created only if that fails too.

    Incident: a gateway migration can change the stored ids, and every member starts again from nothing.
    Fix: stored id, then title, then create.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.find
    """
    setup = await Setup.open(world, runtime)
    first = await setup.exchange(EARLIER_ANSWER)
    if title_finds_one:
        setup.gateway.lose_stored_id(first)
        setup.expect_same_session(await setup.exchange(ANSWER), first)
        return
    setup.gateway.delete(first)
    deleted = world.journal.last
    await setup.exchange(ANSWER)
    creates = setup.calls("create", after=deleted)
    expect(creates, "new sessions").count(1)
    by_title = [call for call in setup.calls("resume", after=deleted) if call.title]
    check(
        by_title and by_title[0].seq < creates[0].seq,
        expected="a resume by title before the create",
        observed="none",
        at=creates[0],
    )
