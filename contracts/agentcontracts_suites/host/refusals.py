"""Prompts that the engine refuses, and errors that only look like a refusal."""

from pytest_agentcontracts import Call, World, attempt, check, contract, expect, fail, start

from .driver import HostDriver
from .scene import HOUR, Scene, check_refused, short_deadline
from .shapes import checked, value_of
from .vocabulary import HostSettings, Prompt, Refused, Result

_UPLOADS = {"uploads"}
_ENGINES_WORDS = ("No model is selected", "models.toml")


async def _turn_down(scene: Scene, request: Prompt, how: str) -> Call[str]:
    if how == "submit-raises":
        broken = scene.world.inject("engine.submit", fail())
        call = start(scene.runtime.prompt(scene.owner, request))
        await broken.reached()
        await scene.world.until(lambda: call.done or scene.engine.submissions)
        for repeated in scene.engine.submissions:
            await scene.engine.let_fail(repeated)
        return call
    sent = await scene.send(text=request.text, reference=request.reference)
    if how == "never-started":
        await scene.engine.refuse(sent.submission)
        await scene.engine.let_return(sent.submission)
    else:
        await scene.engine.let_fail(sent.submission)
    return sent.call


def _has_ended(result: Result | None, way: str) -> None:
    state = result.state if result else "unknown"
    check(state in ("failed", "cancelled"), expected=f"{way} leads to a failure", observed=f"it is {state}")


@contract(level="must", needs=_UPLOADS)
async def refused_queued_prompt_fails_alone(world: World, runtime: HostDriver) -> None:
    """A queued prompt that the engine refuses fails, and gives back its own bytes. The others go on.

    Incident: with no model set, a queued prompt was dropped without a run. It stayed open, and took the
    next prompt's success for its own.
    Fix: report a refusal for one submission, and end just that prompt.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.follow_engine
    """
    scene = await Scene.open(world, runtime)
    _, ahead = await scene.running()
    refused = await scene.follow_up(await scene.stage())
    later = await scene.follow_up(await scene.stage())
    await scene.engine.complete(ahead)
    await scene.engine.refuse(refused.submission)
    await scene.is_in(refused, "failed")
    await scene.keeps(later, because="one prompt was refused and the other is still queued")
    await scene.engine.complete(await scene.run(later))
    await scene.is_in(later, "succeeded")
    await scene.is_in(refused, "failed")
    await scene.released(because="the later prompt's run has settled")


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

    Incident: an engine's error quoted a path on the server, and the host passed it to every client.
    Fix: log the message; store and send the code.
    Reference: agentcontracts_reference.host.ledger:Record
    """
    source, code = case
    scene = await Scene.open(world, runtime)
    sent = await scene.queued()
    if source == "run":
        await scene.engine.complete(await scene.run(sent), "failed", code)
    elif source == "refusal":
        await scene.engine.refuse(sent.submission, code)
    else:
        await scene.engine.let_fail(sent.submission, code)
    result = await scene.is_in(sent, "failed")
    shown = [
        result.code or "",
        result.text,
        *(line.data["event"].text for line in scene.events("ended", sent)),
    ]
    for words in _ENGINES_WORDS:
        expect(" ".join(shown), "what the client is shown").lacks(words)
    if code:
        expect(result.code, "the result's code").equals(code)
    check(bool(result.code), expected="the result has a generic code", observed="it has none")


@contract(level="must", cases=("never-started", "submission-fails", "submit-raises"))
async def preflight_failure_reaches_the_client(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that the engine turns down before accepting it is refused, or has a receipt and has failed.

    A repeat of its client reference is a conflict only if the reference leads to that failure. A host may
    repeat a call that raised.

    Incident: only an acceptance woke the waiting request. With no model set it hung, and so did each repeat.
    Fix: end the preflight on any answer from the engine, and give the reference back with the refusal.
    Reference: agentcontracts_reference.host.session:Session.admit
    """
    scene = await Scene.open(world, runtime, HostSettings(deadline=short_deadline(runtime)))
    request = scene.request(reference="order-17" if "references" in runtime.features else None)
    call = await _turn_down(scene, request, case)
    await attempt(call)
    if checked(call).returned:
        await scene.pause()
        _has_ended(await value_of(runtime.result(scene.owner, call.outcome.value)), "its receipt")
    if request.reference:
        before = len(scene.engine.submissions)
        repeat = start(runtime.prompt(scene.owner, request))
        await scene.pause()
        if len(scene.engine.submissions) == before:
            outcome = await attempt(repeat)
            check_refused(outcome, "a repeat that is not submitted")
            # Any other refusal tells the client that nothing is under way, so that it can try again.
            if isinstance(outcome.error, Refused) and outcome.error.kind == "conflict":
                _has_ended(await value_of(runtime.find(scene.owner, request.reference)), "its reference")


_ORDERS = ("submission-pending", "submission-returned", "returned-after-promotion", "never-queued")


@contract(level="must", needs=_UPLOADS, cases=_ORDERS)
async def refusal_waits_for_the_submission(world: World, runtime: HostDriver, case: str) -> None:
    """After "never started", even twice, the bytes are released once, when the submission has also ended.

    Incident: the refusal and the submission's end each released the bytes. The gauge drifted down until
    the quota admitted twice what it should.
    Fix: collect both facts, and release through a charge that can be spent only once.
    Reference: agentcontracts_reference.host.custody:Custody
    """
    scene = await Scene.open(world, runtime)
    admit = scene.accepted if case == "never-queued" else scene.queued
    sent = await admit(await scene.stage())
    if case == "returned-after-promotion":
        await scene.engine.promote(sent.submission)
    if case != "submission-pending":
        await scene.engine.let_return(sent.submission)
        await scene.keeps(sent, because="the engine may yet run the prompt")
    await scene.engine.refuse(sent.submission)
    await scene.engine.refuse(sent.submission)
    await scene.is_in(sent, "failed")
    if case == "submission-pending":
        await scene.keeps(sent, because="the submission has not returned")
        await scene.engine.let_return(sent.submission)
    await scene.released(because="the prompt never started and its submission has returned")
    scene.announced_once(sent, "failed")
    await scene.serves_another()


@contract(level="must", needs=_UPLOADS)
async def refusal_after_start_is_ignored(world: World, runtime: HostDriver) -> None:
    """Once a prompt's run has started, "never started" changes nothing.

    Incident: a stale refusal failed a prompt that was running. The client sent it again, and both ran.
    Fix: accept a refusal only in the phases before the start.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.queued(await scene.stage())
    run = await scene.run(sent)
    await scene.engine.refuse(sent.submission)
    await scene.is_in(sent, "in_flight")
    await scene.engine.end(run)
    await scene.keeps(sent, because="its run is not proven settled")
    await scene.engine.prove(run)
    await scene.is_in(sent, "succeeded")
    await scene.released(because="its run has settled")


@contract(level="must", needs=_UPLOADS)
async def lookalike_error_is_no_proof(world: World, runtime: HostDriver) -> None:
    """An untyped error fails the prompt but releases nothing, even if it has a refusal's words and code.

    Incident: the host matched the text "no model". An extension raised the same words after the engine had
    taken the images, and they were released while in use.
    Fix: take only the typed report as proof. Without one, keep the bytes.
    Reference: agentcontracts_reference.host.custody:Custody.submission_failed
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.queued(await scene.stage())
    await scene.engine.let_fail(sent.submission, "no_model")
    await scene.is_in(sent, "failed")
    await scene.keeps(sent, because="an error does not prove that the engine let go of them")
    await attempt(runtime.stop())
    await scene.wait(HOUR)
    await scene.keeps(sent, because="a stop proves no more than the error did")
    expect(world.journal.events("engine.proof"), "requests for proof, with no run to ask about").none()


@contract(level="must", needs=_UPLOADS)
async def late_refusal_keeps_the_first_error(world: World, runtime: HostDriver) -> None:
    """A typed refusal that follows the submission's failure releases the bytes, and leaves the result alone.

    Incident: the host forgot a prompt when it failed, so the proof that came next found nobody, and the
    bytes leaked. The patch for that overwrote the error that the client had already seen.
    Fix: track the result and the bytes apart, and forget a prompt when both are closed.
    Reference: agentcontracts_reference.host.dispatcher:Dispatcher.follow_engine
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.queued(await scene.stage())
    await scene.engine.let_fail(sent.submission, "extension_failed")
    first = await scene.is_in(sent, "failed")
    await scene.keeps(sent, because="an error does not prove that the engine let go of them")
    await scene.engine.refuse(sent.submission, "no_model")
    await scene.released(because="the prompt never started and its submission has ended")
    expect((await scene.is_in(sent, "failed")).code, "the result's code").equals(first.code)
    scene.announced_once(sent, "failed")


@contract(level="must", needs=_UPLOADS, cases={"after-a-refusal": True, "after-an-error": False})
async def later_run_cannot_revive_a_failed_prompt(world: World, runtime: HostDriver, case: bool) -> None:
    """A failed prompt stays failed if the engine later runs it, and its bytes are released just once.

    Incident: a stale queue entry was promoted. The prompt went from failed to succeeded after its client
    had acted on the failure, and the run's end released the bytes a second time.
    Fix: terminal states have no way out.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    scene = await Scene.open(world, runtime)
    sent = await scene.queued(await scene.stage())
    await scene.engine.let_fail(sent.submission)
    if case:
        await scene.engine.refuse(sent.submission)
    await scene.is_in(sent, "failed")
    run = await scene.run(sent)
    await scene.is_in(sent, "failed")
    if not case:
        await scene.keeps(sent, because="a run is reading them")
    await scene.engine.complete(run)
    await scene.is_in(sent, "failed")
    scene.announced_once(sent, "failed")
    await scene.released(because="the run has settled")
