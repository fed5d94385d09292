"""Generated scenarios: commands, turns and restarts in two sessions, behind one state of the gates."""

from pytest_agentcontracts import (
    Choose,
    Exploration,
    World,
    attempt,
    crash,
    fail,
    hold,
    lose_reply,
)

from . import invariants
from .driver import LaunchDriver
from .steps import (
    FINAL_TEXT,
    GATES,
    NAME,
    OTHER_SESSION,
    SESSION,
    carrying,
    offer_workflow,
    shut_gate,
)


async def workload(world: World, runtime: LaunchDriver, choose: Choose) -> None:
    workflows = offer_workflow(world)
    workflows.define(NAME, FINAL_TEXT, ends=choose(["completed", "failed", "awaiting"]))
    if choose([False, False, False, True]):
        world.inject("workflows.result", fail(), optional=True)
    if gate := choose([None, None, None, *GATES]):
        shut_gate(workflows, gate)
    for _ in range(choose([1, 2, 3, 4])):
        session, requested = choose([SESSION, OTHER_SESSION]), False
        if choose([True, False]):
            command = await attempt(runtime.request_launch(session, NAME))
            requested = command.returned and command.value is None
        target, carries = choose([(session, True), (session, False), (OTHER_SESSION, True)])
        began = workflows.note("turn_begins", target)
        launching = requested and carries and target == session
        text = carrying(runtime, otherwise="Go on.") if launching else "Go on."
        outcome = await attempt((runtime.launch_turn if carries else runtime.turn)(target, text))
        workflows.note("turn", target, session=target, began=began, outcome=outcome, launching=launching)
        if choose([False, True]):
            await world.restart()


EXPLORATION = Exploration(
    workload=workload,
    faults={
        "workflows.start": [fail(), hold(), crash(), crash(after=True)],
        "workflows.result": [fail(), crash()],
        "workflows.record": [fail(), lose_reply(), crash(), crash(after=True)],
    },
    invariants=[
        invariants.every_turn_ends_once,
        invariants.each_start_has_its_own_command,
        invariants.shut_gates_start_nothing,
        invariants.open_gates_start_the_workflow,
        invariants.launches_bypass_the_model,
    ],
)
