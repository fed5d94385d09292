"""A room's record. It is one value, so that a reply and the end of its turn land in one write."""

import base64
import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from .errors import RoomUnreadable
from .reply import choose_reply
from .snapshot import Snapshot

VERSION = 1


@dataclass(frozen=True)
class File:
    name: str
    base64: str

    @classmethod
    def of(cls, name: str, data: bytes) -> Self:
        return cls(name, base64.b64encode(data).decode())


@dataclass(frozen=True)
class Line:
    member: str | None
    """`None` is the user."""
    text: str
    files: tuple[File, ...] = ()


@dataclass(frozen=True)
class OpenTurn:
    began: int
    """How many messages the member's session had before the prompt."""
    covers: int
    """How many lines of the room's log the prompt brought the member up to."""


@dataclass
class Seat:
    member: str
    remote: bool = False
    stored_id: str | None = None
    heard: int = 0
    open_turn: OpenTurn | None = None


@dataclass
class Room:
    id: str
    name: str
    seats: dict[str, Seat]
    log: list[Line] = field(default_factory=list)
    legacy_name: str | None = None
    """The name under which its sessions were titled, if it is older than ids."""

    @property
    def session_title(self) -> str:
        """What finds a session whose stored id is lost. Names change and are used again; ids do neither."""
        return f"Group: {self.legacy_name or self.id}"

    def news_for(self, member: str) -> list[Line]:
        return [line for line in self.log[self.seats[member].heard :] if line.member != member]

    def close_turn(self, member: str, session: Snapshot | None) -> str | None:
        """Post what the member has said since its turn began. A session that is gone is `None`."""
        seat = self.seats[member]
        turn, seat.open_turn = seat.open_turn, None
        if turn is None or session is None:
            return None
        messages = session.messages[turn.began :]
        if messages:  # otherwise the prompt never arrived, and its news is still news
            seat.heard = turn.covers
        if reply := choose_reply(messages):
            self.log.append(Line(member, reply))
        return reply

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}).encode()

    @classmethod
    def decode(cls, key: str, stored: bytes) -> Self:
        try:
            fields = json.loads(stored)
            if (version := fields.pop("version")) != VERSION:
                raise RoomUnreadable(f"{key} has format version {version!r}; this program reads {VERSION}.")
            fields["seats"] = {member: _seat(**seat) for member, seat in fields["seats"].items()}
            fields["log"] = [_line(**line) for line in fields["log"]]
            return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise RoomUnreadable(f"{key} is damaged: {error!r}") from error


def _seat(open_turn: dict[str, int] | None, **fields: Any) -> Seat:
    return Seat(open_turn=OpenTurn(**open_turn) if open_turn else None, **fields)


def _line(member: str | None, text: str, files: list[dict[str, str]]) -> Line:
    return Line(member, text, tuple(File(**file) for file in files))
