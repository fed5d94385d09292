"""Prompts that wait behind a run."""

from pytest_agentcontracts import World, contract, expect, unsupported

from .driver import HostDriver
from .scene import Scene, short_deadline
from .vocabulary import HostSettings, State


@contract(level="must", cases={"still-queued": False, "already-promoted": True})
async def queued_is_not_finished(world: World, runtime: HostDriver, case: bool) -> None:
    """A prompt that the engine queued is still `accepted` when its submission returns.

    Incident: the host thought the engine idle, so it took the submission's return for the turn's end. The
    client saw success, and moved on from work that had not begun.
    Fix: let only the prompt's own run end it.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.queued()
    if case:
        await scene.engine.promote(sent.submission)
    await scene.engine.let_return(sent.submission)
    await scene.is_in(sent, "accepted")
    expect(scene.events("ended", sent), "terminal events").none()
    if not case:
        await scene.engine.promote(sent.submission)
    await scene.engine.complete(await scene.engine.start(sent.submission))
    await scene.is_in(sent, "succeeded")


@contract(level="must", needs={"uploads"}, cases={"own-run": False, "joins-a-run": True})
async def bytes_follow_the_consuming_run(world: World, runtime: HostDriver, case: bool) -> None:
    """A queued prompt's bytes are kept until the run that consumes it settles, whatever ends before.

    Incident: the end of any run released every redeemed upload, the queue's too, so the quota stopped
    bounding memory just when prompts were piling up.
    Fix: move the charge to the prompt, and tie it to a run only when that run takes the prompt.
    Reference: agentcontracts_reference.host.run:Run.adopt
    """
    scene = await Scene.open(world, runtime)
    _, unrelated = await scene.running()
    sent = await scene.follow_up(await scene.stage())
    await scene.disconnect(scene.owner)
    await scene.engine.complete(unrelated)
    await scene.keeps(sent, because="the prompt is still in the engine's queue")
    if case:
        run = await scene.engine.start()
        await scene.engine.join(run, sent.submission)
    else:
        run = await scene.run(sent)
    await scene.engine.end(run)
    await scene.keeps(sent, because="its run has ended, but is not proven settled")
    await scene.engine.prove(run)
    await scene.released(because="its run has settled")


@contract(level="must", needs={"uploads"})
async def removed_prompt_is_cancelled(world: World, runtime: HostDriver) -> None:
    """A prompt that is removed from the queue ends cancelled, and its bytes alone are released.

    Incident: no run would ever end a removed prompt, so its client waited for ever and its bytes leaked.
    Fix: treat a removal as that prompt's end, and as proof that it will not start.
    Reference: agentcontracts_reference.host.custody:Custody.declined
    """
    scene = await Scene.open(world, runtime)
    await scene.running()
    removed = await scene.follow_up(await scene.stage())
    other = await scene.follow_up(await scene.stage())
    await scene.engine.remove(removed.submission)
    await scene.is_in(removed, "cancelled")
    await scene.is_in(other, "accepted")
    await scene.keeps(other, because="one prompt was removed and the other is still queued")


@contract(level="must", needs={"admission_deadline"})
async def queued_follow_up_outlives_its_deadline(world: World, runtime: HostDriver) -> None:
    """Time in the queue behind a healthy run does not count against the admission deadline.

    Incident: a follow-up timed out behind a long task, and its deadline aborted that task.
    Fix: stop the prompt's clock while it waits for its turn.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.submit
    """
    deadline = short_deadline(runtime)
    scene = await Scene.open(world, runtime, HostSettings(deadline=deadline))
    healthy = await scene.engine.start()  # the engine's own, so that no prompt's deadline applies to it
    if "run_deadline" in runtime.features:
        # An abort with no follow-up in the queue is the run's own deadline, which is the host's right.
        await scene.keep_busy(healthy, 1.5 * deadline)
        await world.sleep(runtime.reaction_time)
        if world.journal.events("engine.abort"):
            unsupported("the host bounds the length of every run, so no healthy run outlasts the deadline")
    sent = await scene.follow_up()
    await scene.keep_busy(healthy, 2.5 * deadline)
    await scene.is_in(sent, "accepted")
    expect(world.journal.events("engine.abort"), "aborts").none()
    expect(world.journal.events("engine.signal"), "cancel signals").none()
    await scene.engine.complete(healthy)
    await scene.engine.complete(await scene.run(sent))
    await scene.is_in(sent, "succeeded")


@contract(level="must", cases={"runs": "succeeded", "is-removed": "cancelled"})
async def follow_up_has_a_durable_terminal(world: World, runtime: HostDriver, case: State) -> None:
    """A follow-up has one terminal state, and the same one after a restart.

    Incident: follow-ups were tracked in memory only. After a deploy, finished ones came back as interrupted,
    and clients sent them again.
    Fix: give a follow-up the same record as any prompt.
    Reference: agentcontracts_reference.host.ledger:Ledger.flush
    """
    scene = await Scene.open(world, runtime)
    _, ahead = await scene.running()
    sent = await scene.follow_up()
    if case == "cancelled":
        await scene.engine.remove(sent.submission)
    await scene.engine.complete(ahead)
    if case == "succeeded":
        await scene.engine.complete(await scene.run(sent))
    await scene.is_in(sent, case)
    scene.announced_once(sent, case)
    await world.restart()
    await scene.is_in(sent, case)
