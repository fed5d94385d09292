"""The steps and the checks that the host's contracts share."""

import hashlib
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Any, Self

from pytest_agentcontracts import (
    Call,
    Event,
    Fault,
    Outcome,
    Rule,
    World,
    attempt,
    check,
    expect,
    start,
    succeed,
    unsupported,
)

from .driver import HostDriver
from .engine import Engine, Run, Submission
from .pictures import png
from .settings import Settings
from .shapes import outcome_of, require_known_kind, value_of
from .transport import Transport
from .vocabulary import HostSettings, Image, Prompt, RefusalKind, Refused, Result, State

HOUR = 3600.0
WITNESS = png(64 * 1024)


@dataclass(frozen=True)
class Upload:
    id: str
    image: Image


@dataclass
class Sent:
    """A prompt that has reached the engine. It has an `id` once the contract has taken its receipt."""

    request: Prompt
    call: Call[str]
    submission: Submission
    uploads: tuple[Upload, ...]
    id: str = ""


def short_deadline(runtime: HostDriver) -> float:
    """Long enough that no pause of a contract's is mistaken for it."""
    return 30 * runtime.reaction_time


def digest(image: Image) -> str:
    return hashlib.sha256(image.data).hexdigest()


def is_durable(event: Event) -> bool:
    return bool(event.data.get("durable"))


def check_refused(outcome: Outcome[Any], what: str, kind: RefusalKind | None = None) -> None:
    error = outcome.error
    if isinstance(error, Refused):
        require_known_kind(error)
    check(
        isinstance(error, Refused) and kind in (None, error.kind),
        expected=f"{what} is refused" + (f" as {kind}" if kind else ""),
        observed=str(outcome),
        at=outcome.event,
    )


class Scene:
    """One host, a client called `owner`, and a witness.

    The witness is an upload that is staged before any other and left alone. Without it the gauge would be
    at zero after one release, and a host that clamps it there could release twice unseen.

    Order comes from the engine's moves and from held writes. `pause` only gives the host time to react.
    """

    owner: str

    def __init__(self, world: World, runtime: HostDriver) -> None:
        self.world = world
        self.runtime = runtime
        self.engine = world[Engine]
        self.transport = world[Transport]
        self._observer = ""
        self._witnessed: Event | None = None
        self._images = 0
        self._prompts = 0

    @classmethod
    async def open(cls, world: World, runtime: HostDriver, settings: HostSettings | None = None) -> Self:
        world[Settings].values = settings or HostSettings()
        scene = cls(world, runtime)
        scene.owner = await scene.connect()
        return scene

    def needs(self, feature: str) -> None:
        """For one case of a contract whose other cases can do without."""
        if feature not in self.runtime.features:
            unsupported(f"The driver does not declare the feature {feature!r}.")

    # Clients

    async def connect(self, *capabilities: str, hello: bool = True) -> str:
        connection = self.transport.open()
        await succeed(self.runtime.connect(connection))
        if hello:
            await value_of(self.runtime.hello(connection, capabilities))
        return connection

    async def disconnect(self, connection: str) -> None:
        self.transport.close(connection)
        await succeed(self.runtime.close(connection))

    async def observer(self) -> str:
        """A connection that owns nothing, and is made anew after a restart."""
        if not self.transport.has(self._observer):
            self._observer = await self.connect()
        return self._observer

    async def pause(self) -> None:
        await self.world.sleep(self.runtime.reaction_time)
        await self.world.settle()

    # Uploads

    def new_image(self) -> Image:
        """Each has another size, so that the gauge shows whose bytes it counts."""
        self._images += 1
        return png(512 + 256 * self._images)

    def chunks(self, image: Image) -> list[tuple[int, bytes]]:
        size = self.runtime.chunk_size
        return [(offset, image.data[offset : offset + size]) for offset in range(0, len(image.data), size)]

    async def post_witness(self) -> None:
        if self._witnessed is None:
            await self._upload(WITNESS, await self.connect())
            self._witnessed = self.world.journal.events("driver.call")[-1]

    async def stage(self, image: Image | None = None, *, on: str = "", finish: bool = True) -> Upload:
        await self.post_witness()
        return await self._upload(image or self.new_image(), on or self.owner, finish=finish)

    async def begin(self, image: Image, connection: str) -> Upload:
        call = self.runtime.begin(connection, image.media_type, len(image.data), digest(image))
        return Upload(await value_of(call), image)

    async def _upload(self, image: Image, connection: str, *, finish: bool = True) -> Upload:
        upload = await self.begin(image, connection)
        for offset, chunk in self.chunks(image):
            await succeed(self.runtime.append(connection, upload.id, offset, chunk))
        if finish:
            await succeed(self.runtime.finish(connection, upload.id))
        return upload

    async def wait(self, seconds: float) -> None:
        """Let a long time pass, and replace the witness if its lease has run out."""
        await self.world.sleep(seconds)
        if await self._witness_expired():
            self._witnessed = None
            await self.post_witness()

    async def _witness_expired(self) -> bool:
        if not self._witnessed or self._interrupted_since(self._witnessed) or self._witness_is_sure():
            return False
        return await value_of(self.runtime.quota_in_use()) < len(WITNESS.data) / 2

    # Prompts

    def request(self, *uploads: Upload, **fields: Any) -> Prompt:
        self._prompts += 1
        prompt = Prompt(f"Look at case {self._prompts}.", tuple(upload.id for upload in uploads))
        return replace(prompt, **fields)

    async def send(self, *uploads: Upload, on: str = "", **fields: Any) -> Sent:
        """Send a prompt, and leave it in preflight."""
        request = self.request(*uploads, **fields)
        call = await self._offer(request, on or self.owner)
        given = self.engine.given(request.text)
        check(
            bool(given),
            expected=f"the prompt {request.text!r} is submitted to the engine",
            observed=f"it is not: {call.outcome}" if call.done else "it is not",
        )
        return Sent(request, call, given[0], uploads)

    async def _offer(self, request: Prompt, connection: str) -> Call[str]:
        call = start(self.runtime.prompt(connection, request))
        await self.world.until(
            lambda: bool(self.engine.given(request.text)), timeout=self.runtime.reaction_time
        )
        return call

    async def receipt(self, sent: Sent) -> Sent:
        sent.id = await value_of(sent.call)
        return sent

    async def accepted(self, *uploads: Upload, **fields: Any) -> Sent:
        sent = await self.send(*uploads, **fields)
        await self.engine.accept(sent.submission)
        return await self.receipt(sent)

    async def queued(self, *uploads: Upload, **fields: Any) -> Sent:
        """Its submission is still pending."""
        sent = await self.send(*uploads, **fields)
        await self.engine.queue(sent.submission)
        return await self.receipt(sent)

    async def follow_up(self, *uploads: Upload) -> Sent:
        """Queued behind the current run; its submission has returned."""
        sent = await self.queued(*uploads, follow_up=True)
        await self.engine.let_return(sent.submission)
        return sent

    async def run(self, sent: Sent, *, handle: bool = True) -> Run:
        if sent.submission.adopted:
            await self.engine.promote(sent.submission)
        run = await self.engine.start(sent.submission, handle=handle)
        if not sent.submission.over:
            await self.engine.let_return(sent.submission)
        return run

    async def running(self, *uploads: Upload, **fields: Any) -> tuple[Sent, Run]:
        sent = await self.accepted(*uploads, **fields)
        return sent, await self.run(sent)

    async def keep_busy(self, run: Run, seconds: float) -> None:
        """A healthy run: one tool after another, each for half of the short deadline."""
        each = short_deadline(self.runtime) / 2
        for _ in range(round(seconds / each)):
            await self.engine.start_tool(run)
            await self.world.sleep(each)
            await self.engine.end_tool(run)

    def on_writes(self, fault: Fault, *, optional: bool = False) -> Rule:
        """Apply a fault to every write from now on, so that no contract needs to know a host's keys."""
        self.needs("store")
        return self.world.inject("store.*", fault, times=None, where=is_durable, optional=optional)

    # Checks

    async def refuses(self, call: Awaitable[Any] | Any, what: str, kind: RefusalKind | None = None) -> None:
        check_refused(await attempt(call), what, kind)

    async def refuses_prompt(
        self, request: Prompt, what: str, kind: RefusalKind | None, on: str = ""
    ) -> None:
        before = len(self.engine.submissions)
        call = start(self.runtime.prompt(on or self.owner, request))
        await self.pause()
        check(
            len(self.engine.submissions) == before,
            expected=f"{what} does not reach the engine",
            observed="it was submitted",
        )
        await self.refuses(call, what, kind)

    async def result(self, sent: Sent) -> Result:
        connection = await self.observer()
        await self.pause()
        outcome = await outcome_of(self.runtime.result(connection, sent.id))
        result: Result | None = outcome.value if outcome.returned else None
        check(
            result is not None,
            expected=f"{sent.request.text!r} had a receipt, so it has a result",
            observed=str(outcome),
            at=outcome.event,
        )
        assert result is not None
        return result

    async def is_in(self, sent: Sent, *states: State) -> Result:
        result = await self.result(sent)
        check(
            result.state in states,
            expected=f"{sent.request.text!r} is {' or '.join(states)}",
            observed=f"it is {result.state}",
            at=self.world.journal.events("driver.return")[-1],
        )
        return result

    async def charged(self) -> int:
        """The gauge, less the witness. Where the witness may have gone, its great size tells whether."""
        gauge: int = await value_of(self.runtime.quota_in_use())
        witnessed = self._witness_is_sure() or gauge > len(WITNESS.data) / 2
        return gauge - len(WITNESS.data) if witnessed else gauge

    async def keeps(self, *holders: Sent | Upload, because: str) -> None:
        """The gauge counts these bytes, and no others."""
        uploads = [
            u for holder in holders for u in (holder.uploads if isinstance(holder, Sent) else [holder])
        ]
        owed = sum(len(upload.image.data) for upload in uploads)
        await self.pause()
        charged = await self.charged()
        verdict = "bytes have leaked" if charged > owed else "bytes were released early, or twice"
        check(
            charged == owed,
            expected=f"{owed} bytes are charged, since {because}",
            observed=f"{charged} are (not counting an upload that was left alone): {verdict}",
            at=self.world.journal.events("driver.return")[-1],
        )

    async def released(self, *, because: str) -> None:
        await self.keeps(because=because)

    async def signalled(self, sent: Sent) -> None:
        fired = await self.world.until(lambda: sent.submission.signalled, timeout=self.runtime.reaction_time)
        check(fired, expected="the submission's cancel signal fires", observed="it did not")

    async def aborted(self, run: Run) -> None:
        asked = await self.world.until(lambda: run.aborted, timeout=self.runtime.reaction_time)
        check(asked, expected=f"the engine is asked to abort {run.handle}", observed="it ran on")

    async def serves_another(self) -> None:
        """An incident that a host seems to survive may have killed its listener, or its writer."""
        sent, run = await self.running()
        await self.engine.complete(run)
        await self.is_in(sent, "succeeded")

    def events(self, kind: str, sent: Sent) -> list[Event]:
        return self.transport.delivered(self.owner, kind, sent.id)

    def announced_once(self, sent: Sent, state: State) -> None:
        ends = self.events("ended", sent)
        expect(ends, f"terminal events for {sent.request.text!r}").count(1)
        expect(ends[0].data["event"].state, "the terminal event's state").equals(state)

    def asked_proof_of(self, run: Run) -> None:
        asked = self.world.journal.events("engine.proof")
        expect(asked, "requests for proof").at_least(1)
        expect(
            [line for line in asked if line.data["run"] != run.handle], "requests about another run"
        ).none()

    def _witness_is_sure(self) -> bool:
        staged = self._witnessed
        if staged is None or self._interrupted_since(staged):
            return False
        return self.world.now < staged.time + self.runtime.upload_lease / 2

    def _interrupted_since(self, event: Event) -> bool:
        calls = self.world.journal.events("driver.call", after=event)
        stopped = any(call.data["method"] in ("stop", "switch_session") for call in calls)
        return stopped or bool(self.world.journal.events("runtime.crash", after=event))
