"""A member's session, as one read of the gateway showed it."""

from dataclasses import dataclass
from typing import Any, Self

from .errors import GatewayError

DEFAULT_CHOICES = ("once", "deny")


@dataclass(frozen=True)
class Message:
    role: str
    text: str


@dataclass(frozen=True)
class Ask:
    id: str
    text: str
    choices: tuple[str, ...]


@dataclass(frozen=True)
class Questions:
    request_id: str
    asks: tuple[Ask, ...]


@dataclass(frozen=True)
class Approval:
    request_id: str
    command: str
    description: str
    choices: tuple[str, ...]


Pending = Questions | Approval


@dataclass(frozen=True)
class Snapshot:
    stored_id: str
    live_id: str
    messages: tuple[Message, ...]
    busy: bool
    pending: Pending | None

    @classmethod
    def parse(cls, result: Any) -> Self:
        """An older gateway has no fields for what is pending. A question outranks an approval."""
        try:
            messages = tuple(Message(message["role"], message["text"]) for message in result["messages"])
            pending = _questions(result.get("question")) or _approval(result.get("approval"))
            return cls(result["stored_id"], result["live_id"], messages, result["busy"], pending)
        except (KeyError, TypeError) as error:
            raise GatewayError(f"The gateway sent a malformed session: {error!r}") from error

    @property
    def occupied(self) -> bool:
        """A member that waits for a human is not busy, but is not done either."""
        return self.busy or self.pending is not None


def _questions(request: Any) -> Questions | None:
    if not request:
        return None
    asks = (Ask(ask["id"], ask["text"], tuple(ask.get("choices") or ())) for ask in request["questions"])
    return Questions(request["request_id"], tuple(asks))


def _approval(request: Any) -> Approval | None:
    if not request:
        return None
    choices = tuple(request.get("choices") or DEFAULT_CHOICES)
    return Approval(request["request_id"], request["command"], request["description"], choices)
