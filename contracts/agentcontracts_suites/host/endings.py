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
from .journal import Send
from .shapes import value_of
from .steps import Sent, Setup, short_deadline
from .vocabulary import ENDINGS, Ending, HostSettings


@contract(level="must", cases=ENDINGS)
async def prompt_ends_as_its_run_does(world: World, runtime: HostDriver, case: Ending) -> None:
    """Each prompt of a run is announced once at its start, and once at its end, with the run's outcome.

    The result says the same, after a restart too.

    Incident: if the host takes any run's end for a success, a run that the provider has refused shows as
    done.
    Fix: map each outcome to its own state, for every prompt that the run consumed.
    Reference: agentcontracts_reference.host.run:Run.end
    """
    setup = await Setup.open(world, runtime)
    first, run = await setup.running()
    joined = await setup.follow_up()
    await setup.engine.join(run, joined.submission)
    await setup.engine.start_tool(run)
    for sent in (first, joined):
        await setup.is_in(sent, "in_flight")
    await setup.engine.complete(run, case)
    for sent in (first, joined):
        await setup.is_in(sent, case)
        expect(setup.events("started", sent), f"start events for {sent.request.text!r}").count(1)
        setup.announced_once(sent, case)
    await world.restart()
    for sent in (first, joined):
        await setup.is_in(sent, case)


@contract(level="should", cases={"quarantined": True, "no-run-handle": False})
async def unprovable_run_still_ends_its_prompt(world: World, runtime: HostDriver, has_a_handle: bool) -> None:
    """A prompt whose run has ended, and can never be proven settled, is failed or cancelled.

    Incident: if the host holds each end back until its proof, a quarantined run has no end, and the client's
    spinner turns until the next deploy.
    Fix: when the engine cannot tell, keep the bytes but end the prompt.
    Reference: agentcontracts_reference.host.run:Run.end
    """
    setup = await Setup.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    sent = await setup.accepted()
    run = await setup.run(sent, handle=has_a_handle)
    await setup.engine.start_tool(run)
    await setup.engine.end(run, "cancelled")
    if has_a_handle:
        await setup.engine.quarantine(run)
    await world.until(lambda: setup.events("ended", sent))
    await setup.is_in(sent, "failed", "cancelled")


@contract(level="must", needs={"store"}, cases={"writes-fail-for-a-while": False, "crash-mid-write": True})
async def announced_end_is_on_record(world: World, runtime: HostDriver, crashes_mid_write: bool) -> None:
    """An end that cannot be written yet is written later, and a restart takes back no end that was told.

    Incident: one failed write can kill the host's writer. Runs go on ending, and no client hears of it.
    Fix: keep a record until it has landed, try again by yourself, and tell clients only then.
    Reference: agentcontracts_reference.host.ledger:Ledger.keep_flushing
    """
    setup = await Setup.open(world, runtime)
    sent, run = await setup.running()
    await setup.pause()
    writes = setup.on_writes(hold() if crashes_mid_write else fail())
    await setup.engine.complete(run)
    await writes.reached()
    await setup.pause()
    if not crashes_mid_write:
        writes.lift()
        await world.until(lambda: setup.events("ended", sent))
        expect(setup.events("ended", sent), "terminal events, once writes work again").count(1)
    told = [line.event.state for line in setup.events("ended", sent) if line.event.state]
    world.crash()
    writes.lift()
    await world.restart()
    await (setup.is_in(sent, told[0]) if told else setup.result(sent))


@contract(
    level="must",
    cases=("accepted", "queued", "running", "overdue"),
    case_needs={"overdue": {"admission_deadline"}},
)
async def crash_leaves_no_prompt_open(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that a crash left open is failed or cancelled by the successor, which serves new ones.

    One that had not started may be submitted again instead.

    Incident: if a successor loads its records and leaves them as they are, clients poll for ever for prompts
    that no engine knows of.
    Fix: end each open record at startup.
    Reference: agentcontracts_reference.host.session:Session.recover
    """
    setup = await Setup.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    sent = await (setup.queued() if case == "queued" else setup.accepted())
    run = await setup.run(sent) if case == "running" else None
    await setup.pause()
    if case == "overdue":
        writes = setup.on_writes(crash(after=True))
        await writes.reached(timeout=2 * short_deadline(runtime))
        await world.settle()
        writes.lift()
    await world.restart()
    setup.owner = await setup.connect()
    if run:
        await setup.engine.prove(run)  # it died with the process, which a host may want confirmed
    await world.sleep(2 * short_deadline(runtime))
    if run or len(setup.engine.given(sent.request.text)) == 1:
        await setup.is_in(sent, "failed", "cancelled")
        await setup.serves_another()
        await setup.is_in(sent, "failed", "cancelled")


async def _obey_a_signal(setup: Setup, queued: Sent | None) -> None:
    await setup.pause()
    if queued and queued.submission.signalled and not queued.submission.will_not_start:
        await setup.engine.remove(queued.submission)


@contract(level="must", cases={"alone": False, "with-a-queue": True})
async def abort_stops_the_run(world: World, runtime: HostDriver, has_a_queue: bool) -> None:
    """An abort says that a turn was running, and aborts that run. A queued prompt is withdrawn, or stays due.

    Incident: if the stop button marks every prompt cancelled and tells the engine nothing, the agent goes on
    editing files, and then works through the queue.
    Fix: abort the run by its handle, and signal each prompt that you end.
    Reference: agentcontracts_reference.host.session:Session.abort
    """
    setup = await Setup.open(world, runtime)
    sent, run = await setup.running()
    queued = await setup.follow_up() if has_a_queue else None
    await setup.pause()  # or a host may not know of the run yet
    abort = start(runtime.abort(setup.owner))
    await setup.aborted(run)
    await _obey_a_signal(setup, queued)
    await setup.engine.complete(run, "cancelled")
    await _obey_a_signal(setup, queued)  # a host may turn to the queue only once the run has ended
    expect(await value_of(abort), "whether a turn was running").equals(True)
    await setup.is_in(sent, "cancelled")
    if queued and queued.submission.will_not_start:
        await setup.is_in(queued, "cancelled")
        queued = None
    elif queued:
        await setup.is_in(queued, "accepted")
    following = queued or await setup.accepted()
    run = await setup.run(following)
    await setup.pause()
    check(not run.aborted, expected="the abort does not reach the next run", observed="that was aborted too")
    await setup.engine.complete(run)
    await setup.is_in(following, "succeeded")


@contract(level="should", cases=("abort", "stop"))
async def withdrawn_prompt_does_not_run_on(world: World, runtime: HostDriver, case: str) -> None:
    """If a prompt's run starts just after an abort or a stop has ended the prompt, that run is aborted.

    An abort may instead leave a promoted prompt open, as it may a queued one.

    Incident: once the engine has promoted the prompt, the signal comes too late. The client can see
    "cancelled" while the agent does all that it has been asked.
    Fix: when a run starts, abort it if every prompt that it carries has ended.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.follow_engine
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.queued()
    await setup.engine.promote(sent.submission)
    call = start(runtime.abort(setup.owner) if case == "abort" else runtime.stop())
    await setup.pause()
    run = await setup.engine.start(sent.submission)
    await setup.engine.let_return(sent.submission)
    if case == "stop":
        await world.until(lambda: call.done or run.aborted)
    if case == "stop" or (await setup.result(sent)).state in ENDINGS:
        await setup.aborted(run)


async def _offer_a_prompt(setup: Setup) -> Submission | None:
    request = setup.request()
    start(setup.runtime.prompt(setup.owner, request))
    await setup.pause()
    return next(iter(setup.engine.given(request.text)), None)


@contract(level="must", cases={"run-obeys": True, "run-never-ends": False})
async def stop_aborts_the_run(world: World, runtime: HostDriver, run_obeys: bool) -> None:
    """A stop aborts the run, leaves no later prompt with the engine, and succeeds even if the run goes on.

    It may first give the run time to finish.

    Incident: if shutdown closes the sockets and leaves the agent running, a frame that is still in a buffer
    can begin another turn, which nobody can see or stop.
    Fix: refuse new prompts first, then abort the run, and wait a bounded time for its end.
    Reference: agentcontracts_reference.host.session:Session.stop
    """
    setup = await Setup.open(world, runtime)
    sent, run = await setup.running()
    stop = start(runtime.stop())
    await world.until(lambda: stop.done or run.aborted)
    await setup.aborted(run)
    meanwhile = await _offer_a_prompt(setup)
    if run_obeys:
        await setup.engine.complete(run, "cancelled")
    if meanwhile:
        await world.until(lambda: stop.done or meanwhile.signalled)
        await setup.pause()
        check(
            meanwhile.signalled, expected="a prompt taken during the stop is signalled", observed="it is not"
        )
        await setup.engine.let_return(meanwhile)
    await succeed(stop)
    late = await _offer_a_prompt(setup)
    check(late is None, expected="no prompt is submitted after the stop", observed="one was")
    if run_obeys:
        await world.restart()
        await setup.is_in(sent, "cancelled", "failed")


@contract(level="should")
async def stalled_client_holds_up_nobody(world: World, runtime: HostDriver) -> None:
    """While a send to one client never returns, another hears of its prompt's end, and a stop succeeds.

    The first stop may raise, to say that a client missed something.

    Incident: a laptop can go to sleep with its socket open. A shutdown that waits to flush that socket waits
    until the supervisor kills the process.
    Fix: give each connection an outbox of its own, and bound the wait for them at a stop.
    Reference: agentcontracts_reference.host.host:Host.stop
    """
    setup = await Setup.open(world, runtime)
    asleep = setup.owner
    _, run = await setup.running()
    awake = await setup.connect()
    later = await setup.queued(on=awake, follow_up=True)
    await setup.engine.let_return(later.submission)
    await setup.engine.join(run, later.submission)
    await setup.pause()
    stall = world.inject(
        "transport.send", hang(), times=None, where=Send.where(lambda e: e.connection == asleep)
    )
    await setup.engine.complete(run)
    await stall.reached()
    ends = partial(setup.transport.delivered, awake, "ended", later.id)
    await world.until(ends)
    expect(ends(), "terminal events to the other client").count(1)
    if not (await attempt(runtime.stop())).returned:
        await succeed(runtime.stop())


@contract(level="should", needs={"uploads"})
async def new_session_starts_afresh(world: World, runtime: HostDriver) -> None:
    """After a switch the host serves uploads and prompts, and replays nothing of the old session.

    Incident: if the replay buffer belongs to the process, a new session opens with the last one's events.
    Fix: make all that is the session's anew, and keep only the quota.
    Reference: agentcontracts_reference.host.host:Host.switch_session
    """
    setup = await Setup.open(world, runtime)
    _, run = await setup.running()
    await setup.engine.complete(run)
    await setup.pause()
    await succeed(runtime.switch_session())
    setup.owner = await setup.connect()
    if "capabilities" in runtime.features:
        past = await value_of(runtime.replay(setup.owner, ()))
        expect([event.kind for event in past if event.kind != "other"], "the new session's replay").equals([])
    new, run = await setup.running(await setup.stage())
    await setup.engine.complete(run)
    await setup.is_in(new, "succeeded")
    setup.announced_once(new, "succeeded")
    await setup.released(because="the run has settled")
    setup.needs("capabilities")  # without `replay`, the incident itself has not been looked for
