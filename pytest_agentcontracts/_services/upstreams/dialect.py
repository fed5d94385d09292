"""What the proxy has to know of a database's protocol."""

from __future__ import annotations

from abc import ABC, abstractmethod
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
    is_last: bool = False
    """The database hangs up after it, and the client may wait for that."""
    reply: bytes | None = None
    """The proxy's own answer, if the database is not to be asked."""


class Dialect(ABC):
    """One connection's state."""

    in_transaction = False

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
