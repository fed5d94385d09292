"""One more post, after the faults are over, in which the user keeps an eye on the room.

Deadlines and latencies can be judged only where nothing excuses a delay. `promises` reads these notes.
"""

from dataclasses import replace

from pytest_agentcontracts import Choose, attempt

from .scene import ANSWER, APPROVAL, DRAFT, QUESTION, Scene
from .sessions import KEEPS_WORKING, PASS, PASSES, Approval, Ask, Inquiry, Session, Speech

_FORM = Inquiry("request-3", (Ask("region", "Which region?"), Ask("day", "Which day?")))
_REQUESTS: list[tuple[Inquiry | Approval, ...]] = [
    (),
    (QUESTION,),
    (_FORM,),
    (APPROVAL,),
    (replace(APPROVAL, choices=None),),
    (QUESTION, APPROVAL),
]
_SPEECHES: list[Speech] = [
    (ANSWER,),
    (DRAFT, ANSWER),
    (DRAFT, ANSWER, PASS),
    ("Pass the token in a header, and the tests pass",),
    *((words,) for words in PASSES),
]


async def debate(scene: Scene) -> None:
    """Each member has more to say than a post has rounds."""
    for member in scene.members:
        others = " ".join(f"@{other.name}" for other in scene.members if other != member)
        points = range(scene.runtime.max_rounds + 1)
        scene.gateway.script(
            member.name, *((f"{others} What of {member.name}'s point {n}?",) for n in points)
        )
    await scene.end_on_record(scene.begin())


async def watch_a_turn(scene: Scene, choose: Choose, *, disband: bool) -> None:
    world, gateway = scene.world, scene.gateway
    requests = choose(_REQUESTS)
    gateway.has_questions = bool(requests) or choose([True, False])
    gateway.script("ada", KEEPS_WORKING)
    post, began = scene.begin(), world.now
    await world.until(lambda: post.done or scene.at_work("ada"), scene.longest_post)
    for session in scene.at_work("ada"):
        await world.settle()
        scene.raise_requests(session, *requests)
        await world.sleep(choose([scene.backstop, scene.overtime]))
        # Past the cap the member is late, and nobody need be watching it.
        in_time = world.now + 4 * scene.backstop < began + scene.runtime.turn_cap
        if disband:
            await _disband(scene)
        elif in_time:
            await _resolve(scene, choose, session, requests)
            await _reply(scene, choose, session)
        if session.working:
            gateway.finish(session, PASS)
    await (scene.end(post) if disband else scene.end_on_record(post))


async def look_after_a_restart(scene: Scene) -> None:
    await scene.world.sleep(scene.backstop)
    await scene.world.restart()
    if (rooms := await attempt(scene.runtime.rooms())).returned:
        scene.gateway.note("listed", rooms=list(rooms.value))


async def _disband(scene: Scene) -> None:
    if (await attempt(scene.runtime.disband_room(scene.room))).returned:
        scene.gateway.note("disbanded", scene.room)
        await scene.world.sleep(2 * scene.backstop)
        await _look_at_the_mirror(scene)


async def _look_at_the_mirror(scene: Scene, *pending: Inquiry | Approval) -> None:
    scene.gateway.note("mirrored", pending=pending, shown=await scene.mirror())


async def _resolve(
    scene: Scene, choose: Choose, session: Session, requests: tuple[Inquiry | Approval, ...]
) -> None:
    if not requests:
        return
    await _look_at_the_mirror(scene, *requests)
    if len(requests) == 1 and choose(["here", "elsewhere"]) == "here":
        [request] = requests
        values = ["eu"] * len(request.questions) if isinstance(request, Inquiry) else ["once"]
        await attempt(scene.runtime.answer(request.request_id, values))
        await scene.world.sleep(scene.backstop)
        scene.gateway.note("answered", request.request_id, waiting=bool(session.question or session.approval))
    session.unblock()
    await scene.world.sleep(scene.backstop)
    await _look_at_the_mirror(scene)


async def _reply(scene: Scene, choose: Choose, session: Session) -> None:
    """Just after a poll, so that a push names the live id that the runtime has."""
    world, gateway = scene.world, scene.gateway
    mark = world.journal.last
    await world.until(lambda: scene.calls("resume", after=mark), scene.backstop)
    await world.settle()
    push = gateway.has_push and choose([True, False])
    session.stale_reads = choose([0, 1]) if push else 0
    gateway.finish(session, *choose(_SPEECHES), push=push)
    finished = world.journal.last
    limit = scene.runtime.push_latency if push else scene.backstop
    limit += (len(scene.members) - 1) * scene.backstop  # a round's replies may be posted together
    await world.sleep(limit)
    await world.settle()
    gateway.note("reply_due", finished=finished, limit=limit, push=push, said=await scene.said())
