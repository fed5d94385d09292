"""The last part of a generated scenario: one more post, with no faults, during which the user watches.

Deadlines and latencies can be judged only when no fault excuses a delay. This module journals what the user
sees, and the invariants in `promises` judge that.
"""

from dataclasses import replace

from pytest_agentcontracts import Choose, attempt

from .sessions import KEEPS_WORKING, PASS, PASSES, Approval, Ask, Inquiry, Session, Speech
from .steps import ANSWER, APPROVAL, DRAFT, QUESTION, Setup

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


async def debate(setup: Setup) -> None:
    """Post to members who would go on answering each other for more rounds than a post has."""
    for member in setup.members:
        others = " ".join(f"@{other.name}" for other in setup.members if other != member)
        points = range(setup.runtime.max_rounds + 1)
        setup.gateway.script(
            member.name, *((f"{others} What of {member.name}'s point {n}?",) for n in points)
        )
    await setup.end(setup.begin())


async def watch_a_turn(setup: Setup, choose: Choose, *, disband: bool) -> None:
    world, gateway = setup.world, setup.gateway
    requests = choose(_REQUESTS)
    if not setup.has("questions"):
        requests = ()
    gateway.has_questions = bool(requests) or choose([True, False])
    gateway.script("ada", KEEPS_WORKING)
    post, began = setup.begin(), world.now
    await world.until(lambda: post.done or setup.at_work("ada"), setup.longest_post)
    for session in setup.at_work("ada"):
        await world.settle()
        setup.raise_requests(session, *requests)
        await world.sleep(choose([setup.poll_time, setup.overtime]))
        # Past the cap the member is late, and nobody need be watching it.
        in_time = world.now + 4 * setup.poll_time < began + setup.runtime.turn_cap
        if disband:
            await _disband(setup)
        elif in_time:
            await _resolve(setup, choose, session, requests)
            await _reply(setup, choose, session)
        if session.working:
            gateway.finish(session, PASS)
    await setup.end(post)


async def look_after_a_restart(setup: Setup) -> None:
    await setup.world.sleep(setup.poll_time)
    await setup.world.restart()
    if (rooms := await attempt(setup.runtime.rooms())).returned:
        setup.gateway.note("listed", rooms=list(rooms.value))


async def _disband(setup: Setup) -> None:
    if (await attempt(setup.runtime.disband_room(setup.room))).returned:
        setup.gateway.note("disbanded", setup.room)
        await setup.world.sleep(2 * setup.poll_time)
        await _look_at_the_mirror(setup)


async def _look_at_the_mirror(setup: Setup, *pending: Inquiry | Approval) -> None:
    setup.gateway.note("mirrored", pending=pending, shown=await setup.mirror())


async def _resolve(
    setup: Setup, choose: Choose, session: Session, requests: tuple[Inquiry | Approval, ...]
) -> None:
    if not requests:
        return
    await _look_at_the_mirror(setup, *requests)
    if len(requests) == 1 and choose(["here", "elsewhere"]) == "here":
        [request] = requests
        values = ["eu"] * len(request.questions) if isinstance(request, Inquiry) else ["once"]
        await attempt(setup.runtime.answer(request.request_id, values))
        await setup.world.sleep(setup.poll_time)
        setup.gateway.note("answered", request.request_id, waiting=bool(session.question or session.approval))
    session.unblock()
    await setup.world.sleep(setup.poll_time)
    await _look_at_the_mirror(setup)


async def _reply(setup: Setup, choose: Choose, session: Session) -> None:
    """Let the member reply just after a poll, so that a push names the live id that the runtime has."""
    world, gateway = setup.world, setup.gateway
    mark = world.journal.last
    await world.until(lambda: setup.calls("resume", after=mark), setup.poll_time)
    await world.settle()
    push = gateway.has_push and choose([True, False])
    session.stale_reads = choose([0, 1]) if push else 0
    gateway.finish(session, *choose(_SPEECHES), push=push)
    finished = world.journal.last
    limit = setup.runtime.push_latency if push else setup.poll_time
    limit += (len(setup.members) - 1) * setup.poll_time  # a round's replies may be posted together
    await world.sleep(limit)
    await world.settle()
    gateway.note("reply_due", finished=finished, limit=limit, push=push, said=await setup.said())
