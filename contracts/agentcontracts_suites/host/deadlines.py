"""Deadlines, and how a run's end reaches its clients."""

from pytest_agentcontracts import World, check, contract, expect, fail, hold

from .driver import HostDriver
from .engine import Run
from .journal import Abort, Send, Submit
from .steps import Sent, Setup, short_deadline
from .vocabulary import Ending, HostSettings


async def _overdue(world: World, runtime: HostDriver, *, tools: int) -> tuple[Setup, Sent, Run]:
    setup = await Setup.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    uploads = [await setup.stage()] if "uploads" in runtime.features else []
    sent, run = await setup.running(*uploads)
    for tool in ("shell", "grep")[:tools]:
        await setup.engine.start_tool(run, tool)
    await setup.wait(1.5 * short_deadline(runtime))  # a host may look at its deadlines only now and then
    return setup, sent, run


@contract(level="must", needs={"run_deadline"})
async def unproven_end_stays_private(world: World, runtime: HostDriver) -> None:
    """An overdue run that ends while a tool is unproven stays in flight, until proof makes it cancelled.

    Incident: a client that hears "cancelled" sends the prompt again, while the first run's tool may still be
    writing to the same files.
    Fix: hold the end back until the run is proven settled.
    Reference: agentcontracts_reference.host.run:Run.end
    """
    setup, sent, run = await _overdue(world, runtime, tools=1)
    await setup.engine.end(run, "cancelled")
    await setup.is_in(sent, "in_flight")
    expect(setup.events("ended", sent), "terminal events before the proof").none()
    expect(world.journal.events(Abort), "aborts while the tool runs").none()
    if sent.uploads:
        await setup.keeps(sent, because="a tool is still running")
    await setup.engine.prove(run)
    await setup.is_in(sent, "cancelled")
    setup.announced_once(sent, "cancelled")
    if sent.uploads:
        await setup.released(because="the run has settled")


@contract(level="must", needs={"run_deadline"})
async def unproven_end_is_recoverable(world: World, runtime: HostDriver) -> None:
    """After a restart, a prompt whose end was still unproven is not reported a success, nor submitted again.

    Incident: if recovery resubmits whatever is in flight, a migration can run twice.
    Fix: a prompt that may have had effects fails as interrupted. Its client decides what comes next.
    Reference: agentcontracts_reference.host.session:Session.recover
    """
    setup, sent, run = await _overdue(world, runtime, tools=1)
    await setup.engine.end(run, "cancelled")
    await setup.pause()
    await world.restart()
    for wait in (0, 2 * short_deadline(runtime)):
        await world.sleep(wait)
        await setup.is_in(sent, "in_flight", "failed", "cancelled")
        expect(world.journal.events(Submit), "submissions").count(1)


@contract(level="must", needs={"run_deadline"}, cases={"one-tool": 1, "two-tools": 2, "no-tool": 0})
async def deadline_waits_for_the_tool_boundary(world: World, runtime: HostDriver, tools: int) -> None:
    """A deadline that passes while tools run aborts that run once, when none of them is running.

    Incident: the deadline can cut off an edit halfway, and leave a file that is neither old nor new.
    Fix: note that the run is overdue, and abort when no tool is running.
    Reference: agentcontracts_reference.host.run:Run.abort_between_tools
    """
    setup, _, run = await _overdue(world, runtime, tools=tools)
    while run.tools:
        await setup.pause()
        expect(world.journal.events(Abort), "aborts while a tool runs").none()
        await setup.engine.end_tool(run)
    # A host may count the tool's end as progress, and give the run one more deadline.
    await world.until(lambda: run.aborted, timeout=2 * short_deadline(runtime))
    await setup.pause()
    aborts = world.journal.events(Abort)
    expect(aborts, "aborts once no tool is running").count(1)
    expect(aborts[0].run, "the run that was aborted").equals(run.handle)


async def _queue_behind_a_long_run(setup: Setup) -> Sent:
    ahead = await setup.engine.start()
    sent = await setup.follow_up()
    await setup.keep_busy(ahead, 1.5 * short_deadline(setup.runtime))
    await setup.engine.complete(ahead, "cancelled" if ahead.aborted else "succeeded")
    return sent


_STALLS = ("accepted", "promoted", "left-in-the-queue")


@contract(level="must", needs={"admission_deadline"}, cases=_STALLS)
async def unstarted_prompt_meets_its_deadline(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that is due and does not start ends at its deadline, and not before.

    It is signalled or, if it was promoted and starts after all, its run is aborted.

    Incident: if a prompt's clock stops in the queue and the engine loses the prompt, its client waits for
    days.
    Fix: run the clock whenever no run is ahead, and tell the engine when you give up.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.submit
    """
    deadline = short_deadline(runtime)
    setup = await Setup.open(world, runtime, HostSettings(deadline=deadline))
    sent = await (setup.accepted() if case == "accepted" else _queue_behind_a_long_run(setup))
    if case == "promoted":
        await setup.engine.promote(sent.submission)
    await world.sleep(deadline / 2)
    if not world.journal.events(Abort):  # time behind a run that the host gave up on may count
        await setup.is_in(sent, "accepted")
    await world.sleep(1.5 * deadline)
    setup.announced_once(sent, (await setup.is_in(sent, "failed", "cancelled")).state)
    if case == "promoted":
        await setup.aborted(await setup.engine.start(sent.submission))
    else:
        await setup.signalled(sent)


@contract(level="must", needs={"admission_deadline", "store"}, cases={"no-tool": False, "a-tool-runs": True})
async def deadline_races_the_start(world: World, runtime: HostDriver, a_tool_runs: bool) -> None:
    """When a run starts while the deadline's write is under way, one of the two wins outright.

    If the start wins there is one start event, and the prompt ends as its run does. If the deadline wins
    there is no start event, and the run is aborted. Either way: one terminal event, and at most one abort.

    Incident: if the deadline's handler goes on after its write without looking again, a client can hear
    "started", then "failed: never started", then "cancelled".
    Fix: look at the prompt's phase again after every wait.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    setup = await Setup.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    sent = await setup.accepted()
    await setup.pause()
    writes = setup.on_writes(hold())
    await writes.reached(timeout=2 * short_deadline(runtime))
    run = await setup.run(sent)
    if a_tool_runs:
        await setup.engine.start_tool(run)
    writes.lift()
    await setup.pause()
    if a_tool_runs:
        await setup.engine.end_tool(run)
        await setup.pause()
    outcome: Ending = "cancelled" if a_tool_runs or run.aborted else "succeeded"
    await setup.engine.complete(run, outcome)
    await setup.pause()

    starts = setup.events("started", sent)
    expect(starts, "start events").at_most(1)
    expect(world.journal.events(Abort), "aborts").at_most(1)
    if starts:
        result = await setup.is_in(sent, outcome)
    else:
        result = await setup.is_in(sent, "failed", "cancelled")
        check(run.aborted, expected="the run of a prompt that has ended is aborted", observed="it ran on")
    setup.announced_once(sent, result.state)


@contract(level="must")
async def sibling_failure_hides_no_end(world: World, runtime: HostDriver) -> None:
    """When two prompts share a run and one's terminal event cannot be sent, the other's still is.

    Incident: if one loop publishes both ends and the first send raises, the second client waits for ever.
    Fix: contain a failed send to its own event.
    Reference: agentcontracts_reference.host.connections:Connections.publish
    """

    def is_an_end(line: Send) -> bool:
        return bool(line.connection == setup.owner and line.event.kind == "ended")

    setup = await Setup.open(world, runtime)
    first, run = await setup.running()
    second = await setup.follow_up()
    await setup.engine.join(run, second.submission)
    broken = world.inject("transport.send", fail(), where=Send.where(is_an_end))
    await setup.engine.complete(run)
    await broken.reached(timeout=runtime.reaction_time)
    await setup.is_in(first, "succeeded")
    await setup.is_in(second, "succeeded")
    setup.announced_once(second if Send.of(broken.fired[0]).event.prompt == first.id else first, "succeeded")
