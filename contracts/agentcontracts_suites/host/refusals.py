"""Prompts that the engine refuses, and errors that only look like a refusal."""

from pytest_agentcontracts import Call, World, attempt, check, contract, expect, fail, start

from .driver import HostDriver
from .journal import ProofRequest
from .shapes import checked, value_of
from .steps import HOUR, Setup, check_refused, short_deadline
from .vocabulary import HostSettings, Prompt, Refused, Result

_UPLOADS = {"uploads"}
_ENGINES_WORDS = ("No model is selected", "models.toml")


async def _turn_down(setup: Setup, request: Prompt, how: str) -> Call[str]:
    if how == "submit-raises":
        broken = setup.world.inject("engine.submit", fail())
        call = start(setup.runtime.prompt(setup.owner, request))
        await broken.reached()
        await setup.world.until(lambda: call.done or setup.engine.submissions)
        for repeated in setup.engine.submissions:
            await setup.engine.let_fail(repeated)
        return call
    sent = await setup.send(text=request.text, reference=request.reference)
    if how == "never-started":
        await setup.engine.refuse(sent.submission)
        await setup.engine.let_return(sent.submission)
    else:
        await setup.engine.let_fail(sent.submission)
    return sent.call


def _has_ended(result: Result | None, way: str) -> None:
    state = result.state if result else "unknown"
    check(state in ("failed", "cancelled"), expected=f"{way} leads to a failure", observed=f"it is {state}")


@contract(level="must", needs=_UPLOADS)
async def refused_queued_prompt_fails_alone(world: World, runtime: HostDriver) -> None:
    """A queued prompt that the engine refuses fails, and gives back its own bytes. The others go on.

    Incident: with no model set, a queued prompt can be dropped without a run. It stays open, and takes the
    next prompt's success for its own.
    Fix: report a refusal for one submission, and end just that prompt.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.follow_engine
    """
    setup = await Setup.open(world, runtime)
    _, ahead = await setup.running()
    refused = await setup.follow_up(await setup.stage())
    later = await setup.follow_up(await setup.stage())
    await setup.engine.complete(ahead)
    await setup.engine.refuse(refused.submission)
    await setup.is_in(refused, "failed")
    await setup.keeps(later, because="one prompt was refused and the other is still queued")
    await setup.engine.complete(await setup.run(later))
    await setup.is_in(later, "succeeded")
    await setup.is_in(refused, "failed")
    await setup.released(because="the later prompt's run has settled")


@contract(
    level="should",
    cases={
        "fails-with-a-code": ("submission", "no_model"),
        "fails-without": ("submission", None),
        "refused-with-a-code": ("refusal", "no_model"),
        "refused-without": ("refusal", None),
        "run-fails-with-a-code": ("run", "no_model"),
        "run-fails-without": ("run", None),
    },
)
async def failure_hides_the_engines_words(
    world: World, runtime: HostDriver, case: tuple[str, str | None]
) -> None:
    """A failed prompt shows the error's code, or else a generic one, and none of the engine's text.

    Incident: an engine's error can quote a path on the server, and the host passes it to every client.
    Fix: log the message; store and send the code.
    Reference: agentcontracts_reference.host.ledger:Record
    """
    source, code = case
    setup = await Setup.open(world, runtime)
    sent = await setup.queued()
    if source == "run":
        await setup.engine.complete(await setup.run(sent), "failed", code)
    elif source == "refusal":
        await setup.engine.refuse(sent.submission, code)
    else:
        await setup.engine.let_fail(sent.submission, code)
    result = await setup.is_in(sent, "failed")
    shown = [
        result.code or "",
        result.text,
        *(line.event.text for line in setup.events("ended", sent)),
    ]
    for words in _ENGINES_WORDS:
        expect(" ".join(shown), "what the client is shown").lacks(words)
    if code:
        expect(result.code, "the result's code").equals(code)
    check(bool(result.code), expected="the result has a generic code", observed="it has none")


@contract(level="must", cases=("never-started", "submission-fails", "submit-raises"))
async def preflight_failure_reaches_the_client(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that the engine turns down before accepting it is refused, or has a receipt and has failed.

    With the feature `references`, a repeat of its client reference is a conflict only if the reference leads
    to that failure. A host may repeat a call that raised.

    Incident: if only an acceptance wakes the waiting request, it hangs when no model is set, and so does each
    repeat.
    Fix: end the preflight on any answer from the engine, and give the reference back with the refusal.
    Reference: agentcontracts_reference.host.session:Session.admit
    """
    setup = await Setup.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    request = setup.request(reference="order-17" if "references" in runtime.features else None)
    call = await _turn_down(setup, request, case)
    await attempt(call)
    if checked(call).returned:
        await setup.pause()
        _has_ended(await value_of(runtime.result(setup.owner, call.outcome.value)), "its receipt")
    if request.reference:
        before = len(setup.engine.submissions)
        repeat = start(runtime.prompt(setup.owner, request))
        await setup.pause()
        if len(setup.engine.submissions) == before:
            outcome = await attempt(repeat)
            check_refused(outcome, "a repeat that is not submitted")
            # Any other refusal tells the client that nothing is under way, so that it can try again.
            if isinstance(outcome.error, Refused) and outcome.error.kind == "conflict":
                _has_ended(await value_of(runtime.find(setup.owner, request.reference)), "its reference")


_ORDERS = ("submission-pending", "submission-returned", "returned-after-promotion", "never-queued")


@contract(level="must", needs=_UPLOADS, cases=_ORDERS)
async def refusal_waits_for_the_submission(world: World, runtime: HostDriver, case: str) -> None:
    """After "never started", even twice, the bytes are released once, when the submission has also ended.

    Incident: if the refusal and the submission's end each release the bytes, the gauge drifts down until the
    quota admits twice what it should.
    Fix: collect both facts, and release through a charge that can be spent only once.
    Reference: agentcontracts_reference.host.custody:Custody
    """
    setup = await Setup.open(world, runtime)
    admit = setup.accepted if case == "never-queued" else setup.queued
    sent = await admit(await setup.stage())
    if case == "returned-after-promotion":
        await setup.engine.promote(sent.submission)
    if case != "submission-pending":
        await setup.engine.let_return(sent.submission)
        await setup.keeps(sent, because="the engine may yet run the prompt")
    await setup.engine.refuse(sent.submission)
    await setup.engine.refuse(sent.submission)
    await setup.is_in(sent, "failed")
    if case == "submission-pending":
        await setup.keeps(sent, because="the submission has not returned")
        await setup.engine.let_return(sent.submission)
    await setup.released(because="the prompt never started and its submission has returned")
    setup.announced_once(sent, "failed")
    await setup.serves_another()


@contract(level="must", needs=_UPLOADS)
async def refusal_after_start_is_ignored(world: World, runtime: HostDriver) -> None:
    """Once a prompt's run has started, "never started" changes nothing.

    Incident: a stale refusal can fail a prompt that is running. The client sends it again, and both run.
    Fix: accept a refusal only in the phases before the start.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.queued(await setup.stage())
    run = await setup.run(sent)
    await setup.engine.refuse(sent.submission)
    await setup.is_in(sent, "in_flight")
    await setup.engine.end(run)
    await setup.keeps(sent, because="its run is not proven settled")
    await setup.engine.prove(run)
    await setup.is_in(sent, "succeeded")
    await setup.released(because="its run has settled")


@contract(level="must", needs=_UPLOADS)
async def lookalike_error_is_no_proof(world: World, runtime: HostDriver) -> None:
    """An untyped error fails the prompt but releases nothing, even if it has a refusal's words and code.

    Incident: a host matches the text "no model". If an extension raises the same words after the engine has
    taken the images, they are released while in use.
    Fix: take only the typed report as proof. Without one, keep the bytes.
    Reference: agentcontracts_reference.host.custody:Custody.submission_failed
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.queued(await setup.stage())
    await setup.engine.let_fail(sent.submission, "no_model")
    await setup.is_in(sent, "failed")
    await setup.keeps(sent, because="an error does not prove that the engine let go of them")
    await attempt(runtime.stop())
    await setup.wait(HOUR)
    await setup.keeps(sent, because="a stop proves no more than the error did")
    expect(world.journal.events(ProofRequest), "requests for proof, with no run to ask about").none()


@contract(level="must", needs=_UPLOADS)
async def late_refusal_keeps_the_first_error(world: World, runtime: HostDriver) -> None:
    """A typed refusal that follows the submission's failure releases the bytes, and leaves the result alone.

    Incident: if the host forgets a prompt when it fails, the proof that comes next finds nobody, and the
    bytes leak. A careless fix overwrites the error that the client has already seen.
    Fix: track the result and the bytes apart, and forget a prompt when both are closed.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.follow_engine
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.queued(await setup.stage())
    await setup.engine.let_fail(sent.submission, "extension_failed")
    first = await setup.is_in(sent, "failed")
    await setup.keeps(sent, because="an error does not prove that the engine let go of them")
    await setup.engine.refuse(sent.submission, "no_model")
    await setup.released(because="the prompt never started and its submission has ended")
    expect((await setup.is_in(sent, "failed")).code, "the result's code").equals(first.code)
    setup.announced_once(sent, "failed")


@contract(level="must", needs=_UPLOADS, cases={"after-a-refusal": True, "after-an-error": False})
async def later_run_cannot_revive_a_failed_prompt(
    world: World, runtime: HostDriver, was_refused: bool
) -> None:
    """A failed prompt stays failed if the engine later runs it, and its bytes are released just once.

    Incident: a stale queue entry can be promoted. The prompt goes from failed to succeeded after its client
    has acted on the failure, and the run's end releases the bytes a second time.
    Fix: terminal states have no way out.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    setup = await Setup.open(world, runtime)
    sent = await setup.queued(await setup.stage())
    await setup.engine.let_fail(sent.submission)
    if was_refused:
        await setup.engine.refuse(sent.submission)
    await setup.is_in(sent, "failed")
    run = await setup.run(sent)
    await setup.is_in(sent, "failed")
    if not was_refused:
        await setup.keeps(sent, because="a run is reading them")
    await setup.engine.complete(run)
    await setup.is_in(sent, "failed")
    setup.announced_once(sent, "failed")
    await setup.released(because="the run has settled")
