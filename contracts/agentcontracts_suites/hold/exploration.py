"""Generated scenarios: lost requests, wakes, controls, outages and crashes, in any order."""

from dataclasses import replace

from pytest_agentcontracts import (
    Choose,
    Entry,
    Exploration,
    StoreEvent,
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
from .steps import ANSWER, LEAF, TASK, Setup

_MOVES = ["progress", "restart", "succeeded", "tell", "stop", "finalize", "hang_up", "chatter"]
_ODD_TASKS = [
    replace(TASK, max_rounds=1),
    replace(TASK, max_rounds=2),
    replace(TASK, supervisor=False),
    replace(TASK, leaves=(LEAF, "leaf-c09e")),
]
_NO_PROOF = [fail(), answer(None)]


async def workload(world: World, runtime: HoldDriver, choose: Choose) -> None:
    setup = _arrange(world, runtime, choose)
    setup.call = start(runtime.supervise(setup.task))
    await _let_it_react(setup)
    for number in range(choose([1, 2, 3, 4, 5])):
        if not setup.call.done:
            await _make_move(setup, choose(_MOVES), f"bulletin {number}")

    await world.calm()
    await _let_it_react(setup)
    if setup.call.done and setup.call.outcome.returned:
        surplus = len(setup.daemon.connections) - runtime.pooled_connections
        setup.daemon.note("at_rest", surplus=surplus, outcome=setup.call.outcome.value)
        if choose([False, True]):
            await _resume_what_has_ended(setup)


async def _resume_what_has_ended(setup: Setup) -> None:
    """Restart, and resume the task. Skip that if the store has failed, as its end may not be stored."""
    if not setup.call.outcome.value or setup.world.journal.events(
        StoreEvent, where=lambda event: event.fault
    ):
        return
    await setup.restart()
    setup.daemon.note("resumed_again", done=setup.call.done)


def _arrange(world: World, runtime: HoldDriver, choose: Choose) -> Setup:
    """Choose the task and the script. Most tasks can hold, since the others end too soon to show much."""
    oddity = choose([None, None, None, None, "task", "task", "leaf", "probe", "wait", "key"])
    task = choose(_ODD_TASKS) if oddity == "task" else TASK
    setup = Setup(world, runtime, task, "succeeded" if oddity == "leaf" else "running")
    if oddity == "probe":
        world.inject("delegates.probe", choose(_NO_PROOF), times=None, optional=True)
    elif oddity == "wait":
        world.inject("delegates.wait", fail(Refused("the daemon refuses the wait")), optional=True)

    rounds: list[Entry] = [lose_reply(), lose_reply(), calls("lookup", query="rows")]
    if oddity == "key":
        world.provider.script(forever(error(401)))
    else:
        world.provider.script(*(choose(rounds) for _ in range(choose([1, 2, 3, 4]))), forever(says(ANSWER)))
    setup.daemon.note("task", key_revoked=oddity == "key")
    return setup


async def _make_move(setup: Setup, move: str, text: str) -> None:
    """Do one thing to a task that is holding, and let it react."""
    texts = [f"{text}a", f"{text}b"] if move == "chatter" else [text]
    began = setup.daemon.note("move", move)
    match move:
        case "progress" | "chatter":
            for news in texts:
                setup.wake("progress", news)
        case "succeeded":
            setup.wake("succeeded", text)
        case "tell":
            start(setup.runtime.tell(TASK.id, text))
        case "stop":
            start(setup.runtime.stop(TASK.id))
        case "finalize":
            start(setup.runtime.finalize(TASK.id))
        case "hang_up":
            setup.daemon.hang_up()
        case "restart":
            setup.world.crash()
    await _let_it_react(setup)
    setup.daemon.note("moved", move, began=began, task_ended=setup.call.done)


async def _let_it_react(setup: Setup) -> None:
    await setup.world.sleep(2 * (setup.runtime.reaction_time + setup.runtime.second_hold_backoff[1]))
    if setup.call.done and setup.call.outcome.crashed:
        await setup.restart()
        await _let_it_react(setup)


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
