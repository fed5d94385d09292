"""Receipts, and the client references that make a prompt safe to send again."""

from dataclasses import replace

from pytest_agentcontracts import World, attempt, check, contract, expect, fail, hold, start

from .driver import HostDriver
from .scene import Scene, Sent, check_refused, short_deadline
from .shapes import checked, value_of
from .vocabulary import Result

_MOMENTS = ("in-preflight", "in-flight", "after-the-end", "outcome-uncertain", "after-a-restart")


async def _repeat_in_preflight(scene: Scene, sent: Sent) -> None:
    repeat = start(scene.runtime.prompt(await scene.connect(), sent.request))
    await scene.pause()
    check(
        not repeat.done,
        expected="the repeat waits for the first prompt's receipt, as that prompt may yet be refused",
        observed=f"it did not: {repeat.outcome}" if repeat.done else "",
    )
    expect(len(scene.engine.submissions), "the number of submissions").equals(1)
    await scene.engine.accept(sent.submission)
    await scene.receipt(sent)
    check_refused(await attempt(repeat), "the repeat", "conflict")


async def _repeat_later(scene: Scene, sent: Sent, moment: str) -> None:
    await scene.engine.accept(sent.submission)
    run = await scene.run(await scene.receipt(sent))
    if moment == "after-the-end":
        await scene.engine.complete(run)
    elif moment == "outcome-uncertain":
        await scene.engine.start_tool(run)
        await scene.engine.end(run, "cancelled")
    elif moment == "after-a-restart":
        await scene.world.restart()
        scene.owner = await scene.connect()
    await scene.pause()
    await scene.refuses_prompt(sent.request, "the repeat", "conflict")


@contract(level="must", needs={"references"}, cases=_MOMENTS)
async def repeated_reference_conflicts(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that repeats a client reference is a `conflict`, though not before the first one's receipt.

    It is not submitted, and the first prompt's bytes stay with the first prompt.

    Incident: a client lost its receipt and sent the prompt again. The host found the upload spent and said
    `unavailable`, so the client uploaded afresh under a new reference, and the work was done twice.
    Fix: claim the reference before the first wait, and test it before the uploads.
    Reference: agentcontracts_reference.host.session:Session.refuse_repeat
    """
    scene = await Scene.open(world, runtime)
    uploads = [await scene.stage()] if "uploads" in runtime.features else []
    sent = await scene.send(*uploads, reference="order-17")
    if case == "in-preflight":
        await _repeat_in_preflight(scene, sent)
    else:
        await _repeat_later(scene, sent, case)
    if uploads and case == "after-the-end":
        await scene.released(because="the first prompt's run has settled")
    elif uploads and case != "after-a-restart":
        await scene.keeps(sent, because="the first prompt still owns them")


@contract(level="must", needs={"references"})
async def result_is_found_by_reference(world: World, runtime: HostDriver) -> None:
    """A client that lost its receipt finds the prompt's id and state by its reference, on a new connection.

    It does so after a restart too.

    Incident: the connection dropped before the receipt. A repeat was a conflict, and nothing said with what.
    Fix: index results by reference, for the session and not for the connection.
    Reference: agentcontracts_reference.host.session:Session.find
    """
    scene = await Scene.open(world, runtime)
    sent, run = await scene.running(reference="order-17")
    await scene.queued(reference="order-18", follow_up=True)
    await scene.disconnect(scene.owner)
    again = await scene.connect()

    async def found(reference: str) -> Result | None:
        await scene.pause()
        result: Result | None = await value_of(runtime.find(again, reference))
        return result and replace(result, code=None, text="")

    expect(await found("order-17"), "the result by reference").equals(Result(sent.id, "in_flight"))
    await scene.engine.complete(run)
    expect(await found("order-17"), "the result by reference").equals(Result(sent.id, "succeeded"))
    expect(await found("order-19"), "the result for a reference that was never used").equals(None)
    await world.restart()
    again = await scene.connect()
    expect(await found("order-17"), "the result after a restart").equals(Result(sent.id, "succeeded"))


async def _is_called_off(scene: Scene, sent: Sent) -> None:
    """A signal keeps it from starting. Without one, its run has to be aborted."""
    await scene.world.sleep(short_deadline(scene.runtime))  # the host may be backing off from the store
    if sent.submission.signalled:
        await scene.engine.let_return(sent.submission)
    else:
        run = await scene.run(sent)
        await scene.aborted(run)
        await scene.engine.complete(run, "cancelled")


@contract(level="must", needs={"store"}, cases={"write-held": True, "write-fails": False})
async def receipt_follows_the_durable_write(world: World, runtime: HostDriver, case: bool) -> None:
    """A prompt has a receipt only once a restart would find it. One that is refused does not run.

    Incident: the host replied and then wrote. After a crash the client polled an id that nobody knew.
    Fix: await the acceptance write before the receipt, and refuse the prompt if it fails.
    Reference: agentcontracts_reference.host.session:Session.admit
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.send()
    # Optional, since a host may have written ahead of the submission. The restart judges that design too.
    writes = scene.on_writes(hold() if case else fail(), optional=True)
    await scene.engine.accept(sent.submission)
    await scene.pause()
    if not sent.call.done:
        writes.lift()
    await attempt(sent.call)
    outcome = checked(sent.call)
    if not outcome.returned:
        check(bool(writes.fired), expected="an accepted prompt has a receipt", observed=str(outcome))
        writes.lift()
        await _is_called_off(scene, sent)
        await scene.serves_another()
        return
    sent.id = outcome.value
    world.crash()
    writes.lift()
    await world.restart()
    await scene.result(sent)
