"""What the proxy has to know of a database's protocol."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Operation = Literal["get", "put", "begin", "commit"]


@dataclass(frozen=True)
class Query:
    """What a client has sent in one go, before it waits for an answer."""

    data: bytes
    operation: Operation | None = None
    """The point ``store.<operation>``. A greeting, a ping or a rollback is no point."""
    text: str = ""
    """The statement, without its parameters."""
    durable: bool = False
    may_block: bool = False
    """It can wait for another client, as for a lock."""
    may_time_out: bool = False
    """If it does wait, a timer of the server's may end that."""
    may_notify: bool = False
    reads_the_clock: bool = False
    """Its outcome depends on the server's time. A plain stamp on a row does not count."""
    words: frozenset[bytes] = frozenset()
    """Those of its arguments that could be keys."""
    is_last: bool = False
    """The database hangs up after it, and the client may wait for that."""
    reply: bytes | None = None
    """The proxy's own answer, if the database is not to be asked."""


@dataclass(frozen=True)
class Expiry:
    """When a key expires: in how many seconds, and at which of the server's milliseconds."""

    left: float
    date: int
    is_by_date: bool
    """The client has given a date, and not a span."""


Ask = Callable[[bytes], bytes]
NoteExpiry = Callable[[bytes, Expiry | None], None]


class Dialect(ABC):
    """One connection's state."""

    in_transaction = False
    listens = False
    """It has asked for notifications."""

    @property
    def may_hear(self) -> bool:
        """Whether a timer of the server's could make it say something."""
        return True

    @abstractmethod
    def ask_about_timers(self, ask: Ask, note: NoteExpiry) -> None:
        """A query has been answered. Ask a server that keeps its own time what ``own_clock`` has to know."""

    def ask_before(self, buffer: bytearray, ask: Ask) -> None:  # noqa: B027 - most queries speak for themselves
        """Ask the server whatever ``take`` has to know about the next query."""

    @abstractmethod
    def take(self, buffer: bytearray) -> Query | None:
        """Remove the next whole query from what the client has sent. Raises ``ValueError`` for garbage."""

    @abstractmethod
    def hear(self, data: bytes) -> None:
        """Take note of bytes from the database."""

    @property
    @abstractmethod
    def is_owed(self) -> bool:
        """Whether the database has yet to finish an answer."""
