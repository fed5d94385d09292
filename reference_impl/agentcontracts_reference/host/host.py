"""The operations that clients and the application call."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from ..messages import Image
from ..store import Records
from .background import Background
from .connections import Connections
from .custody import Custody
from .dispatcher import Dispatcher
from .ledger import Ledger, Record
from .ports import Engine, Event, Refused, Transport
from .quota import Quota
from .session import Session
from .uploads import UploadLimits, Uploads

_OPERATIONS = ("hello", "replay", "prompt", "abort", "cancel", "result", "find")
_UPLOAD_OPERATIONS = ("begin", "append", "finish", "discard")


@dataclass(frozen=True, kw_only=True)
class Limits(UploadLimits):
    """`deadline` is how long a prompt may wait for its start, and then how long it may run."""

    inline_bytes: int = 256 * 1024
    session_bytes: int = 64 * 1024 * 1024
    process_bytes: int = 256 * 1024 * 1024
    deadline: float = 1800.0
    stop_grace: float = 5.0


@dataclass(frozen=True)
class Request:
    """A prompt. With a `reference` of the client's choosing it is safe to send again."""

    text: str
    uploads: tuple[str, ...] = ()
    inline: tuple[Image, ...] = ()
    reference: str | None = None


class Host:
    """Sits between client connections and an engine. Make one for each process, and `start` it.

    A client's operation raises `Refused`, and then nothing has changed unless the message says so.
    """

    _session: Session
    _session_quota: Quota

    def __init__(
        self, engine: Engine, transport: Transport, store: Records, limits: Limits | None = None
    ) -> None:
        self.limits = limits or Limits()
        self.quota = Quota(self.limits.process_bytes)
        self._transport = transport
        self._store = store
        # Bytes are taken only if there is a way to learn that their owner, or their reader, has gone.
        self._takes_uploads = transport.reports_closes and engine.proves_settlement
        self._serving = False
        self._background = Background()
        self._uploads = Uploads(self.limits)
        self._connections = Connections(transport, self._background)
        self._dispatcher = Dispatcher(
            engine, self._background, self._connections.publish, self.limits.deadline
        )

    async def start(self, session: str = "default") -> None:
        await self._open_session(session)
        self._background.spawn(self._dispatcher.follow_engine())

    async def switch_session(self, session: str) -> None:
        """Bytes that the old session's prompts still hold stay in the process's quota."""
        await self._stop_session()
        await self._open_session(session)

    async def stop(self) -> None:
        """End every prompt durably, then stop the transport. After an error, call it again.

        The host goes on listening to the engine, so that late proof still releases bytes.
        """
        await self._stop_session()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._connections.drain(), self.limits.stop_grace)
        await self._transport.stop()
        self._connections.close_all()

    async def aclose(self) -> None:
        """Stop listening to the engine, before the process ends."""
        await self._background.cancel()

    def connect(self, connection: str) -> None:
        self._connections.open(connection)

    def close(self, connection: str) -> None:
        """Its prompts go on: the client can come back for their results."""
        self._connections.close(connection)
        self._uploads.drop_owned_by(connection)

    def hello(self, connection: str, capabilities: Iterable[str]) -> list[str]:
        """Gives the operations on offer."""
        self._connections.grant(connection, capabilities)
        return [*_OPERATIONS, *(_UPLOAD_OPERATIONS if self._takes_uploads else ())]

    def replay(self, connection: str, capabilities: Iterable[str]) -> list[Event]:
        return self._connections.replay(connection, capabilities)

    def begin(self, connection: str, media_type: str, size: int, sha256: str) -> str:
        self._require_service(connection)
        if not self._takes_uploads:
            raise Refused("unsupported", "This host cannot tell when an upload is no longer needed.")
        return self._uploads.begin(connection, media_type, size, sha256, self._session_quota)

    def append(self, connection: str, upload: str, offset: int, chunk: bytes) -> None:
        self._connections.require(connection)
        self._uploads.append(connection, upload, offset, chunk)

    def finish(self, connection: str, upload: str) -> None:
        self._connections.require(connection)
        self._uploads.finish(connection, upload)

    def discard(self, connection: str, upload: str) -> None:
        self._connections.require(connection)
        self._uploads.discard(connection, upload)

    async def prompt(self, connection: str, request: Request) -> str:
        """Gives the prompt's id, once its acceptance is durable. A busy engine queues the prompt.

        Uploads are redeemed last, so that a refusal leaves them staged, and a repeat is known for one
        although its uploads are spent. Nothing waits between the redemption and the submission.
        """
        self._validate(request)
        await self._session.refuse_repeat(request.reference)
        self._require_service(connection)
        staged, charges = self._uploads.redeem(connection, request.uploads)
        images = [*request.inline, *staged]
        return await self._session.admit(request.reference, request.text, images, Custody(charges))

    def abort(self, connection: str) -> bool:
        """True if a turn was running."""
        self._connections.require(connection)
        return self._session.abort()

    def cancel(self, connection: str, prompt: str) -> None:
        """Stop one prompt, wherever it is. Its result tells when that is done."""
        self._connections.require(connection)
        self._session.cancel(prompt)

    def result(self, connection: str, prompt: str) -> Record | None:
        self._connections.require(connection)
        return self._session.result(prompt)

    def find(self, connection: str, reference: str) -> Record | None:
        self._connections.require(connection)
        return self._session.find(reference)

    def _validate(self, request: Request) -> None:
        if not (request.text.strip() or request.uploads or request.inline):
            raise Refused("invalid_input", "The prompt is empty.")
        if request.uploads and request.inline:
            raise Refused("invalid_input", "Images are either inline or staged, or their order is unknown.")
        if len(set(request.uploads)) < len(request.uploads):
            raise Refused("invalid_input", "An upload is named twice.")
        if sum(len(image.data) for image in request.inline) > self.limits.inline_bytes:
            raise Refused("invalid_input", f"Images above {self.limits.inline_bytes} bytes must be staged.")
        if request.reference is not None and not request.reference.strip():
            raise Refused("invalid_input", "The client reference is blank.")

    def _require_service(self, connection: str) -> None:
        self._connections.require(connection)
        if not self._serving:
            raise Refused("busy", "The session is stopping.")

    async def _open_session(self, name: str) -> None:
        ledger = Ledger(self._store, name)
        session = Session(name, ledger, self._dispatcher, self._background, self._connections.publish)
        await session.recover()
        self._session = session
        self._session_quota = Quota(self.limits.session_bytes, within=self.quota)
        self._connections.forget_history()
        self._serving = True

    async def _stop_session(self) -> None:
        self._serving = False
        self._uploads.drop_all()
        await self._session.stop(self.limits.stop_grace)
