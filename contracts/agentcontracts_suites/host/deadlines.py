"""Deadlines, and how a run's end reaches its clients."""

from pytest_agentcontracts import Event, World, check, contract, expect, fail, hold

from .driver import HostDriver
from .engine import Run
from .scene import Scene, Sent, short_deadline
from .vocabulary import Ending, HostSettings


async def _overdue(world: World, runtime: HostDriver, *, tools: int) -> tuple[Scene, Sent, Run]:
    scene = await Scene.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    uploads = [await scene.stage()] if "uploads" in runtime.features else []
    sent, run = await scene.running(*uploads)
    for tool in ("shell", "grep")[:tools]:
        await scene.engine.start_tool(run, tool)
    await scene.wait(1.5 * short_deadline(runtime))  # a host may look at its deadlines only now and then
    return scene, sent, run


@contract(level="must", needs={"run_deadline"})
async def unproven_end_stays_private(world: World, runtime: HostDriver) -> None:
    """An overdue run that ends while a tool is unproven stays in flight, until proof makes it cancelled.

    Incident: the client heard "cancelled" and sent the prompt again. The first run's tool was still writing
    to the same files.
    Fix: hold the end back until the run is proven settled.
    Reference: agentcontracts_reference.host.run:Run.end
    """
    scene, sent, run = await _overdue(world, runtime, tools=1)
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
    scene, sent, run = await _overdue(world, runtime, tools=1)
    await scene.engine.end(run, "cancelled")
    await scene.pause()
    await world.restart()
    for wait in (0, 2 * short_deadline(runtime)):
        await world.sleep(wait)
        await scene.is_in(sent, "in_flight", "failed", "cancelled")
        expect(world.journal.events("engine.submit"), "submissions").count(1)


@contract(level="must", needs={"run_deadline"}, cases={"one-tool": 1, "two-tools": 2, "no-tool": 0})
async def deadline_waits_for_the_tool_boundary(world: World, runtime: HostDriver, case: int) -> None:
    """A deadline that passes while tools run aborts that run once, when none of them is running.

    Incident: the deadline cut off an edit halfway, and left a file that was neither old nor new.
    Fix: note that the run is overdue, and abort when no tool is running.
    Reference: agentcontracts_reference.host.run:Run.abort_between_tools
    """
    scene, _, run = await _overdue(world, runtime, tools=case)
    while run.tools:
        await scene.pause()
        expect(world.journal.events("engine.abort"), "aborts while a tool runs").none()
        await scene.engine.end_tool(run)
    # A host may count the tool's end as progress, and give the run one more deadline.
    await world.until(lambda: run.aborted, timeout=2 * short_deadline(runtime))
    await scene.pause()
    aborts = world.journal.events("engine.abort")
    expect(aborts, "aborts once no tool is running").count(1)
    expect(aborts[0].data["run"], "the run that was aborted").equals(run.handle)


async def _queue_behind_a_long_run(scene: Scene) -> Sent:
    ahead = await scene.engine.start()
    sent = await scene.follow_up()
    await scene.keep_busy(ahead, 1.5 * short_deadline(scene.runtime))
    await scene.engine.complete(ahead, "cancelled" if ahead.aborted else "succeeded")
    return sent


_STALLS = ("accepted", "promoted", "left-in-the-queue")


@contract(level="must", needs={"admission_deadline"}, cases=_STALLS)
async def unstarted_prompt_meets_its_deadline(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that is due and does not start ends at its deadline, and not before.

    It is signalled or, if it was promoted and starts after all, its run is aborted.

    Incident: a prompt's clock stopped in the queue and never started again. The engine lost the prompt, and
    its client waited for days.
    Fix: run the clock whenever no run is ahead, and tell the engine when you give up.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.submit
    """
    deadline = short_deadline(runtime)
    scene = await Scene.open(world, runtime, HostSettings(deadline=deadline))
    sent = await (scene.accepted() if case == "accepted" else _queue_behind_a_long_run(scene))
    if case == "promoted":
        await scene.engine.promote(sent.submission)
    await world.sleep(deadline / 2)
    if not world.journal.events("engine.abort"):  # time behind a run that the host gave up on may count
        await scene.is_in(sent, "accepted")
    await world.sleep(1.5 * deadline)
    scene.announced_once(sent, (await scene.is_in(sent, "failed", "cancelled")).state)
    if case == "promoted":
        await scene.aborted(await scene.engine.start(sent.submission))
    else:
        await scene.signalled(sent)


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
    scene = await Scene.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    sent = await scene.accepted()
    await scene.pause()
    writes = scene.on_writes(hold())
    await writes.reached(timeout=2 * short_deadline(runtime))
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
