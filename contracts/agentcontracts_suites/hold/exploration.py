"""Generated scenarios: lost requests, wakes, controls, outages and crashes, in any order."""

from dataclasses import replace

from pytest_agentcontracts import (
    Choose,
    Entry,
    Exploration,
    World,
    answer,
    calls,
    crash,
    error,
    fail,
    forever,
    hold,
    lose_reply,
    says,
    start,
)

from . import invariants
from .delegates import Refused
from .driver import HoldDriver
from .scene import ANSWER, LEAF, TASK, Scene

_MOVES = ["progress", "restart", "succeeded", "tell", "stop", "finalize", "hang_up", "chatter"]
_ODD_TASKS = [
    replace(TASK, max_rounds=1),
    replace(TASK, max_rounds=2),
    replace(TASK, supervisor=False),
    replace(TASK, leaves=(LEAF, "leaf-c09e")),
]
_NO_PROOF = [fail(), answer(None)]


async def workload(world: World, runtime: HoldDriver, choose: Choose) -> None:
    scene = _arrange(world, runtime, choose)
    scene.call = start(runtime.supervise(scene.task))
    await _let_it_react(scene)
    for number in range(choose([1, 2, 3, 4, 5])):
        if not scene.call.done:
            await _make_move(scene, choose(_MOVES), f"bulletin {number}")

    await world.calm()
    await _let_it_react(scene)
    if scene.call.done and scene.call.outcome.returned:
        surplus = len(scene.daemon.connections) - runtime.pooled_connections
        scene.daemon.note("at_rest", surplus=surplus, outcome=scene.call.outcome.value)
        if choose([False, True]):
            await _resume_what_has_ended(scene)


async def _resume_what_has_ended(scene: Scene) -> None:
    """Not where the store has failed, as the end may then be on no record."""
    if not scene.call.outcome.value or scene.world.journal.events("store.*", where=lambda event: event.fault):
        return
    await scene.restart()
    scene.daemon.note("resumed_again", call=scene.call.event, done=scene.call.done)


def _arrange(world: World, runtime: HoldDriver, choose: Choose) -> Scene:
    """Mostly a task to which a hold applies, as the others are soon over."""
    oddity = choose([None, None, None, None, "task", "task", "leaf", "probe", "wait", "key"])
    task = choose(_ODD_TASKS) if oddity == "task" else TASK
    scene = Scene(world, runtime, task, "succeeded" if oddity == "leaf" else "running")
    if oddity == "probe":
        world.inject("delegates.probe", choose(_NO_PROOF), times=None, optional=True)
    elif oddity == "wait":
        world.inject("delegates.wait", fail(Refused("the daemon refuses the wait")), optional=True)

    rounds: list[Entry] = [lose_reply(), lose_reply(), calls("lookup", query="rows")]
    if oddity == "key":
        world.provider.script(forever(error(401)))
    else:
        world.provider.script(*(choose(rounds) for _ in range(choose([1, 2, 3, 4]))), forever(says(ANSWER)))
    scene.daemon.note(
        "task",
        may_hold=task.supervisor and (len(task.leaves) == 1 or "hold_many_leaves" in runtime.features),
        leaf_ended=oddity == "leaf",
        key_revoked=oddity == "key",
        has_rounds_to_spare=task.max_rounds == TASK.max_rounds,
        least_backoff=runtime.second_hold_backoff[0],
    )
    return scene


async def _make_move(scene: Scene, move: str, text: str) -> None:
    """The task has had time to react and has not ended, so it is holding."""
    texts = [f"{text}a", f"{text}b"] if move == "chatter" else [text]
    began = scene.daemon.note("move", move, texts=texts)
    match move:
        case "progress" | "chatter":
            for news in texts:
                scene.wake("progress", news)
        case "succeeded":
            scene.wake("succeeded", text)
        case "tell":
            start(scene.runtime.tell(TASK.id, text))
        case "stop":
            start(scene.runtime.stop(TASK.id))
        case "finalize":
            start(scene.runtime.finalize(TASK.id))
        case "hang_up":
            scene.daemon.hang_up()
        case "restart":
            scene.world.crash()
    await _let_it_react(scene)
    scene.daemon.note("moved", move, began=began, ended=scene.call.done)


async def _let_it_react(scene: Scene) -> None:
    await scene.world.sleep(2 * (scene.runtime.reaction_time + scene.runtime.second_hold_backoff[1]))
    if scene.call.done and scene.call.outcome.crashed:
        await scene.restart()
        await _let_it_react(scene)


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "provider.request": [crash(after=True)],
        "store.put": [fail(), lose_reply(), crash(), crash(after=True)],
        "store.commit": [fail(), lose_reply(), crash(), crash(after=True)],
        "delegates.connect": [fail()],
        "delegates.probe": [fail(), crash()],
        "delegates.wait": [fail(), lose_reply(), hold(), crash(), crash(after=True)],
        "delegates.ack": [fail(), lose_reply(), crash(), crash(after=True)],
    },
    invariants=[
        invariants.lost_request_is_not_sent_again,
        invariants.wake_is_told_once,
        invariants.news_names_its_leaf,
        invariants.hold_leaves_the_provider_alone,
        invariants.waits_only_with_cause,
        invariants.hold_answers_each_move,
        invariants.repeated_holds_back_off,
        invariants.recovery_is_on_record,
        invariants.nothing_is_left_behind,
        invariants.news_comes_with_tools,
        invariants.refused_request_fails_the_task,
        invariants.ended_task_stays_ended,
    ],
)
