"""What an adapter provides for the `rooms` suite."""

from abc import abstractmethod
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from pytest_agentcontracts import Driver, misuse

from .sessions import PASSES


@dataclass(frozen=True)
class Member:
    """An agent in a room."""

    name: str
    remote: bool = False
    """The gateway reaches it over a socket that stays open only while the runtime holds a lease."""


@dataclass(frozen=True)
class Attachment:
    """A file that goes to each member with a post."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Turn:
    """One turn that a member was offered. Neither a pass nor being late is a failure."""

    member: str
    failed: bool = False


@dataclass(frozen=True)
class Line:
    """A message in a room's log. `member` is `None` unless a member said it."""

    member: str | None
    text: str


@dataclass(frozen=True)
class Question:
    """What the user is shown of a blocked member. An approval's `text` is its description."""

    room: str
    request_id: str
    kind: Literal["question", "approval"]
    text: str
    choices: tuple[str, ...] = ()
    command: str = ""


class RoomsDriver(Driver):
    """A client that runs the members' turns over `world.gateway`, and keeps its rooms across restarts.

    A `room` is whatever string `create_room` gave. Calls overlap: `questions` is asked during a `post`.
    """

    known_features = frozenset({"questions", "leases", "attachments", "profiles", "legacy_rooms"})

    turn_deadline: float = 180
    """The seconds that a turn lasts with no sign of life. A busy or blocked member renews them."""

    turn_cap: float = 1200
    """How long a turn lasts at most. A member that is still busy then is late. It may equal the deadline."""

    poll_interval: float = 5
    """The longest gap between two reads of a working member's session."""

    push_latency: float = 2
    """The longest that a reply takes to land after the gateway has pushed "complete"."""

    max_rounds: int = 3
    """The most turns that one post offers to one member."""

    passes: tuple[str, ...] = PASSES
    """The replies by which a member passes its turn. An empty one always does."""

    legacy_title: str = "Group: {name}"
    """The title of a member's session in a room that was saved before rooms had ids."""

    @abstractmethod
    def create_room(self, name: str, members: list[Member]) -> Awaitable[str] | str:
        """Make a room, and give its id."""

    @abstractmethod
    def rename_room(self, room: str, name: str) -> Awaitable[None] | None:
        """Give the room another name. Its id stays the same."""

    @abstractmethod
    def disband_room(self, room: str) -> Awaitable[None] | None:
        """Delete the room. A turn in it may still be going on."""

    @abstractmethod
    def rooms(self) -> Awaitable[list[str]] | list[str]:
        """The ids of the rooms that exist."""

    @abstractmethod
    def post(self, room: str, text: str, attachments: list[Attachment]) -> Awaitable[list[Turn]] | list[Turn]:
        """Address every member, and return when the rounds are over. Raising reports a failed turn."""

    @abstractmethod
    def log(self, room: str) -> Awaitable[list[Line]] | list[Line]:
        """The room's messages, oldest first."""

    def questions(self) -> Awaitable[list[Question]] | list[Question]:
        """Feature `questions`: what waits for the user, in all rooms."""
        raise NotImplementedError

    def answer(self, request_id: str, values: list[str]) -> Awaitable[None] | None:
        """Feature `questions`: give one value for each question, or the choice for an approval."""
        raise NotImplementedError

    def needs_attention(self, room: str) -> Awaitable[bool] | bool:
        """Feature `questions`: whether the user is shown that a question waits in this room."""
        raise NotImplementedError

    def adopt_legacy_room(self, name: str, members: list[Member]) -> Awaitable[str] | str:
        """Feature `legacy_rooms`: load a room as a version without ids saved it, and give its handle."""
        raise NotImplementedError

    @classmethod
    def validate(cls) -> None:
        super().validate()
        cls.require_positive("turn_deadline", "turn_cap", "poll_interval", "push_latency", "max_rounds")
        if not cls.poll_interval < cls.turn_deadline <= cls.turn_cap:
            misuse("`poll_interval` must be less than `turn_deadline`, and that no more than `turn_cap`.")
        passes = cls.passes if isinstance(cls.passes, tuple | list) else ()
        if not passes or not all(isinstance(one, str) and one.strip() for one in passes):
            misuse(f"`passes` must be a tuple of one or more texts, such as ('(pass)',), not {cls.passes!r}.")
        if not isinstance(cls.legacy_title, str) or "{name}" not in cls.legacy_title:
            misuse(f"`legacy_title` must be a string with {{name}} in it, not {cls.legacy_title!r}.")
        for feature, methods in _METHODS.items():
            for name in methods if feature in cls.features else ():
                if getattr(cls, name) is getattr(RoomsDriver, name):
                    misuse(f"It declares the feature {feature!r}, but does not define {name}().")


_METHODS = {"questions": ("questions", "answer", "needs_attention"), "legacy_rooms": ("adopt_legacy_room",)}
