"""Receipts, and the client references that make a prompt safe to send again."""

from dataclasses import replace

from pytest_agentcontracts import World, attempt, check, contract, expect, fail, hold, start

from .driver import HostDriver
from .journal import Submit
from .shapes import checked, value_of
from .steps import Sent, Setup, check_refused, short_deadline
from .vocabulary import Result

_MOMENTS = ("in-preflight", "in-flight", "after-the-end", "outcome-uncertain", "after-a-restart")


async def _repeat_in_preflight(setup: Setup, sent: Sent) -> None:
    repeat = start(setup.runtime.prompt(await setup.connect(), sent.request))
    await setup.pause()
    check(
        not repeat.done,
        expected="the repeat waits for the first prompt's receipt, as that prompt may yet be refused",
        observed=f"it did not: {repeat.outcome}" if repeat.done else "",
    )
    expect(setup.world.journal.events(Submit), "submissions").count(1)
    await setup.engine.accept(sent.submission)
    await setup.receipt(sent)
    check_refused(await attempt(repeat), "the repeat", "conflict")


async def _repeat_later(setup: Setup, sent: Sent, moment: str) -> None:
    await setup.engine.accept(sent.submission)
    run = await setup.run(await setup.receipt(sent))
    if moment == "after-the-end":
        await setup.engine.complete(run)
    elif moment == "outcome-uncertain":
        await setup.engine.start_tool(run)
        await setup.engine.end(run, "cancelled")
    elif moment == "after-a-restart":
        await setup.world.restart()
        setup.owner = await setup.connect()
    await setup.pause()
    await setup.refuses_prompt(sent.request, "the repeat", "conflict")


@contract(level="must", needs={"references"}, cases=_MOMENTS)
async def repeated_reference_conflicts(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that repeats a client reference is a `conflict`, though not before the first one's receipt.

    It is not submitted. With the feature `uploads`, the first prompt's bytes stay with the first prompt.

    Incident: a client loses its receipt and sends the prompt again. If the host finds the upload spent and
    says `unavailable`, the client uploads afresh under a new reference, and the work is done twice.
    Fix: claim the reference before the first wait, and test it before the uploads.
    Reference: agentcontracts_reference.host.session:Session.refuse_repeat
    """
    setup = await Setup.open(world, runtime)
    uploads = [await setup.stage()] if "uploads" in runtime.features else []
    sent = await setup.send(*uploads, reference="order-17")
    if case == "in-preflight":
        await _repeat_in_preflight(setup, sent)
    else:
        await _repeat_later(setup, sent, case)
    if uploads and case == "after-the-end":
        await setup.released(because="the first prompt's run has settled")
    elif uploads and case != "after-a-restart":
        await setup.keeps(sent, because="the first prompt still owns them")


@contract(level="must", needs={"references"})
async def result_is_found_by_reference(world: World, runtime: HostDriver) -> None:
    """A client that lost its receipt finds the prompt's id and state by its reference, on a new connection.

    It does so after a restart too.

    Incident: a client that had lost its connection could not ask what had become of its prompt. Sending it
    again risked doing the work twice.
    Fix: index results by reference, for the session and not for the connection.
    Reference: agentcontracts_reference.host.session:Session.find
    Source: https://github.com/Yeachan-Heo/gajae-code/issues/2930
    https://github.com/Yeachan-Heo/gajae-code/issues/3032
    """
    setup = await Setup.open(world, runtime)
    sent, run = await setup.running(reference="order-17")
    await setup.queued(reference="order-18", follow_up=True)
    await setup.disconnect(setup.owner)
    again = await setup.connect()

    async def found(reference: str) -> Result | None:
        await setup.pause()
        result: Result | None = await value_of(runtime.find(again, reference))
        return result and replace(result, code=None, text="")

    expect(await found("order-17"), "the result by reference").equals(Result(sent.id, "in_flight"))
    await setup.engine.complete(run)
    expect(await found("order-17"), "the result by reference").equals(Result(sent.id, "succeeded"))
    expect(await found("order-19"), "the result for a reference that was never used").equals(None)
    await world.restart()
    again = await setup.connect()
    expect(await found("order-17"), "the result after a restart").equals(Result(sent.id, "succeeded"))


async def _is_called_off(setup: Setup, sent: Sent) -> None:
    """Check that a refused prompt does no work: its submission is signalled, or else its run is aborted."""
    await setup.world.sleep(short_deadline(setup.runtime))  # the host may be backing off from the store
    if sent.submission.signalled:
        await setup.engine.let_return(sent.submission)
    else:
        run = await setup.run(sent)
        await setup.aborted(run)
        await setup.engine.complete(run, "cancelled")


@contract(level="must", needs={"store"}, cases={"write-held": True, "write-fails": False})
async def receipt_follows_the_durable_write(world: World, runtime: HostDriver, write_is_held: bool) -> None:
    """A prompt has a receipt only once a restart would find it. One that is refused does not run.

    Incident: if the host replies and then writes, a crash leaves the client polling an id that nobody knows.
    Fix: await the acceptance write before the receipt, and refuse the prompt if it fails.
    Reference: agentcontracts_reference.host.session:Session.admit
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.send()
    # Optional, since a host may have written ahead of the submission. The restart judges that design too.
    writes = setup.on_writes(hold() if write_is_held else fail(), optional=True)
    await setup.engine.accept(sent.submission)
    await setup.pause()
    if not sent.call.done:
        writes.lift()
    await attempt(sent.call)
    outcome = checked(sent.call)
    if not outcome.returned:
        check(bool(writes.fired), expected="an accepted prompt has a receipt", observed=str(outcome))
        writes.lift()
        await _is_called_off(setup, sent)
        await setup.serves_another()
        return
    sent.id = outcome.value
    world.crash()
    writes.lift()
    await world.restart()
    await setup.result(sent)
