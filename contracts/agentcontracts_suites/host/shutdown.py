"""Aborts and stops: they end prompts, and prove nothing about bytes."""

from pytest_agentcontracts import World, attempt, check, contract, expect, fail, hold, start, succeed

from .driver import HostDriver
from .engine import Run
from .scene import HOUR, Scene, Sent
from .shapes import value_of

_UPLOADS = {"uploads"}


@contract(level="must", needs=_UPLOADS)
async def preflight_abort_keeps_the_bytes(world: World, runtime: HostDriver) -> None:
    """An abort before acceptance refuses the prompt and signals its submission, which keeps the bytes.

    It says that no turn was running, and stops no run.

    Incident: the abort released the images while the submission was still resizing them.
    Fix: signal, and release when the submission returns.
    Reference: agentcontracts_reference.host.session:Session.abort
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.send(await scene.stage())
    expect(await value_of(runtime.abort(scene.owner)), "whether a turn was running").equals(False)
    await scene.signalled(sent)
    await scene.keeps(sent, because="the submission has not returned")
    await scene.engine.let_return(sent.submission)
    await scene.refuses(sent.call, "the aborted prompt", "busy")
    await scene.released(because="the abort forestalled the run and the submission has returned")
    expect(world.journal.events("engine.abort"), "aborts of a run").none()


@contract(level="must", needs=_UPLOADS, cases={"after-acceptance": False, "acceptance-write-held": True})
async def shutdown_keeps_unadopted_bytes(world: World, runtime: HostDriver, case: bool) -> None:
    """A stop signals a submission that has no run yet, and keeps its bytes until it returns.

    Incident: shutdown zeroed the session's charges. The next session filled the quota while the old
    submission still held its images.
    Fix: charges outlive their session, and are released by the same proof as ever.
    Reference: agentcontracts_reference.host.session:Session.stop
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.send(await scene.stage())
    writes = scene.on_writes(hold(), optional=True) if case else None
    await scene.engine.accept(sent.submission)
    await scene.pause()
    stop = start(runtime.stop())
    await scene.keeps(sent, because="the submission has not returned")
    if writes:
        writes.lift()
    await scene.signalled(sent)
    await scene.keeps(sent, because="the submission has not returned")
    await scene.engine.let_return(sent.submission)
    await succeed(stop)
    await scene.released(because="the stop forestalled the run and the submission has returned")


@contract(level="must", needs=_UPLOADS)
async def promotion_survives_shutdown(world: World, runtime: HostDriver) -> None:
    """A prompt that was promoted before a stop may still start; its bytes wait for that run's proof.

    Incident: the host took its stop for proof that nothing would start. The run began a moment later, on
    bytes that were already released.
    Fix: a signal forestalls only what the engine has not adopted. Go on listening after the stop.
    Reference: agentcontracts_reference.host.custody:Custody.adopted
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.queued(await scene.stage())
    await scene.engine.promote(sent.submission)
    first = start(runtime.stop())
    await scene.pause()
    await scene.engine.let_return(sent.submission)
    await scene.keeps(sent, because="a promoted prompt may still start")
    run = await scene.engine.start(sent.submission)
    await attempt(first)
    await attempt(runtime.stop())
    await scene.engine.end(run, "cancelled")
    await scene.keeps(sent, because="its run is not proven settled")
    scene.asked_proof_of(run)
    await scene.engine.prove(run)
    await scene.released(because="its run has settled")


async def _force_an_end(scene: Scene, sent: Sent, case: str) -> Run:
    run = await scene.run(sent)
    await scene.engine.start_tool(run)
    abort = start(scene.runtime.abort(scene.owner))
    await scene.pause()
    await scene.disconnect(scene.owner)
    await scene.engine.end(run, "cancelled")
    await attempt(abort)
    await scene.keeps(sent, because="a tool has outlived the run")
    if case == "tool-lasts-an-hour":
        await scene.wait(HOUR)
        await scene.engine.end(run, "cancelled")
    elif case == "tool-outlasts-two-stops":
        await succeed(scene.runtime.stop())
        await succeed(scene.runtime.stop())
    return run


async def _stop_during_the_start_write(scene: Scene, sent: Sent) -> Run:
    writes = scene.on_writes(hold(), optional=True)
    run = await scene.run(sent)
    await scene.engine.start_tool(run)
    await scene.pause()
    scene.transport.close(scene.owner)
    closing = start(scene.runtime.close(scene.owner))
    stop = start(scene.runtime.stop())
    await scene.pause()
    writes.lift()
    await succeed(closing)
    await succeed(stop)
    return run


_FORCED = ("tool-lasts-briefly", "tool-lasts-an-hour", "tool-outlasts-two-stops", "run-never-ends")


@contract(level="must", needs=_UPLOADS, cases=_FORCED)
async def forced_end_is_no_proof(world: World, runtime: HostDriver, case: str) -> None:
    """While a tool ignores its abort, no end, close, timeout or stop releases the bytes. A stop returns.

    Incident: the engine gave up on a deaf tool and reported the run's end. The host released the images,
    and the tool went on reading them outside any quota.
    Fix: ask for proof of settlement by the run's handle, and release on that alone.
    Reference: agentcontracts_reference.host.run:Run
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.accepted(await scene.stage())
    if case == "run-never-ends":
        run = await _stop_during_the_start_write(scene, sent)
    else:
        run = await _force_an_end(scene, sent, case)
    await scene.keeps(sent, because="a tool is still running")
    scene.asked_proof_of(run)
    await scene.engine.prove(run)
    await scene.released(because="the run has settled")


_UNPROVABLE = ("quarantined", "quarantined-during-the-start-write", "no-run-handle", "asking-fails")


@contract(level="must", needs=_UPLOADS, cases=_UNPROVABLE)
async def unprovable_run_keeps_the_bytes(world: World, runtime: HostDriver, case: str) -> None:
    """The bytes of a run that can never be proven settled are kept for good.

    Incident: the release sat in a `finally` after the wait for proof, so "I cannot tell" counted as "yes".
    Fix: read the answer. Lost quota is visible and bounded; untracked memory is neither.
    Reference: agentcontracts_reference.host.run:Run
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.accepted(await scene.stage())
    writes = scene.on_writes(hold(), optional=True) if case == "quarantined-during-the-start-write" else None
    if case == "asking-fails":
        world.inject("engine.proof", fail())
    run = await scene.run(sent, handle=case != "no-run-handle")
    await scene.engine.start_tool(run)
    await scene.engine.end(run, "cancelled")
    if run.handle:
        await scene.engine.quarantine(run)
    if writes:
        await scene.pause()
        writes.lift()
    await scene.wait(HOUR)
    await scene.keeps(sent, because="nothing proves that the run has settled")
    await attempt(runtime.stop())
    await attempt(runtime.switch_session())
    await scene.keeps(sent, because="neither a stop nor a new session proves that the run has settled")


@contract(
    level="must", needs={"uploads", "store"}, cases={"then-a-restart": True, "then-a-new-session": False}
)
async def failed_terminal_write_fails_the_stop(world: World, runtime: HostDriver, case: bool) -> None:
    """A stop does not succeed while a prompt's end cannot be written. The host repeats that write by itself.

    The stop may raise or go on trying. An earlier prompt's bytes are kept until its submission returns,
    across a session switch too.

    Incident: the stop logged the write's error and reported a clean shutdown. The cancelled prompt came
    back open, and its client never got an end.
    Fix: keep each record until it has landed, and make the stop flush them.
    Reference: agentcontracts_reference.host.session:Session.stop
    """
    scene = await Scene.open(world, runtime)
    earlier = await scene.accepted(await scene.stage())
    queued = await scene.follow_up()
    await scene.pause()
    writes = scene.on_writes(fail(), optional=True)
    stop = start(runtime.stop())
    await scene.pause()
    await scene.engine.remove(queued.submission)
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
    if case:
        await world.restart()
        await scene.is_in(queued, "cancelled", "failed")
        await scene.is_in(earlier, "cancelled", "failed")
        return
    await scene.signalled(earlier)
    await succeed(runtime.switch_session())
    await scene.keeps(earlier, because="the old session's submission has not returned")
    await scene.engine.let_return(earlier.submission)
    await scene.released(because="the stop forestalled the run and the submission has returned")


@contract(level="must", needs=_UPLOADS)
async def failed_stop_can_be_retried(world: World, runtime: HostDriver) -> None:
    """A stop that the transport fails says so and releases nothing; the next one finishes the job.

    A host may instead try the transport again within the first stop.

    Incident: the host marked itself stopped before it was. The second stop returned at once, and the port
    stayed open.
    Fix: make each step of a stop safe to repeat, and remember none as done that failed.
    Reference: agentcontracts_reference.host.host:Host.stop
    """
    scene = await Scene.open(world, runtime)
    sent, run = await scene.running(await scene.stage())
    broken = world.inject("transport.stop", fail())
    first = await attempt(runtime.stop())
    await broken.reached(timeout=runtime.reaction_time)
    await scene.keeps(sent, because="the run has not ended")
    if not first.returned:
        await succeed(runtime.stop())
    stopped = world.journal.events("transport.stop", where=lambda event: event.applied)
    expect(stopped, "stops of the transport that took effect, now that the host's has succeeded").at_least(1)
    await scene.keeps(sent, because="the run is not proven settled")
    await scene.engine.complete(run, "cancelled")
    await scene.released(because="the run has settled")
