"""Deadlines, and how a run's end reaches its clients."""

from pytest_agentcontracts import Event, World, check, contract, expect, fail, hold

from .driver import HostDriver
from .engine import Run
from .scene import Scene, Sent
from .vocabulary import Ending, HostSettings


def _deadline(runtime: HostDriver) -> float:
    return 30 * runtime.reaction_time


async def _overdue_in_a_tool(world: World, runtime: HostDriver) -> tuple[Scene, Sent, Run]:
    scene = await Scene.open(world, runtime, HostSettings(deadline=_deadline(runtime)))
    uploads = [await scene.stage()] if "uploads" in runtime.features else []
    sent, run = await scene.running(*uploads)
    await scene.engine.start_tool(run)
    await scene.wait(1.5 * _deadline(runtime))  # a host may look at its deadlines only now and then
    return scene, sent, run


@contract(level="must", needs={"run_deadline"})
async def unproven_end_stays_private(world: World, runtime: HostDriver) -> None:
    """An overdue run that ends while a tool is unproven stays in flight, until proof makes it cancelled.

    Incident: the client heard "cancelled" and sent the prompt again. The first run's tool was still writing
    to the same files.
    Fix: hold the end back until the run is proven settled.
    Reference: agentcontracts_reference.host.run:Run.end
    """
    scene, sent, run = await _overdue_in_a_tool(world, runtime)
    await scene.engine.end(run, "cancelled")
    await scene.is_in(sent, "in_flight")
    expect(scene.events("ended", sent), "terminal events before the proof").none()
    expect(world.journal.events("engine.abort"), "aborts while the tool runs").none()
    if sent.uploads:
        await scene.keeps(sent, because="a tool is still running")
    await scene.engine.prove(run)
    await scene.is_in(sent, "cancelled")
    scene.announced_once(sent, "cancelled")
    if sent.uploads:
        await scene.released(because="the run has settled")


@contract(level="must", needs={"run_deadline"})
async def unproven_end_is_recoverable(world: World, runtime: HostDriver) -> None:
    """After a restart, a prompt whose end was still unproven is not reported a success, nor submitted again.

    Incident: recovery resubmitted whatever was in flight, and a migration ran twice.
    Fix: a prompt that may have had effects fails as interrupted. Its client decides what comes next.
    Reference: agentcontracts_reference.host.session:Session.recover
    """
    scene, sent, run = await _overdue_in_a_tool(world, runtime)
    await scene.engine.end(run, "cancelled")
    await scene.pause()
    await world.restart()
    for wait in (0, 2 * _deadline(runtime)):
        await world.sleep(wait)
        await scene.is_in(sent, "in_flight", "failed", "cancelled")
        expect(world.journal.events("engine.submit"), "submissions").count(1)


@contract(level="must", needs={"run_deadline"})
async def deadline_waits_for_the_tool_boundary(world: World, runtime: HostDriver) -> None:
    """A deadline that passes while a tool runs aborts that run once, after the tool has ended.

    Incident: the deadline cut off an edit halfway, and left a file that was neither old nor new.
    Fix: note that the run is overdue, and abort when no tool is running.
    Reference: agentcontracts_reference.host.run:Run.abort_between_tools
    """
    scene, _, run = await _overdue_in_a_tool(world, runtime)
    expect(world.journal.events("engine.abort"), "aborts while the tool runs").none()
    await scene.engine.end_tool(run)
    # A host may count the tool's end as progress, and give the run one more deadline.
    await world.until(lambda: run.aborted, timeout=2 * _deadline(runtime))
    await scene.pause()
    aborts = world.journal.events("engine.abort")
    expect(aborts, "aborts after the tool's end").count(1)
    expect(aborts[0].data["run"], "the run that was aborted").equals(run.handle)


@contract(level="must", needs={"admission_deadline", "store"}, cases={"no-tool": False, "a-tool-runs": True})
async def deadline_races_the_start(world: World, runtime: HostDriver, case: bool) -> None:
    """When a run starts while the deadline's write is under way, one of the two wins outright.

    If the start wins there is one start event, and the prompt ends as its run does. If the deadline wins
    there is no start event, and the run is aborted. Either way: one terminal event, and at most one abort.

    Incident: the deadline's handler went on after its write as if nothing had happened. The client heard
    "started", then "failed: never started", then "cancelled".
    Fix: look at the prompt's phase again after every wait.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    scene = await Scene.open(world, runtime, HostSettings(deadline=_deadline(runtime)))
    sent = await scene.accepted()
    await scene.pause()
    writes = scene.on_writes(hold())
    await writes.reached(timeout=2 * _deadline(runtime))
    run = await scene.run(sent)
    if case:
        await scene.engine.start_tool(run)
    writes.lift()
    await scene.pause()
    if case:
        await scene.engine.end_tool(run)
        await scene.pause()
    outcome: Ending = "cancelled" if case or run.aborted else "succeeded"
    await scene.engine.complete(run, outcome)
    await scene.pause()

    starts = scene.events("started", sent)
    expect(starts, "start events").at_most(1)
    expect(world.journal.events("engine.abort"), "aborts").at_most(1)
    if starts:
        result = await scene.is_in(sent, outcome)
    else:
        result = await scene.is_in(sent, "failed", "cancelled")
        check(run.aborted, expected="the run of a prompt that has ended is aborted", observed="it ran on")
    scene.announced_once(sent, result.state)


@contract(level="must")
async def sibling_failure_hides_no_end(world: World, runtime: HostDriver) -> None:
    """When two prompts share a run and one's terminal event cannot be sent, the other's still is.

    Incident: one loop published both ends. The first send raised, and the second client waited for ever.
    Fix: contain a failed send to its own event.
    Reference: agentcontracts_reference.host.connections:Connections.publish
    """

    def is_an_end(line: Event) -> bool:
        return bool(line.data["connection"] == scene.owner and line.data["event"].kind == "ended")

    scene = await Scene.open(world, runtime)
    first, run = await scene.running()
    second = await scene.follow_up()
    await scene.engine.join(run, second.submission)
    broken = world.inject("transport.send", fail(), where=is_an_end)
    await scene.engine.complete(run)
    await broken.reached(timeout=runtime.reaction_time)
    await scene.is_in(first, "succeeded")
    await scene.is_in(second, "succeeded")
    scene.announced_once(second if broken.fired[0].data["event"].prompt == first.id else first, "succeeded")
