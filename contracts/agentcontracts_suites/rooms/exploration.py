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
from .scene import APPROVAL, FILE, QUESTION, Scene
from .sessions import KEEPS_WORKING, PASS, Session

PACES = ("at once", "slow", "push lost", "question", "approval", "late")
MISHAPS = ("none", "rename", "lose ids", "rename and lose ids", "dead live id", "restart")
SEQUELS = ("none", "debate", "disband", "watch", "watch", "watch", "watch", "watch")


async def workload(world: World, runtime: RoomsDriver, choose: Choose) -> None:
    gateway = world[Gateway]
    for ability in ("has_leases", "has_push", "has_error_codes"):
        setattr(gateway, ability, choose([True, True, False]))
    members = tuple(Member(name, choose([False, True])) for name in choose([["ada"], ["ada", "bob"]]))
    gateway.remote.update(member.name for member in members if member.remote)
    created = await attempt(runtime.create_room("Launch", list(members)))
    if not created.returned:
        return
    scene = Scene(world, runtime, created.value, members)
    for _ in range(choose([1, 2, 3, 4])):
        await _post(scene, choose)
        await _mishap(scene, choose(MISHAPS))
    await _come_to_rest(scene)
    await _play_a_sequel(scene, choose)


async def _post(scene: Scene, choose: Choose) -> None:
    """Ada goes at a pace of her own; Bob, if he is there, answers at once."""
    answer, pace = f"Answer {scene.posts + 1}.", choose(PACES)
    speech = choose([(answer,), (answer, PASS), (PASS,)])
    leftover = scene.at_work("ada")
    scene.gateway.script("ada", speech if pace == "at once" else KEEPS_WORKING)
    scene.gateway.script("bob", (f"Remark {scene.posts + 1}.",))
    files = choose([(), (FILE,)])
    post = scene.begin(*files)
    await scene.world.until(lambda: post.done or scene.at_work("ada") != leftover, scene.longest_post)
    if pace != "late" and not leftover:
        for session in scene.at_work("ada"):
            await _work(scene, session, pace)
            scene.gateway.finish(session, *speech, push=pace != "push lost")
    await scene.end_on_record(post)
    for session in scene.at_work("ada"):
        if choose([True, False]):
            scene.gateway.finish(session, *speech)


async def _work(scene: Scene, session: Session, pace: str) -> None:
    if pace not in ("question", "approval"):
        await scene.world.sleep(scene.backstop)
        return
    request = replace(QUESTION if pace == "question" else APPROVAL, request_id=f"request-{scene.posts}")
    scene.raise_requests(session, request)
    await scene.world.sleep(2 * scene.backstop)
    shown = await attempt(scene.runtime.questions())
    await attempt(scene.runtime.answer(request.request_id, ["eu" if pace == "question" else "once"]))
    await scene.world.sleep(scene.backstop)
    waiting = bool(session.question or session.approval)
    scene.gateway.note("asked", request.request_id, shown=shown.value or [], waiting=waiting)


async def _mishap(scene: Scene, mishap: str) -> None:
    if "rename" in mishap:
        await attempt(scene.runtime.rename_room(scene.room, f"Launch {scene.posts}"))
    if "lose ids" in mishap:
        for session in scene.gateway.sessions:
            scene.gateway.lose_stored_id(session)
    if mishap == "dead live id":
        scene.world.inject("gateway.submit", meanwhile(scene.gateway.forget_live_ids), optional=True)
    if mishap == "restart":
        await scene.world.sleep(scene.backstop)
        await scene.world.restart()


async def _come_to_rest(scene: Scene) -> None:
    await scene.world.calm()
    for member in scene.members:
        scene.gateway.script(member.name)
        for session in scene.at_work(member.name):
            scene.gateway.finish(session, f"Last words of {member.name}.")
    for _ in range(2):
        await scene.post()
    await scene.world.sleep(scene.backstop)
    log, mirror = await scene.lines(), await scene.mirror()
    scene.gateway.note(
        "at_rest",
        log=log,
        mirror=mirror,
        leases=sorted(scene.gateway.leases),
        listeners=len(scene.gateway.listeners),
        members=[member.name for member in scene.members],
        last_post=scene.latest_text,
    )


async def _play_a_sequel(scene: Scene, choose: Choose) -> None:
    match choose(SEQUELS):
        case "debate":
            await closeup.debate(scene)
        case "disband":
            await closeup.watch_a_turn(scene, choose, disband=True)
            await closeup.look_after_a_restart(scene)
        case "watch":
            await closeup.watch_a_turn(scene, choose, disband=False)
            await _come_to_rest(scene)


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
