"""The driver for the `host` suite."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from agentcontracts_suites import host as suite

from ..host import Event, Host, Limits, Record, Refused, Report, Request
from ..messages import Image


class _Engine:
    """The world's engine, as the host's `Engine`."""

    def __init__(self, engine: Any, proves_settlement: bool) -> None:
        self.proves_settlement = proves_settlement
        self.signal, self.abort, self.settled = engine.signal, engine.abort, engine.proof
        self._engine = engine
        self._seen = 0

    async def submit(self, submission: str, session: str, text: str, images: Sequence[Image]) -> None:
        await self._engine.submit(submission, text, tuple(suite.Image(**vars(image)) for image in images))

    async def next_report(self) -> Report:
        report = await self._engine.next_report(self._seen)
        self._seen += 1
        return Report(**vars(report))


class _Transport:
    """The world's transport, as the host's `Transport`."""

    def __init__(self, transport: Any, reports_closes: bool) -> None:
        self.reports_closes = reports_closes
        self.stop = transport.stop
        self._transport = transport

    async def send(self, connection: str, event: Event) -> None:
        await self._transport.send(connection, suite.HostEvent(**vars(event)))


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise suite.Refused(refusal.kind, str(refusal)) from refusal


def as_result(record: Record | None) -> suite.Result | None:
    return suite.Result(record.prompt, record.state, record.code, record.answer) if record else None


class ReferenceHost(suite.HostDriver):
    features = {"uploads", "references", "capabilities", "store", "admission_deadline", "run_deadline"}

    async def setup(self) -> None:
        settings = await self.world.settings.read()
        self.host = Host(
            _Engine(self.world.engine, settings.settlement_proof),
            _Transport(self.world.transport, settings.liveness),
            self.world.store,
            Limits(process_bytes=settings.quota, deadline=settings.deadline),
        )
        await self.host.start("first")

    async def teardown(self) -> None:
        await self.host.aclose()

    async def connect(self, connection: str) -> None:
        self.host.connect(connection)

    async def close(self, connection: str) -> None:
        self.host.close(connection)

    async def hello(self, connection: str, capabilities: tuple[str, ...]) -> list[str]:
        with refusals():
            return self.host.hello(connection, capabilities)

    async def replay(self, connection: str, capabilities: tuple[str, ...]) -> list[suite.HostEvent]:
        with refusals():
            return [suite.HostEvent(**vars(event)) for event in self.host.replay(connection, capabilities)]

    async def begin(self, connection: str, media_type: str, size: int, sha256: str) -> str:
        with refusals():
            return self.host.begin(connection, media_type, size, sha256)

    async def append(self, connection: str, upload: str, offset: int, chunk: bytes) -> None:
        with refusals():
            self.host.append(connection, upload, offset, chunk)

    async def finish(self, connection: str, upload: str) -> None:
        with refusals():
            self.host.finish(connection, upload)

    async def discard(self, connection: str, upload: str) -> None:
        with refusals():
            self.host.discard(connection, upload)

    async def prompt(self, connection: str, prompt: suite.Prompt) -> str:
        inline = tuple(Image(**vars(image)) for image in prompt.inline)
        request = Request(prompt.text, prompt.uploads, inline, prompt.reference)
        with refusals():
            return await self.host.prompt(connection, request)

    async def result(self, connection: str, prompt: str) -> suite.Result | None:
        with refusals():
            return as_result(self.host.result(connection, prompt))

    async def find(self, connection: str, reference: str) -> suite.Result | None:
        with refusals():
            return as_result(self.host.find(connection, reference))

    async def abort(self, connection: str) -> bool:
        with refusals():
            return self.host.abort(connection)

    async def stop(self) -> None:
        await self.host.stop()

    async def switch_session(self) -> None:
        await self.host.switch_session("second")

    async def quota_in_use(self) -> int:
        return self.host.quota.in_use
