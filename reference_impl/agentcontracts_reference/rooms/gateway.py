"""The gateway's JSON-RPC methods, with its error codes turned into types."""

import asyncio
import itertools
import json
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol

from .errors import DeadLiveId, GatewayError, NoSuchMethod, NoSuchSession
from .record import Seat
from .snapshot import Approval, Pending, Snapshot

log = logging.getLogger(__name__)

CALL_TIMEOUT = 30.0
_ERRORS: dict[int, type[GatewayError]] = {4001: DeadLiveId, 4007: NoSuchSession, -32601: NoSuchMethod}


class Connection(Protocol):
    """Carries JSON-RPC text. Every failure is an `OSError`."""

    async def send(self, message: str, /) -> str | None: ...

    async def next_event(self, subscription: str, /) -> str | None:
        """The next pushed notification, or `None` once the subscription is over."""


class Gateway:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._ids = itertools.count(1)

    async def call(self, method: str, /, **params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        try:
            async with asyncio.timeout(CALL_TIMEOUT):
                response = json.loads(await self.connection.send(json.dumps(request)) or "")
            if "error" in response:
                raise _error(method, response["error"]["code"], response["error"]["message"])
            return response["result"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise GatewayError(f"{method} got no usable response: {error!r}") from error

    async def find(self, seat: Seat, title: str) -> Snapshot | None:
        """The member's session, by stored id or else by title.

        `None` is a licence to create one, so only the gateway's own "no such session" may lead to it.
        """
        if seat.stored_id is not None:
            with suppress(NoSuchSession):
                return await self._resume(seat.member, stored_id=seat.stored_id)
        with suppress(NoSuchSession):
            return await self._resume(seat.member, title=title)
        return None

    async def create(self, member: str, title: str) -> Snapshot:
        flags = {"room_plumbing": True, "follow_profile": True}
        return Snapshot.parse(await self.call("create", member=member, title=title, **flags))

    async def respond(self, live_id: str, pending: Pending, values: Sequence[str]) -> None:
        address = {"live_id": live_id, "request_id": pending.request_id}
        if isinstance(pending, Approval):
            await self.call("approve", **address, choice=values[0])
            return
        for ask, value in zip(pending.asks, values, strict=True):
            await self.call("answer", **address, question_id=ask.id, value=value)

    @asynccontextmanager
    async def leased(self, seat: Seat) -> AsyncIterator[None]:
        """Keep a remote member's socket open. When its last lease goes, so do its live ids."""
        lease = None
        if seat.remote:
            with suppress(NoSuchMethod):  # an older gateway never reaps the socket
                lease = await self.call("lease")
        try:
            yield
        finally:
            if lease is not None:
                await self.tidy("release", lease=lease)

    async def tidy(self, method: str, /, **params: object) -> None:
        """A call that cleans up. Its failure must not replace the outcome of the work before it."""
        try:
            await self.call(method, **params)
        except GatewayError as error:
            log.warning("Could not clean up: %s", error)

    async def _resume(self, member: str, **key: str) -> Snapshot:
        return Snapshot.parse(await self.call("resume", member=member, **key))


def _error(method: str, code: int, message: str) -> GatewayError:
    # An older gateway has no code for a dead live id, only the words.
    fallback = DeadLiveId if "not in memory" in message else GatewayError
    return _ERRORS.get(code, fallback)(f"{method} failed: {message} ({code})")
