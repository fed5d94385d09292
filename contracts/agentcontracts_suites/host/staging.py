"""Uploads, from `begin` until a prompt redeems them."""

import math
from collections.abc import Sequence

from pytest_agentcontracts import (
    Outcome,
    World,
    attempt,
    check,
    contract,
    expect,
    start,
    succeed,
    unsupported,
)

from .driver import HostDriver
from .engine import Submission
from .pictures import padded, png
from .shapes import value_of
from .steps import BALLAST, Setup, Upload, check_refused, digest
from .vocabulary import HostSettings, Image, Refused

_UPLOADS = {"uploads"}


def _arrived_intact(submission: Submission, *images: Image) -> None:
    def describe(some: Sequence[Image]) -> list[str]:
        return [
            f"{image.media_type}, {len(image.data)} bytes, SHA-256 {digest(image)[:16]}" for image in some
        ]

    expect(describe(submission.images), "the images that the engine got").equals(describe(images))


async def _redeems(setup: Setup, *uploads: Upload) -> None:
    sent, run = await setup.running(*uploads)
    _arrived_intact(sent.submission, *(upload.image for upload in uploads))
    await setup.keeps(sent, because="a run is reading them")
    await setup.engine.complete(run)
    await setup.released(because="the run has settled")


@contract(level="must", needs=_UPLOADS)
async def large_image_arrives_intact(world: World, runtime: HostDriver) -> None:
    """An image above the frame limit reaches the engine byte for byte, and is released after settlement.

    Incident: a pasted screenshot can be larger than a frame, and the connection drops with the prompt.
    Fix: stage it in chunks, and let the prompt name the upload.
    Reference: agentcontracts_reference.host.uploads:Uploads.redeem
    """
    picture = png(runtime.frame_limit)
    whole_chunks = math.ceil((len(picture.data) + 64) / runtime.chunk_size) * runtime.chunk_size
    setup = await Setup.open(world, runtime, HostSettings(quota=4 * (whole_chunks + len(BALLAST.data))))
    listed = await value_of(runtime.hello(await setup.connect(hello=False), ()))
    expect(list(listed), "the operations listed").contains("begin")
    for size in (whole_chunks, whole_chunks + 1):  # the last chunk is full, then has one byte
        await _redeems(setup, await setup.stage(padded(picture, size)))


@contract(level="must", needs=_UPLOADS)
async def inline_images_arrive_intact(world: World, runtime: HostDriver) -> None:
    """Small images that come with the prompt reach the engine byte for byte, in their order.

    Incident: if staging replaces the old path, older clients' images are dropped without a word.
    Fix: give the engine one list, however its images came.
    Reference: agentcontracts_reference.host.host:Host.prompt
    """
    setup = await Setup.open(world, runtime)
    images = (setup.new_image(), setup.new_image())
    request = setup.request(inline=images)
    call = start(runtime.prompt(setup.owner, request))
    await setup.pause()
    refusal = call.outcome.error if call.done else None
    if isinstance(refusal, Refused) and refusal.kind == "unsupported":
        unsupported("The host takes only staged images, and says so.")
    given = setup.engine.given(request.text)
    expect(given, "submissions of the prompt").count(1)
    _arrived_intact(given[0], *images)
    await setup.engine.accept(given[0])
    await succeed(call)


def _taken_or_refused(outcome: Outcome[None], what: str) -> None:
    """Check that a failure is a `Refused`. Any other error would make the client send the same again."""
    if not outcome.returned:
        check_refused(outcome, what)


_FLAWS = ("wrong-sha256", "too-short", "too-long", "chunk-skipped", "chunk-repeated", "unfinished")


@contract(level="must", needs=_UPLOADS, cases=_FLAWS)
async def bad_upload_is_refused(world: World, runtime: HostDriver, case: str) -> None:
    """An upload that is not what was declared, or is not finished, never reaches the engine or stays charged.

    A repeated chunk may be ignored instead, if the image arrives intact.

    Incident: a chunk can go missing in a reconnect, and the model is paid to describe half a picture.
    Fix: check each chunk's offset, check the length and the hash in `finish`, and redeem only after it.
    Reference: agentcontracts_reference.host.uploads:Uploads.finish
    """
    setup = await Setup.open(world, runtime)
    await setup.stage_ballast()
    image = png(2 * runtime.chunk_size)
    first, second, *rest = chunks = setup.chunks(image)
    chunks = {"chunk-skipped": [first, *rest], "chunk-repeated": [first, first, second, *rest]}.get(
        case, chunks
    )
    size = len(image.data) + {"too-short": 1, "too-long": -1}.get(case, 0)
    sha256 = digest(BALLAST if case == "wrong-sha256" else image)

    upload = await value_of(runtime.begin(setup.owner, image.media_type, size, sha256))
    for offset, chunk in chunks:
        _taken_or_refused(await attempt(runtime.append(setup.owner, upload, offset, chunk)), "a bad chunk")
    if case != "unfinished":
        _taken_or_refused(await attempt(runtime.finish(setup.owner, upload)), "a bad upload")
    request = setup.request(Upload(upload, image))
    call = start(runtime.prompt(setup.owner, request))
    await setup.pause()

    if given := setup.engine.given(request.text):
        check(case == "chunk-repeated", expected="nothing reaches the engine", observed="it was submitted")
        _arrived_intact(given[0], image)
        return
    check_refused(await attempt(call), "the prompt")
    await attempt(runtime.discard(setup.owner, upload))
    await setup.released(because="the upload was discarded")


@contract(level="must", needs=_UPLOADS, cases={"discarded": False, "settled": True})
async def quota_is_enforced(world: World, runtime: HostDriver, is_redeemed: bool) -> None:
    """An upload past the quota is `over_quota`, at any of its steps, and succeeds once bytes are released.

    Incident: if only open uploads count, a client that redeems each at once can run the process out of
    memory.
    Fix: charge the declared size at `begin`, and carry that charge until the release.
    Reference: agentcontracts_reference.host.quota:Quota.charge
    """
    if not runtime.sets_quota:
        unsupported("The driver says that the host's quota cannot be set.")
    image = png(len(BALLAST.data) // 4)
    size = len(image.data)
    room = 8  # it leaves a host that counts each image twice over the room for one
    setup = await Setup.open(world, runtime, HostSettings(quota=len(BALLAST.data) + room * size + size // 2))
    first = await setup.stage(image)
    run, others = (await setup.running(first))[1] if is_redeemed else None, []
    while isinstance(tried := await setup.try_to_stage(image), Upload):
        others.append(tried)
        check(len(others) < room, expected="an upload past the quota is refused", observed="it was taken")
    check_refused(tried, "an upload past the quota", "over_quota")
    if run:
        await setup.engine.complete(run)
    else:
        await succeed(runtime.discard(setup.owner, first.id))
    await setup.pause()
    for upload in [*others, await setup.stage(image)]:
        await succeed(runtime.discard(setup.owner, upload.id))
    await setup.released(because="each upload was refused, discarded or settled")


async def _overrun(setup: Setup, image: Image) -> None:
    runtime = setup.runtime
    upload = await setup.begin(image, setup.owner)
    reserved = await setup.charged()
    sent = Image(image.media_type, image.data + bytes(2 * runtime.chunk_size))
    for offset, chunk in setup.chunks(sent):
        if not (await attempt(runtime.append(setup.owner, upload.id, offset, chunk))).returned:
            return
    await setup.pause()
    charged = await setup.charged()
    if charged >= len(sent.data) or (reserved and not charged):
        return
    check(  # the hash is that of the declared part, so it fits only if the rest was not kept
        (await attempt(runtime.finish(setup.owner, upload.id))).returned,
        expected="chunks past the declared size are refused, dropped or charged",
        observed=f"the host took {len(sent.data)} bytes, and charges {charged}",
    )


@contract(level="should", needs=_UPLOADS, cases=("overrun", "negative-size"))
async def declared_size_cannot_cheat_the_quota(world: World, runtime: HostDriver, case: str) -> None:
    """Chunks past the declared size are refused, dropped or charged, and a negative size makes no room.

    Incident: if the length is checked only in `finish`, a client with a wrong loop can declare one chunk,
    send thousands, and take the process's memory with the gauge near zero.
    Fix: check the size in `begin`, and each chunk against the room that is left.
    Reference: agentcontracts_reference.host.uploads:Uploads.append
    """
    setup = await Setup.open(world, runtime)
    await setup.stage_ballast()
    image = png(runtime.chunk_size)
    if case == "overrun":
        await _overrun(setup, image)
    else:
        await attempt(runtime.begin(setup.owner, image.media_type, -1024, digest(image)))
        await setup.released(because="nothing was staged")


@contract(level="must", needs=_UPLOADS)
async def upload_belongs_to_its_connection(world: World, runtime: HostDriver) -> None:
    """Another connection can neither redeem an upload nor discard it, and trying costs the owner nothing.

    Incident: if an upload's id is all that it takes, one client's screenshot can go out in another's prompt.
    Fix: look uploads up by owner and id.
    Reference: agentcontracts_reference.host.uploads:Uploads.redeem
    """
    setup = await Setup.open(world, runtime)
    upload = await setup.stage()
    other = await setup.connect()
    await setup.refuses_prompt(setup.request(upload), "another connection's prompt", "unavailable", on=other)
    await attempt(runtime.discard(other, upload.id))
    await _redeems(setup, upload)


@contract(level="must", needs=_UPLOADS)
async def upload_is_one_shot(world: World, runtime: HostDriver) -> None:
    """An upload is redeemed once; a second prompt that names it is `unavailable`.

    Incident: if two prompts share one charge, the first to end releases bytes that the second still reads.
    Fix: redeeming takes the upload out of staging, charge and all.
    Reference: agentcontracts_reference.host.uploads:Uploads.redeem
    """
    setup = await Setup.open(world, runtime)
    upload = await setup.stage()
    sent, run = await setup.running(upload)
    await setup.refuses_prompt(setup.request(upload, follow_up=True), "a second redemption", "unavailable")
    await attempt(runtime.discard(setup.owner, upload.id))
    await setup.keeps(sent, because="the first prompt's run is reading them")
    await setup.engine.complete(run)
    await setup.released(because="the run has settled")


@contract(
    level="must",
    needs=_UPLOADS,
    cases={"mixed-images": "mixed", "blank-reference": "blank"},
    case_needs={"blank-reference": {"references"}},
)
async def rejected_prompt_keeps_the_upload(world: World, runtime: HostDriver, case: str) -> None:
    """A prompt that is `invalid_input` spends no upload: it can still be redeemed, or discarded.

    Incident: if the host redeems before it validates, a typo costs the client a 20 MiB upload, and the bytes
    have no owner left to release them.
    Fix: redeem last.
    Reference: agentcontracts_reference.host.host:Host.prompt
    """
    setup = await Setup.open(world, runtime)
    wanted, unwanted = await setup.stage(), await setup.stage()
    flaw = {"inline": (setup.new_image(),)} if case == "mixed" else {"reference": "  "}
    await setup.refuses_prompt(setup.request(wanted, unwanted, **flaw), "the prompt", "invalid_input")
    await succeed(runtime.discard(setup.owner, unwanted.id))
    await _redeems(setup, wanted)


@contract(level="must", needs=_UPLOADS)
async def disconnect_drops_unredeemed_uploads(world: World, runtime: HostDriver) -> None:
    """A close releases its connection's uploads, finished or not, and a late `finish` is `gone`.

    Incident: a client in a reconnect loop can leave an upload behind each time, and fill the quota for all.
    Fix: drop a connection's uploads when it closes, and refuse its later frames.
    Reference: agentcontracts_reference.host.host:Host.close
    """
    setup = await Setup.open(world, runtime)
    await setup.stage()
    unfinished = await setup.stage(finish=False)
    await setup.disconnect(setup.owner)
    await setup.released(because="their connection has closed")
    await setup.refuses(runtime.finish(setup.owner, unfinished.id), "a finish after the close", "gone")
    await setup.released(because="a late finish brings nothing back")


@contract(level="must", needs=_UPLOADS)
async def several_images_redeem_together(world: World, runtime: HostDriver) -> None:
    """A prompt redeems all of its uploads, in its own order, or none of them.

    Incident: if the second of two uploads has expired, the first may be spent by then, and stay charged.
    Fix: check every upload before taking any.
    Reference: agentcontracts_reference.host.uploads:Uploads.redeem
    """
    setup = await Setup.open(world, runtime)
    first, spent = await setup.stage(), await setup.stage()
    await succeed(runtime.discard(setup.owner, spent.id))
    await setup.refuses_prompt(setup.request(first, spent), "a prompt with an unknown upload", "unavailable")
    await _redeems(setup, await setup.stage(), first)


@contract(level="must", needs=_UPLOADS, cases=("finished", "unfinished", "only-begun"))
async def abandoned_upload_expires(world: World, runtime: HostDriver, case: str) -> None:
    """An upload that is left alone for its whole lease is released, and can no longer be redeemed.

    Incident: a client can stay connected for days, and so does every image that its user has thought better
    of.
    Fix: give each upload a lease, which ends when a prompt redeems it.
    Reference: agentcontracts_reference.host.uploads:Uploads.begin
    """
    setup = await Setup.open(world, runtime)
    sent, run = await setup.running(await setup.stage())
    if case == "only-begun":
        abandoned = await setup.begin(setup.new_image(), setup.owner)
    else:
        abandoned = await setup.stage(finish=case == "finished")
    await setup.wait(runtime.upload_lease + runtime.reaction_time)
    await setup.keeps(sent, because="the lease has ended, and the redeemed upload is in use")
    await setup.engine.complete(run)
    await setup.released(because="the run has settled, and the other upload's lease has ended")
    await attempt(runtime.finish(setup.owner, abandoned.id))
    await setup.refuses_prompt(setup.request(abandoned), "an expired upload", None)
