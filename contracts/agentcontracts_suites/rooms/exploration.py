"""Generated scenarios: posts in one room, while the gateway and the runtime suffer mishaps."""

from dataclasses import replace

from pytest_agentcontracts import (
    Choose,
    Exploration,
    World,
    attempt,
    crash,
    fail,
    hold,
    lose_reply,
    meanwhile,
)

from . import closeup, invariants, promises
from .driver import Member, RoomsDriver
from .gateway import NOT_IN_MEMORY, TRANSIENT, Gateway
from .rpc import RpcError
from .sessions import KEEPS_WORKING, PASS, Session
from .steps import APPROVAL, FILE, QUESTION, Setup

PACES = ("at once", "slow", "push lost", "question", "approval", "late")
MISHAPS = ("none", "rename", "lose ids", "rename and lose ids", "dead live id", "restart")
SEQUELS = ("none", "debate", "disband", "watch", "watch", "watch", "watch", "watch")


async def workload(world: World, runtime: RoomsDriver, choose: Choose) -> None:
    gateway = world[Gateway]
    for ability in ("has_leases", "has_push", "has_error_codes"):
        setattr(gateway, ability, choose([True, True, False]))
    if "profiles" in runtime.features:
        world[Gateway].note("has_profiles")
    names, leases = choose([["ada"], ["ada", "bob"]]), "leases" in runtime.features
    members = tuple(Member(name, choose([False, True]) and leases) for name in names)
    gateway.remote.update(member.name for member in members if member.remote)
    created = await attempt(runtime.create_room("Launch", list(members)))
    if not created.returned:
        return
    setup = Setup(world, runtime, created.value, members)
    for _ in range(choose([1, 2, 3, 4])):
        await _post(setup, choose)
        await _mishap(setup, choose(MISHAPS))
    await _come_to_rest(setup)
    await _play_a_sequel(setup, choose)


async def _post(setup: Setup, choose: Choose) -> None:
    """Make one post. Ada answers at a chosen pace. Bob, if he is a member, answers at once."""
    answer, pace = f"Answer {setup.posts + 1}.", choose(PACES)
    speech = choose([(answer,), (answer, PASS), (PASS,)])
    leftover = setup.at_work("ada")
    setup.gateway.script("ada", speech if pace == "at once" else KEEPS_WORKING)
    setup.gateway.script("bob", (f"Remark {setup.posts + 1}.",))
    files = choose([(), (FILE,)])
    post = setup.begin(*files)
    await setup.world.until(lambda: post.done or setup.at_work("ada") != leftover, setup.longest_post)
    if pace != "late" and not leftover:
        for session in setup.at_work("ada"):
            await _work(setup, session, pace)
            setup.gateway.finish(session, *speech, push=pace != "push lost")
    await setup.end(post)
    for session in setup.at_work("ada"):
        if choose([True, False]):
            setup.gateway.finish(session, *speech)


async def _work(setup: Setup, session: Session, pace: str) -> None:
    if pace not in ("question", "approval") or not setup.has("questions"):
        await setup.world.sleep(setup.poll_time)
        return
    request = replace(QUESTION if pace == "question" else APPROVAL, request_id=f"request-{setup.posts}")
    setup.raise_requests(session, request)
    await setup.world.sleep(2 * setup.poll_time)
    shown = await attempt(setup.runtime.questions())
    await attempt(setup.runtime.answer(request.request_id, ["eu" if pace == "question" else "once"]))
    await setup.world.sleep(setup.poll_time)
    waiting = bool(session.question or session.approval)
    setup.gateway.note("asked", request.request_id, shown=shown.value or [], waiting=waiting)


async def _mishap(setup: Setup, mishap: str) -> None:
    if "rename" in mishap:
        await attempt(setup.runtime.rename_room(setup.room, f"Launch {setup.posts}"))
    if "lose ids" in mishap:
        for session in setup.gateway.sessions:
            setup.gateway.lose_stored_id(session)
    if mishap == "dead live id":
        setup.world.inject("gateway.submit", meanwhile(setup.gateway.forget_live_ids), optional=True)
    if mishap == "restart":
        await setup.world.sleep(setup.poll_time)
        await setup.world.restart()


async def _come_to_rest(setup: Setup) -> None:
    await setup.world.calm()
    for member in setup.members:
        setup.gateway.script(member.name)
        for session in setup.at_work(member.name):
            setup.gateway.finish(session, f"Last words of {member.name}.")
    for _ in range(2):
        await setup.post()
    await setup.world.sleep(setup.poll_time)
    log, mirror = await setup.lines(), await setup.mirror()
    setup.gateway.note(
        "at_rest",
        log=log,
        mirror=mirror,
        leases=sorted(setup.gateway.leases),
        listeners=len(setup.gateway.listeners),
        members=[member.name for member in setup.members],
        last_post=setup.latest_text,
        passes=list(setup.runtime.passes),
    )


async def _play_a_sequel(setup: Setup, choose: Choose) -> None:
    match choose(SEQUELS):
        case "debate":
            await closeup.debate(setup)
        case "disband":
            await closeup.watch_a_turn(setup, choose, disband=True)
            await closeup.look_after_a_restart(setup)
        case "watch":
            await closeup.watch_a_turn(setup, choose, disband=False)
            await _come_to_rest(setup)


_HICCUP = fail(RpcError(TRANSIENT, "the backend is restarting"))
_DEAD_LIVE_ID = fail(RpcError(NOT_IN_MEMORY, "live id not in memory"))

EXPLORATION = Exploration(
    workload=workload,
    faults={
        "gateway.create": [_HICCUP, lose_reply(), crash(after=True)],
        "gateway.resume": [_HICCUP, fail(), hold(after=True), crash()],
        "gateway.attach": [_HICCUP, lose_reply()],
        "gateway.submit": [_HICCUP, lose_reply(), hold(), crash(), crash(after=True), _DEAD_LIVE_ID],
        "gateway.answer": [_HICCUP, lose_reply()],
        "gateway.approve": [_HICCUP, lose_reply()],
        "gateway.lease": [_HICCUP],
        "gateway.subscribe": [_HICCUP],
        "store.put": [fail(), lose_reply(), hold(), crash(), crash(after=True)],
        "store.commit": [fail(), lose_reply(), crash(), crash(after=True)],
    },
    invariants=[
        invariants.sessions_never_fork,
        invariants.only_answers_are_posted_and_once,
        invariants.answers_are_not_lost,
        invariants.undisturbed_turns_succeed,
        invariants.each_turn_prompts_once,
        invariants.questions_reach_the_user_and_back,
        invariants.nothing_is_left_behind,
        invariants.sessions_follow_the_profile,
        invariants.members_hear_the_last_post,
        invariants.last_answer_comes_last,
        invariants.rounds_and_retries_are_bounded,
        invariants.undelivered_prompt_is_a_failure,
        promises.mirror_shows_what_is_pending,
        promises.reply_lands_in_time,
        promises.disbanded_room_stays_gone,
    ],
)
