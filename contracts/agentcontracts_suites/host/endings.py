"""Whatever ends a prompt, its client learns the truth, and the engine stops working on it."""

from functools import partial

from pytest_agentcontracts import (
    World,
    attempt,
    check,
    contract,
    crash,
    expect,
    fail,
    hang,
    hold,
    start,
    succeed,
)

from .driver import HostDriver
from .engine import Submission
from .scene import Scene, Sent, short_deadline
from .shapes import value_of
from .vocabulary import ENDINGS, Ending, HostSettings


@contract(level="must", cases=ENDINGS)
async def prompt_ends_as_its_run_does(world: World, runtime: HostDriver, case: Ending) -> None:
    """Each prompt of a run is announced once at its start, and once at its end, with the run's outcome.

    The result says the same, after a restart too.

    Incident: the host took any run's end for a success. A run that the provider had refused showed as done.
    Fix: map each outcome to its own state, for every prompt that the run consumed.
    Reference: agentcontracts_reference.host.run:Run.end
    """
    scene = await Scene.open(world, runtime)
    first, run = await scene.running()
    joined = await scene.follow_up()
    await scene.engine.join(run, joined.submission)
    await scene.engine.start_tool(run)
    for sent in (first, joined):
        await scene.is_in(sent, "in_flight")
    await scene.engine.complete(run, case)
    for sent in (first, joined):
        await scene.is_in(sent, case)
        expect(scene.events("started", sent), f"start events for {sent.request.text!r}").count(1)
        scene.announced_once(sent, case)
    await world.restart()
    for sent in (first, joined):
        await scene.is_in(sent, case)


@contract(level="should", cases={"quarantined": True, "no-run-handle": False})
async def unprovable_run_still_ends_its_prompt(world: World, runtime: HostDriver, case: bool) -> None:
    """A prompt whose run has ended, and can never be proven settled, is failed or cancelled.

    Incident: the host held each end back until its proof. For a quarantined run none came, and the client's
    spinner turned until the next deploy.
    Fix: when the engine cannot tell, keep the bytes but end the prompt.
    Reference: agentcontracts_reference.host.run:Run.end
    """
    scene = await Scene.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    sent = await scene.accepted()
    run = await scene.run(sent, handle=case)
    await scene.engine.start_tool(run)
    await scene.engine.end(run, "cancelled")
    if case:
        await scene.engine.quarantine(run)
    await world.until(lambda: scene.events("ended", sent))
    await scene.is_in(sent, "failed", "cancelled")


@contract(level="must", needs={"store"}, cases={"writes-fail-for-a-while": False, "crash-mid-write": True})
async def announced_end_is_on_record(world: World, runtime: HostDriver, case: bool) -> None:
    """An end that cannot be written yet is written later, and a restart takes back no end that was told.

    Incident: one failed write killed the host's writer. Runs went on ending, and no client heard of it.
    Fix: keep a record until it has landed, try again by yourself, and tell clients only then.
    Reference: agentcontracts_reference.host.ledger:Ledger.keep_flushing
    """
    scene = await Scene.open(world, runtime)
    sent, run = await scene.running()
    await scene.pause()
    writes = scene.on_writes(hold() if case else fail())
    await scene.engine.complete(run)
    await writes.reached()
    await scene.pause()
    if not case:
        writes.lift()
        await world.until(lambda: scene.events("ended", sent))
        expect(scene.events("ended", sent), "terminal events, once writes work again").count(1)
    told = [line.data["event"].state for line in scene.events("ended", sent)]
    world.crash()
    writes.lift()
    await world.restart()
    await (scene.is_in(sent, told[0]) if told else scene.result(sent))


@contract(level="must", cases=("accepted", "queued", "running", "overdue"))
async def crash_leaves_no_prompt_open(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that a crash left open is failed or cancelled by the successor, which serves new ones.

    One that had not started may be submitted again instead.

    Incident: the successor loaded its records and left them as they were. Clients polled prompts that no
    engine knew of, for ever.
    Fix: end each open record at startup.
    Reference: agentcontracts_reference.host.session:Session.recover
    """
    scene = await Scene.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    sent = await (scene.queued() if case == "queued" else scene.accepted())
    run = await scene.run(sent) if case == "running" else None
    await scene.pause()
    if case == "overdue":
        scene.needs("admission_deadline")
        writes = scene.on_writes(crash(after=True))
        await writes.reached(timeout=2 * short_deadline(runtime))
        await world.settle()
        writes.lift()
    await world.restart()
    scene.owner = await scene.connect()
    if run:
        await scene.engine.prove(run)  # it died with the process, which a host may want confirmed
    await world.sleep(2 * short_deadline(runtime))
    if run or len(scene.engine.given(sent.request.text)) == 1:
        await scene.is_in(sent, "failed", "cancelled")
        await scene.serves_another()
        await scene.is_in(sent, "failed", "cancelled")


async def _obey_a_signal(scene: Scene, queued: Sent | None) -> None:
    await scene.pause()
    if queued and queued.submission.signalled and not queued.submission.will_not_start:
        await scene.engine.remove(queued.submission)


@contract(level="must", cases={"alone": False, "with-a-queue": True})
async def abort_stops_the_run(world: World, runtime: HostDriver, case: bool) -> None:
    """An abort says that a turn was running, and aborts that run. A queued prompt is withdrawn, or stays due.

    Incident: the stop button marked every prompt cancelled and told the engine nothing. The agent went on
    editing files, and then worked through the queue.
    Fix: abort the run by its handle, and signal each prompt that you end.
    Reference: agentcontracts_reference.host.session:Session.abort
    """
    scene = await Scene.open(world, runtime)
    sent, run = await scene.running()
    queued = await scene.follow_up() if case else None
    await scene.pause()  # or a host may not know of the run yet
    abort = start(runtime.abort(scene.owner))
    await scene.aborted(run)
    await _obey_a_signal(scene, queued)
    await scene.engine.complete(run, "cancelled")
    await _obey_a_signal(scene, queued)  # a host may turn to the queue only once the run has ended
    expect(await value_of(abort), "whether a turn was running").equals(True)
    await scene.is_in(sent, "cancelled")
    if queued and queued.submission.will_not_start:
        await scene.is_in(queued, "cancelled")
        queued = None
    elif queued:
        await scene.is_in(queued, "accepted")
    following = queued or await scene.accepted()
    run = await scene.run(following)
    await scene.pause()
    check(not run.aborted, expected="the abort does not reach the next run", observed="that was aborted too")
    await scene.engine.complete(run)
    await scene.is_in(following, "succeeded")


@contract(level="should", cases=("abort", "stop"))
async def withdrawn_prompt_does_not_run_on(world: World, runtime: HostDriver, case: str) -> None:
    """If a prompt's run starts just after an abort or a stop has ended the prompt, that run is aborted.

    An abort may instead leave a promoted prompt open, as it may a queued one.

    Incident: the engine had promoted the prompt, so the signal came too late. The client saw "cancelled"
    while the agent did all that it had been asked.
    Fix: when a run starts, abort it if every prompt that it carries has ended.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.follow_engine
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.queued()
    await scene.engine.promote(sent.submission)
    call = start(runtime.abort(scene.owner) if case == "abort" else runtime.stop())
    await scene.pause()
    run = await scene.engine.start(sent.submission)
    await scene.engine.let_return(sent.submission)
    if case == "stop":
        await world.until(lambda: call.done or run.aborted)
    if case == "stop" or (await scene.result(sent)).state in ENDINGS:
        await scene.aborted(run)


async def _offer_a_prompt(scene: Scene) -> Submission | None:
    request = scene.request()
    start(scene.runtime.prompt(scene.owner, request))
    await scene.pause()
    return next(iter(scene.engine.given(request.text)), None)


@contract(level="must", cases={"run-obeys": True, "run-never-ends": False})
async def stop_aborts_the_run(world: World, runtime: HostDriver, case: bool) -> None:
    """A stop aborts the run, leaves no later prompt with the engine, and succeeds even if the run goes on.

    It may first give the run time to finish.

    Incident: shutdown closed the sockets and left the agent running. A frame that was still in a buffer
    then began another turn, which nobody could see or stop.
    Fix: refuse new prompts first, then abort the run, and wait a bounded time for its end.
    Reference: agentcontracts_reference.host.session:Session.stop
    """
    scene = await Scene.open(world, runtime)
    sent, run = await scene.running()
    stop = start(runtime.stop())
    await world.until(lambda: stop.done or run.aborted)
    await scene.aborted(run)
    meanwhile = await _offer_a_prompt(scene)
    if case:
        await scene.engine.complete(run, "cancelled")
    if meanwhile:
        await world.until(lambda: stop.done or meanwhile.signalled)
        await scene.pause()
        check(
            meanwhile.signalled, expected="a prompt taken during the stop is signalled", observed="it is not"
        )
        await scene.engine.let_return(meanwhile)
    await succeed(stop)
    late = await _offer_a_prompt(scene)
    check(late is None, expected="no prompt is submitted after the stop", observed="one was")
    if case:
        await world.restart()
        await scene.is_in(sent, "cancelled", "failed")


@contract(level="should")
async def stalled_client_holds_up_nobody(world: World, runtime: HostDriver) -> None:
    """While a send to one client never returns, another hears of its prompt's end, and a stop succeeds.

    The first stop may raise, to say that a client missed something.

    Incident: a laptop went to sleep with its socket open. Shutdown waited to flush that socket until the
    supervisor killed the process.
    Fix: give each connection an outbox of its own, and bound the wait for them at a stop.
    Reference: agentcontracts_reference.host.host:Host.stop
    """
    scene = await Scene.open(world, runtime)
    asleep = scene.owner
    _, run = await scene.running()
    awake = await scene.connect()
    later = await scene.queued(on=awake, follow_up=True)
    await scene.engine.let_return(later.submission)
    await scene.engine.join(run, later.submission)
    await scene.pause()
    stall = world.inject("transport.send", hang(), times=None, where=lambda e: e.data["connection"] == asleep)
    await scene.engine.complete(run)
    await stall.reached()
    ends = partial(scene.transport.delivered, awake, "ended", later.id)
    await world.until(ends)
    expect(ends(), "terminal events to the other client").count(1)
    if not (await attempt(runtime.stop())).returned:
        await succeed(runtime.stop())


@contract(level="should", needs={"uploads"})
async def new_session_starts_afresh(world: World, runtime: HostDriver) -> None:
    """After a switch the host serves uploads and prompts, and replays nothing of the old session.

    Incident: the replay buffer belonged to the process, so a new session opened with the last one's events.
    Fix: make all that is the session's anew, and keep only the quota.
    Reference: agentcontracts_reference.host.host:Host.switch_session
    """
    scene = await Scene.open(world, runtime)
    _, run = await scene.running()
    await scene.engine.complete(run)
    await scene.pause()
    await succeed(runtime.switch_session())
    scene.owner = await scene.connect()
    if "capabilities" in runtime.features:
        past = await value_of(runtime.replay(scene.owner, ()))
        expect([event.kind for event in past if event.kind != "other"], "the new session's replay").equals([])
    new, run = await scene.running(await scene.stage())
    await scene.engine.complete(run)
    await scene.is_in(new, "succeeded")
    scene.announced_once(new, "succeeded")
    await scene.released(because="the run has settled")
