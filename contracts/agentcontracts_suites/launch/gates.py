"""When a launch is refused: nothing starts, the model is not asked, the user is told, and the turn ends."""

from pytest_agentcontracts import World, check, contract, expect, fail, unsupported

from .driver import LaunchDriver
from .steps import (
    OTHER_SESSION,
    expect_launch_through_open_gates,
    expect_refused,
    is_on_the_worlds_record,
    launch,
    leave_awaiting,
    offer_workflow,
    open_gates,
    shut_gate,
)


@contract(level="must")
async def hidden_workflow_is_refused(world: World, runtime: LaunchDriver) -> None:
    """A workflow that may not be invoked is refused, and starts once it may.

    Incident: if internal workflows are only left out of the menu, anyone who types the name can run one.
    Fix: check where the workflow is started, not where it is listed.
    Reference: agentcontracts_reference.launch:Launcher._pass_gates
    """
    shut_gate(offer_workflow(world), "hidden")
    expect_refused(await launch(world, runtime))
    await expect_launch_through_open_gates(world, runtime)


@contract(level="must")
async def master_switch_refuses(world: World, runtime: LaunchDriver) -> None:
    """With workflows switched off, a launch is refused, and its turn still ends. Switched on, it starts.

    Incident: if the refusal returns early, with no terminal event, the client waits for ever.
    Fix: check the switch on this path too, and refuse through the place that ends a turn.
    Reference: agentcontracts_reference.launch:Launcher._pass_gates
    """
    shut_gate(offer_workflow(world), "switched-off")
    expect_refused(await launch(world, runtime))
    await expect_launch_through_open_gates(world, runtime)


@contract(level="must")
async def awaiting_run_refuses(world: World, runtime: LaunchDriver) -> None:
    """While a run of the session awaits the user's answer, a launch is refused, and is not taken for that
    answer. Once the run has its answer, the launch starts.

    Incident: a second run can begin beside the waiting one, and take the answer that is meant for the first.
    Fix: look for a waiting run before starting another.
    Reference: agentcontracts_reference.launch:Launcher._pass_gates
    """
    workflows = offer_workflow(world)
    await leave_awaiting(world, runtime)
    waiting = dict(workflows.recorded)
    first, second = await launch(world, runtime), await launch(world, runtime)
    check(
        first.starts or not second.starts,
        expected="the run still waits after a launch has been tried",
        observed="a second launch started, so the first had been taken for the run's answer",
        at=second.starts[0] if second.starts else None,
    )
    expect_refused(first)
    expect_refused(second)
    if is_on_the_worlds_record(world):  # there the contract can answer for the user
        expect({run: workflows.recorded[run] for run in waiting}, "the waiting run").equals(waiting)
        await expect_launch_through_open_gates(world, runtime)


@contract(level="must")
async def guard_is_per_session(world: World, runtime: LaunchDriver) -> None:
    """A run that awaits an answer in another session stops no launch in this one.

    Incident: one user's forgotten question can block everyone's workflows.
    Fix: look only at the session's own runs.
    Reference: agentcontracts_reference.launch:Launcher._pass_gates
    """
    offer_workflow(world)
    await leave_awaiting(world, runtime, OTHER_SESSION)
    seen = await launch(world, runtime)
    expect(seen.starts, "workflow starts").count(1)


@contract(level="must")
async def unknown_name_is_refused(world: World, runtime: LaunchDriver) -> None:
    """A name that is not in the catalogue is refused, and starts once it is there.

    Incident: a mistyped name can fall through to the model, which improvises the workflow.
    Fix: a request that cannot be met is refused. It does not become an ordinary turn.
    Reference: agentcontracts_reference.launch:Launcher._pass_gates
    """
    shut_gate(offer_workflow(world), "unknown")
    expect_refused(await launch(world, runtime))
    await expect_launch_through_open_gates(world, runtime)


@contract(level="should")
async def refusals_differ(world: World, runtime: LaunchDriver) -> None:
    """Each refusal has its own text, so that the user can tell the cause. A hidden workflow may be called
    unknown, which keeps its name a secret.

    Incident: "Cannot run this workflow" can send users to their administrator, when a question of their own
    is waiting two messages up.
    Fix: one sentence for each gate.
    Reference: agentcontracts_reference.launch:Launcher._pass_gates
    """
    workflows = offer_workflow(world)
    gate_by_text: dict[str, str] = {}
    for gate in ("hidden", "unknown", "switched-off", "awaiting"):
        open_gates(workflows)
        if gate != "awaiting":
            shut_gate(workflows, gate)
        await world.restart()  # a runtime may read its settings and the catalogue only as it starts
        if gate == "awaiting":
            await leave_awaiting(world, runtime)
        seen = await launch(world, runtime)
        expect(seen.starts, "workflow starts").none()
        twin = gate_by_text.setdefault(seen.text.strip(), gate)
        observed = f"{twin} and {gate} both give {seen.text!r}"
        is_told_apart = twin == gate or (twin, gate) == ("hidden", "unknown")
        check(is_told_apart, expected="a different text for each cause", observed=observed)


@contract(level="must")
async def run_is_recorded(world: World, runtime: LaunchDriver) -> None:
    """A launched run that stops to ask the user something is still known after a restart: no other starts.

    Incident: the record's schema did not allow a run that was started by hand, so such a run was not stored
    while it waited for its user's answer.
    Source: https://github.com/opensquilla/opensquilla/commit/5dc1932f36e355b5cf1242845383bb913b50f495
    Fix: record the run on every path that starts one.
    Reference: agentcontracts_reference.launch:Launcher._launch
    """
    offer_workflow(world)
    await leave_awaiting(world, runtime)
    await world.restart()
    # How the launch is turned away is for `awaiting_run_refuses` to judge.
    expect((await launch(world, runtime)).starts, "workflow starts beside the waiting run").none()


@contract(level="should")
async def unreadable_guard_refuses(world: World, runtime: LaunchDriver) -> None:
    """When the record of runs cannot be read, a launch is refused.

    Incident: if a failed read is taken for "no runs", a second run begins beside a waiting one.
    Fix: a gate that cannot be read stays shut.
    Reference: agentcontracts_reference.launch:Launcher._pass_gates
    """
    offer_workflow(world)
    await leave_awaiting(world, runtime)
    if not is_on_the_worlds_record(world):
        unsupported("The runtime does not keep its runs in `world.workflows`.")
    world.inject("workflows.runs", fail(), times=None)
    expect_refused(await launch(world, runtime))
