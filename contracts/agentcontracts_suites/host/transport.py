"""The transport over which the host sends events to its clients."""

from pytest_agentcontracts import Context, Fake, operation

from .journal import Send
from .shapes import require_event
from .vocabulary import HostEvent


class TransportError(OSError):
    """One send, or one stop, failed. The connections that were open still are."""


class Transport(Fake):
    """The connections: `self.world.transport` in an adapter, and `world[Transport]` in a contract."""

    name = "transport"
    errors = (TransportError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self._open: set[str] = set()
        self._opened = 0

    @operation
    async def send(self, connection: str, event: HostEvent) -> bool:
        """False if the connection is closed, so that nobody got the event."""
        return connection in self._open

    @operation(point=False)
    async def is_open(self, connection: str) -> bool:
        return connection in self._open

    @operation
    async def stop(self) -> None:
        """Close every connection. The host calls this as a part of its own stop."""
        self._open.clear()

    def failure(self, point: str) -> Exception:
        return TransportError(f"{point} failed")

    def crashed(self, incarnation: int) -> None:
        self._open.clear()

    def open(self) -> str:
        self._opened += 1
        connection = f"client-{self._opened}"
        self._open.add(connection)
        return connection

    def close(self, connection: str) -> None:
        self._open.discard(connection)
        self.note("closed", connection, connection=connection)

    def has(self, connection: str) -> bool:
        return connection in self._open

    def delivered(self, connection: str, kind: str, prompt: str | None = None) -> list[Send]:
        """The journal's lines for the events of one kind that reached a client."""

        def matches(line: Send) -> bool:
            event = line.event
            require_event(event)
            reached = line.applied and line.result is not False and line.connection == connection
            return reached and event.kind == kind and prompt in (None, event.prompt)

        return self.world.journal.events(Send, where=matches)
