"""Prompts that wait behind a run."""

from pytest_agentcontracts import World, contract, expect, unsupported

from .driver import HostDriver
from .journal import Abort
from .steps import Setup, short_deadline
from .vocabulary import HostSettings, State


@contract(level="must", cases={"still-queued": False, "already-promoted": True})
async def queued_is_not_finished(world: World, runtime: HostDriver, already_promoted: bool) -> None:
    """A prompt that the engine queued is still `accepted` when its submission returns.

    Incident: a host that thinks the engine idle can take the submission's return for the turn's end. The
    client sees success, and moves on from work that has not begun.
    Fix: let only the prompt's own run end it.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.queued()
    if already_promoted:
        await setup.engine.promote(sent.submission)
    await setup.engine.let_return(sent.submission)
    await setup.is_in(sent, "accepted")
    expect(setup.events("ended", sent), "terminal events").none()
    if not already_promoted:
        await setup.engine.promote(sent.submission)
    await setup.engine.complete(await setup.engine.start(sent.submission))
    await setup.is_in(sent, "succeeded")


@contract(level="must", needs={"uploads"}, cases={"own-run": False, "joins-a-run": True})
async def bytes_follow_the_consuming_run(world: World, runtime: HostDriver, joins_a_run: bool) -> None:
    """A queued prompt's bytes are kept until the run that consumes it settles, whatever ends before.

    Incident: if the end of any run releases every redeemed upload, the queue's too, the quota stops bounding
    memory just when prompts are piling up.
    Fix: move the charge to the prompt, and tie it to a run only when that run takes the prompt.
    Reference: agentcontracts_reference.host.run:Run.adopt
    """
    setup = await Setup.open(world, runtime)
    _, unrelated = await setup.running()
    sent = await setup.follow_up(await setup.stage())
    await setup.disconnect(setup.owner)
    await setup.engine.complete(unrelated)
    await setup.keeps(sent, because="the prompt is still in the engine's queue")
    if joins_a_run:
        run = await setup.engine.start()
        await setup.engine.join(run, sent.submission)
    else:
        run = await setup.run(sent)
    await setup.engine.end(run)
    await setup.keeps(sent, because="its run has ended, but is not proven settled")
    await setup.engine.prove(run)
    await setup.released(because="its run has settled")


@contract(level="must", needs={"uploads"})
async def removed_prompt_is_cancelled(world: World, runtime: HostDriver) -> None:
    """A prompt that is removed from the queue ends cancelled, and its bytes alone are released.

    Incident: no run will ever end a removed prompt, so its client can wait for ever, and its bytes leak.
    Fix: treat a removal as that prompt's end, and as proof that it will not start.
    Reference: agentcontracts_reference.host.custody:Custody.declined
    """
    setup = await Setup.open(world, runtime)
    await setup.running()
    removed = await setup.follow_up(await setup.stage())
    other = await setup.follow_up(await setup.stage())
    await setup.engine.remove(removed.submission)
    await setup.is_in(removed, "cancelled")
    await setup.is_in(other, "accepted")
    await setup.keeps(other, because="one prompt was removed and the other is still queued")
    await setup.engine.remove(other.submission)
    await setup.released(because="both prompts were removed")


@contract(level="must", needs={"admission_deadline"})
async def queued_follow_up_outlives_its_deadline(world: World, runtime: HostDriver) -> None:
    """Time in the queue behind a healthy run does not count against the admission deadline.

    Incident: a follow-up can time out behind a long task, and its deadline aborts that task.
    Fix: stop the prompt's clock while it waits for its turn.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.submit
    """
    deadline = short_deadline(runtime)
    setup = await Setup.open(world, runtime, HostSettings(deadline=deadline))
    healthy = await setup.engine.start()  # the engine's own, so that no prompt's deadline applies to it
    if "run_deadline" in runtime.features:
        # An abort with no follow-up in the queue is the run's own deadline, which is the host's right.
        await setup.keep_busy(healthy, 1.5 * deadline)
        await world.sleep(runtime.reaction_time)
        if world.journal.events(Abort):
            unsupported("the host bounds the length of every run, so no healthy run outlasts the deadline")
    sent = await setup.follow_up()
    await setup.keep_busy(healthy, 2.5 * deadline)
    await setup.is_in(sent, "accepted")
    expect(world.journal.events(Abort), "aborts").none()
    expect(world.journal.events("engine.signal"), "cancel signals").none()
    await setup.engine.complete(healthy)
    await setup.engine.complete(await setup.run(sent))
    await setup.is_in(sent, "succeeded")


@contract(level="must", cases={"runs": "succeeded", "is-removed": "cancelled"})
async def follow_up_has_a_durable_terminal(world: World, runtime: HostDriver, case: State) -> None:
    """A follow-up has one terminal state, and the same one after a restart.

    Incident: if follow-ups are tracked in memory only, finished ones come back as interrupted after a deploy,
    and clients send them again.
    Fix: give a follow-up the same record as any prompt.
    Reference: agentcontracts_reference.host.ledger:Ledger.flush
    """
    setup = await Setup.open(world, runtime)
    _, ahead = await setup.running()
    sent = await setup.follow_up()
    if case == "cancelled":
        await setup.engine.remove(sent.submission)
    await setup.engine.complete(ahead)
    if case == "succeeded":
        await setup.engine.complete(await setup.run(sent))
    await setup.is_in(sent, case)
    setup.announced_once(sent, case)
    await world.restart()
    await setup.is_in(sent, case)
