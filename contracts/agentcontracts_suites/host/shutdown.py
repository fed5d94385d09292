"""Contracts on aborts and stops. These end prompts, but do not show that the engine has freed the bytes."""

from pytest_agentcontracts import World, attempt, check, contract, expect, fail, hold, start, succeed

from .driver import HostDriver
from .engine import Run
from .journal import Abort
from .shapes import value_of
from .steps import HOUR, Sent, Setup

_UPLOADS = {"uploads"}


@contract(level="must", needs=_UPLOADS)
async def preflight_abort_keeps_the_bytes(world: World, runtime: HostDriver) -> None:
    """An abort before acceptance refuses the prompt and signals its submission, which keeps the bytes.

    It says that no turn was running, and stops no run.

    Incident: an abort can release the images while the submission is still resizing them.
    Fix: signal, and release when the submission returns.
    Reference: agentcontracts_reference.host.session:Session.abort
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.send(await setup.stage())
    expect(await value_of(runtime.abort(setup.owner)), "whether a turn was running").equals(False)
    await setup.signalled(sent)
    await setup.keeps(sent, because="the submission has not returned")
    await setup.engine.let_return(sent.submission)
    await setup.refuses(sent.call, "the aborted prompt", "busy")
    await setup.released(because="the abort forestalled the run and the submission has returned")
    expect(world.journal.events(Abort), "aborts of a run").none()


@contract(level="must", needs=_UPLOADS, cases={"after-acceptance": False, "acceptance-write-held": True})
async def shutdown_keeps_unadopted_bytes(world: World, runtime: HostDriver, write_is_held: bool) -> None:
    """A stop signals a submission that has no run yet, and keeps its bytes until it returns.

    Incident: if shutdown zeroes the session's charges, the next session can fill the quota while the old
    submission still holds its images.
    Fix: charges outlive their session, and are released by the same proof as ever.
    Reference: agentcontracts_reference.host.session:Session.stop
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.send(await setup.stage())
    writes = setup.on_writes(hold(), optional=True) if write_is_held else None
    await setup.engine.accept(sent.submission)
    await setup.pause()
    stop = start(runtime.stop())
    await setup.keeps(sent, because="the submission has not returned")
    if writes:
        writes.lift()
    await setup.signalled(sent)
    await setup.keeps(sent, because="the submission has not returned")
    await setup.engine.let_return(sent.submission)
    await succeed(stop)
    await setup.released(because="the stop forestalled the run and the submission has returned")


@contract(level="must", needs=_UPLOADS)
async def promotion_survives_shutdown(world: World, runtime: HostDriver) -> None:
    """A prompt that was promoted before a stop may still start; its bytes wait for that run's proof.

    Incident: if the host takes its stop for proof that nothing will start, a run can begin a moment later, on
    bytes that are already released.
    Fix: a signal forestalls only what the engine has not adopted. Go on listening after the stop.
    Reference: agentcontracts_reference.host.custody:Custody.adopted
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.queued(await setup.stage())
    await setup.engine.promote(sent.submission)
    first = start(runtime.stop())
    await setup.pause()
    await setup.engine.let_return(sent.submission)
    await setup.keeps(sent, because="a promoted prompt may still start")
    run = await setup.engine.start(sent.submission)
    await attempt(first)
    await attempt(runtime.stop())
    await setup.engine.end(run, "cancelled")
    await setup.keeps(sent, because="its run is not proven settled")
    setup.asked_proof_of(run)
    await setup.engine.prove(run)
    await setup.released(because="its run has settled")


async def _force_an_end(setup: Setup, sent: Sent, case: str) -> Run:
    run = await setup.run(sent)
    await setup.engine.start_tool(run)
    abort = start(setup.runtime.abort(setup.owner))
    await setup.pause()
    await setup.disconnect(setup.owner)
    await setup.engine.end(run, "cancelled")
    await attempt(abort)
    await setup.keeps(sent, because="a tool has outlived the run")
    if case == "tool-lasts-an-hour":
        await setup.wait(HOUR)
        await setup.engine.end(run, "cancelled")
    elif case == "tool-outlasts-two-stops":
        await succeed(setup.runtime.stop())
        await succeed(setup.runtime.stop())
    return run


async def _stop_during_the_start_write(setup: Setup, sent: Sent) -> Run:
    writes = setup.on_writes(hold(), optional=True)
    run = await setup.run(sent)
    await setup.engine.start_tool(run)
    await setup.pause()
    setup.transport.close(setup.owner)
    closing = start(setup.runtime.close(setup.owner))
    stop = start(setup.runtime.stop())
    await setup.pause()
    writes.lift()
    await succeed(closing)
    await succeed(stop)
    return run


_FORCED = ("tool-lasts-briefly", "tool-lasts-an-hour", "tool-outlasts-two-stops", "run-never-ends")


@contract(level="must", needs=_UPLOADS, cases=_FORCED)
async def forced_end_is_no_proof(world: World, runtime: HostDriver, case: str) -> None:
    """While a tool ignores its abort, no end, close, timeout or stop releases the bytes. A stop returns.

    Incident: the engine can give up on a deaf tool and report the run's end. If the host releases the images,
    the tool goes on reading them outside any quota.
    Fix: ask for proof of settlement by the run's handle, and release on that alone.
    Reference: agentcontracts_reference.host.run:Run
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.accepted(await setup.stage())
    if case == "run-never-ends":
        run = await _stop_during_the_start_write(setup, sent)
    else:
        run = await _force_an_end(setup, sent, case)
    await setup.keeps(sent, because="a tool is still running")
    setup.asked_proof_of(run)
    await setup.engine.prove(run)
    await setup.released(because="the run has settled")


_UNPROVABLE = ("quarantined", "quarantined-during-the-start-write", "no-run-handle", "asking-fails")


@contract(level="must", needs=_UPLOADS, cases=_UNPROVABLE)
async def unprovable_run_keeps_the_bytes(world: World, runtime: HostDriver, case: str) -> None:
    """The bytes of a run that can never be proven settled are kept for good.

    Incident: if the release sits in a `finally` after the wait for proof, "I cannot tell" counts as "yes".
    Fix: read the answer. Lost quota is visible and bounded; untracked memory is neither.
    Reference: agentcontracts_reference.host.run:Run
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.accepted(await setup.stage())
    writes = setup.on_writes(hold(), optional=True) if case == "quarantined-during-the-start-write" else None
    if case == "asking-fails":
        world.inject("engine.proof", fail())
    run = await setup.run(sent, handle=case != "no-run-handle")
    await setup.engine.start_tool(run)
    await setup.engine.end(run, "cancelled")
    if run.handle:
        await setup.engine.quarantine(run)
    if writes:
        await setup.pause()
        writes.lift()
    await setup.wait(HOUR)
    await setup.keeps(sent, because="nothing proves that the run has settled")
    await attempt(runtime.stop())
    await attempt(runtime.switch_session())
    await setup.keeps(sent, because="neither a stop nor a new session proves that the run has settled")


@contract(
    level="must", needs={"uploads", "store"}, cases={"then-a-restart": True, "then-a-new-session": False}
)
async def failed_terminal_write_fails_the_stop(
    world: World, runtime: HostDriver, then_restarts: bool
) -> None:
    """A stop does not succeed while a prompt's end cannot be written. The host repeats that write by itself.

    The stop may raise or go on trying. An earlier prompt's bytes are kept until its submission returns,
    across a session switch too.

    Incident: if the stop logs the write's error and reports a clean shutdown, the cancelled prompt comes back
    open, and its client never gets an end.
    Fix: keep each record until it has landed, and make the stop flush them.
    Reference: agentcontracts_reference.host.session:Session.stop
    """
    setup = await Setup.open(world, runtime)
    earlier = await setup.accepted(await setup.stage())
    queued = await setup.follow_up()
    await setup.pause()
    writes = setup.on_writes(fail(), optional=True)
    stop = start(runtime.stop())
    await setup.pause()
    await setup.engine.remove(queued.submission)
    await world.until(lambda: stop.done, timeout=30 * runtime.reaction_time)
    if stop.done and writes.fired:  # a host that writes nothing here is judged by the restart
        outcome = await attempt(stop)
        check(
            not outcome.returned,
            expected="the stop fails, since the queued prompt's end is not on record",
            observed="it succeeded",
            at=outcome.event,
        )
    writes.lift()
    if not (await attempt(stop)).returned:
        await succeed(runtime.stop())
    if then_restarts:
        await world.restart()
        await setup.is_in(queued, "cancelled", "failed")
        await setup.is_in(earlier, "cancelled", "failed")
        return
    await setup.signalled(earlier)
    await succeed(runtime.switch_session())
    await setup.keeps(earlier, because="the old session's submission has not returned")
    await setup.engine.let_return(earlier.submission)
    await setup.released(because="the stop forestalled the run and the submission has returned")


@contract(level="must", needs=_UPLOADS)
async def failed_stop_can_be_retried(world: World, runtime: HostDriver) -> None:
    """A stop that the transport fails says so and releases nothing; the next one finishes the job.

    A host may instead try the transport again within the first stop.

    Incident: if the host marks itself stopped before it is, a second stop returns at once, and the port stays
    open.
    Fix: make each step of a stop safe to repeat, and remember none as done that failed.
    Reference: agentcontracts_reference.host.host:Host.stop
    """
    setup = await Setup.open(world, runtime)
    sent, run = await setup.running(await setup.stage())
    broken = world.inject("transport.stop", fail())
    first = await attempt(runtime.stop())
    await broken.reached(timeout=runtime.reaction_time)
    await setup.keeps(sent, because="the run has not ended")
    if not first.returned:
        await succeed(runtime.stop())
    stopped = world.journal.events("transport.stop", where=lambda event: event.applied)
    expect(stopped, "stops of the transport that took effect, now that the host's has succeeded").at_least(1)
    await setup.keeps(sent, because="the run is not proven settled")
    await setup.engine.complete(run, "cancelled")
    await setup.released(because="the run has settled")
