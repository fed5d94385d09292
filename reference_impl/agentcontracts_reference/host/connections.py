"""Who is connected, and which events each of them gets."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from .background import Background
from .ports import Event, Refused, Transport

_GATES = {"tool": "tool_activity"}
_REPLAY_LENGTH = 1000
_log = logging.getLogger(__name__)


@dataclass
class _Connection:
    outbox: asyncio.Queue[Event]
    sender: asyncio.Task[None]
    capabilities: set[str] = field(default_factory=set)

    def may_see(self, event: Event) -> bool:
        return event.kind not in _GATES or _GATES[event.kind] in self.capabilities


class Connections:
    """Each connection has an outbox of its own, so a slow client holds up nobody else."""

    def __init__(self, transport: Transport, background: Background) -> None:
        self._transport = transport
        self._background = background
        self._open: dict[str, _Connection] = {}
        self._history: deque[Event] = deque(maxlen=_REPLAY_LENGTH)

    def open(self, name: str) -> None:
        if name in self._open:
            raise Refused("conflict", f"The connection {name!r} is open already.")
        outbox: asyncio.Queue[Event] = asyncio.Queue()
        self._open[name] = _Connection(outbox, self._background.spawn(self._send_all(name, outbox)))

    def close(self, name: str) -> None:
        if connection := self._open.pop(name, None):
            connection.sender.cancel()

    def close_all(self) -> None:
        for name in list(self._open):
            self.close(name)

    def require(self, name: str) -> None:
        """Only `open` adds a connection: a frame that arrives after the close must not bring it back."""
        if name not in self._open:
            raise Refused("gone", "The connection is closed.")

    def grant(self, name: str, capabilities: Iterable[str]) -> None:
        """Capabilities only grow, because the frames that name them may be handled in any order."""
        self.require(name)
        self._open[name].capabilities.update(capabilities)

    def replay(self, name: str, capabilities: Iterable[str]) -> list[Event]:
        self.grant(name, capabilities)
        return [event for event in self._history if self._open[name].may_see(event)]

    def forget_history(self) -> None:
        self._history.clear()

    def publish(self, event: Event) -> None:
        self._history.append(event)
        for connection in self._open.values():
            if connection.may_see(event):
                connection.outbox.put_nowait(event)

    async def drain(self) -> None:
        for connection in list(self._open.values()):
            await connection.outbox.join()

    async def _send_all(self, name: str, outbox: asyncio.Queue[Event]) -> None:
        while True:
            event = await outbox.get()
            try:
                await self._transport.send(name, event)
            except Exception:  # the client can replay this event, and still needs the next one
                _log.warning("An event for %r was not sent.", name, exc_info=True)
            finally:
                outbox.task_done()
