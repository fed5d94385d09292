"""The steps and the checks that the host's contracts share."""

import hashlib
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Any, Self

from pytest_agentcontracts import (
    Call,
    DriverCall,
    DriverReturn,
    Event,
    Fault,
    Outcome,
    Rule,
    Violation,
    World,
    attempt,
    check,
    expect,
    start,
    succeed,
    unsupported,
)

from ..common.events import is_durable_write
from .driver import HostDriver
from .engine import Engine, Run, Submission
from .journal import ProofRequest, Send
from .pictures import png
from .settings import Settings
from .shapes import outcome_of, require_known_kind, value_of
from .transport import Transport
from .vocabulary import HostSettings, Image, Prompt, RefusalKind, Refused, Result, State

HOUR = 3600.0
BALLAST = png(64 * 1024)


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
    """A deadline that a contract can wait out, but that is far longer than any `pause`."""
    return 30 * runtime.reaction_time


def digest(image: Image) -> str:
    return hashlib.sha256(image.data).hexdigest()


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


class Setup:
    """One host, with a connected client called `owner`.

    Before the first upload, this stages one large extra upload, the *ballast*, and leaves it alone. Without
    it the gauge would be at zero after one release. A host that never lets its gauge go below zero could
    then release the same bytes twice, and no contract would see it.

    Contracts fix the order of events by moving the engine and by holding writes, never by timing. `pause`
    only gives the host time to react.
    """

    owner: str

    def __init__(self, world: World, runtime: HostDriver) -> None:
        self.world = world
        self.runtime = runtime
        self.engine = world[Engine]
        self.transport = world[Transport]
        self._observer = ""
        self._ballast_staged: Event | None = None
        self.baseline = 0
        """The gauge with the ballast alone."""
        self._images = 0
        self._prompts = 0

    @classmethod
    async def open(cls, world: World, runtime: HostDriver, settings: HostSettings | None = None) -> Self:
        world[Settings].values = settings or HostSettings()
        setup = cls(world, runtime)
        setup.owner = await setup.connect()
        return setup

    def needs(self, feature: str) -> None:
        """End as unsupported without this feature. It is for a case that needs more than its contract."""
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
        """A connection for reading results. It owns nothing, and is opened again after a restart."""
        if not self.transport.has(self._observer):
            self._observer = await self.connect()
        return self._observer

    async def pause(self) -> None:
        await self.world.sleep(self.runtime.reaction_time)
        await self.world.settle()

    # Uploads

    def new_image(self) -> Image:
        """An image whose size no other has, so that the gauge shows whose bytes it counts."""
        self._images += 1
        return png(512 + 256 * self._images)

    def chunks(self, image: Image) -> list[tuple[int, bytes]]:
        size = self.runtime.chunk_size
        return [(offset, image.data[offset : offset + size]) for offset in range(0, len(image.data), size)]

    async def stage_ballast(self) -> None:
        if self._ballast_staged is None:
            await self._upload(BALLAST, await self.connect())
            self._ballast_staged = self.world.journal.events(DriverCall)[-1]
            self.baseline = self.baseline or await value_of(self.runtime.quota_in_use())

    async def stage(self, image: Image | None = None, *, on: str = "", finish: bool = True) -> Upload:
        await self.stage_ballast()
        return await self._upload(image or self.new_image(), on or self.owner, finish=finish)

    async def try_to_stage(self, image: Image) -> Upload | Outcome[Any]:
        """The upload, or the outcome of whichever of its steps failed. What is left of it is discarded."""
        runtime, size = self.runtime, len(image.data)
        outcome: Outcome[Any] = await attempt(
            runtime.begin(self.owner, image.media_type, size, digest(image))
        )
        if not outcome.returned:
            return outcome
        upload = Upload(outcome.value, image)
        for offset, chunk in self.chunks(image):
            if outcome.returned:
                outcome = await attempt(runtime.append(self.owner, upload.id, offset, chunk))
        if outcome.returned and (outcome := await attempt(runtime.finish(self.owner, upload.id))).returned:
            return upload
        await attempt(runtime.discard(self.owner, upload.id))
        return outcome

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
        """Let a long time pass, and replace the ballast if its lease has run out."""
        await self.world.sleep(seconds)
        if await self._ballast_expired():
            self._ballast_staged = None
            await self.stage_ballast()

    async def _ballast_expired(self) -> bool:
        if (
            not self._ballast_staged
            or self._interrupted_since(self._ballast_staged)
            or self._ballast_is_certain()
        ):
            return False
        return await value_of(self.runtime.quota_in_use()) < self.baseline / 2

    # Prompts

    def request(self, *uploads: Upload, **fields: Any) -> Prompt:
        self._prompts += 1
        prompt = Prompt(f"Look at case {self._prompts}.", tuple(upload.id for upload in uploads))
        return replace(prompt, **fields)

    async def send(self, *uploads: Upload, on: str = "", **fields: Any) -> Sent:
        """Send a prompt, and wait until the engine has it. The engine does not accept it yet."""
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
        """Send a prompt that the engine queues. Its submission has not returned yet."""
        sent = await self.send(*uploads, **fields)
        await self.engine.queue(sent.submission)
        return await self.receipt(sent)

    async def follow_up(self, *uploads: Upload) -> Sent:
        """Send a prompt that the engine queues behind the current run, and let its submission return."""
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
        """Keep a run healthy by running one tool after another, each for half of the short deadline."""
        each = short_deadline(self.runtime) / 2
        for _ in range(round(seconds / each)):
            await self.engine.start_tool(run)
            await self.world.sleep(each)
            await self.engine.end_tool(run)

    def on_writes(self, fault: Fault, *, optional: bool = False) -> Rule:
        """Apply a fault to every write from now on, so that no contract needs to know a host's keys."""
        self.needs("store")
        return self.world.inject("store.*", fault, times=None, where=is_durable_write, optional=optional)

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
            at=self.world.journal.events(DriverReturn)[-1],
        )
        return result

    async def charged(self) -> int:
        """The bytes that the host charges for the contract's own uploads: the gauge, minus the ballast.

        The ballast may have expired, or gone in a stop or a crash. It is far larger than the other uploads,
        so a gauge below half its size means that it has gone, and then nothing is subtracted.
        """
        gauge: int = await value_of(self.runtime.quota_in_use())
        has_ballast = self._ballast_is_certain() or gauge > self.baseline / 2
        return gauge - self.baseline if has_ballast else gauge

    async def keeps(self, *holders: Sent | Upload, because: str) -> None:
        """Check that the gauge is above its baseline by at least these holders' bytes. With none, it is back.

        A host may count more than an image's own bytes, such as a copy in base64.
        """
        uploads = [
            u for holder in holders for u in (holder.uploads if isinstance(holder, Sent) else [holder])
        ]
        owed = sum(len(upload.image.data) for upload in uploads)
        await self.pause()
        charged = await self.charged()
        verdict = "bytes have leaked" if charged > owed else "bytes were released early, or twice"
        if charged < owed or (charged and not owed):
            raise Violation(
                f"{f'at least {owed}' if owed else 'no'} bytes are charged, since {because}",
                f"{charged} are (not counting an upload that was left alone): {verdict}",
                self.world.journal.events(DriverReturn)[-1],
                way="too many" if charged > owed else "too few",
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
        """Check that one more prompt succeeds. An incident may have killed a background task unseen."""
        sent, run = await self.running()
        await self.engine.complete(run)
        await self.is_in(sent, "succeeded")

    def events(self, kind: str, sent: Sent) -> list[Send]:
        return self.transport.delivered(self.owner, kind, sent.id)

    def announced_once(self, sent: Sent, state: State) -> None:
        ends = self.events("ended", sent)
        expect(ends, f"terminal events for {sent.request.text!r}").count(1)
        expect(ends[0].event.state, "the terminal event's state").equals(state)

    def asked_proof_of(self, run: Run) -> None:
        asked = self.world.journal.events(ProofRequest)
        expect(asked, "requests for proof").at_least(1)
        expect([line for line in asked if line.run != run.handle], "requests about another run").none()

    def _ballast_is_certain(self) -> bool:
        """Whether the ballast must still be staged: its lease is young, and nothing has ended the session."""
        staged = self._ballast_staged
        if staged is None or self._interrupted_since(staged):
            return False
        return self.world.now < staged.time + self.runtime.upload_lease / 2

    def _interrupted_since(self, event: Event) -> bool:
        calls = self.world.journal.events(DriverCall, after=event)
        stopped = any(call.method in ("stop", "switch_session") for call in calls)
        return stopped or bool(self.world.journal.events("runtime.crash", after=event))
