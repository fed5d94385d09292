"""The suite's typed events: what the gateway journals, and what a generated scenario notes."""

from pytest_agentcontracts import Event, TypedEvent

from .driver import Line, Question
from .sessions import Approval, Inquiry, Speech


class MemberCall(TypedEvent, point=("gateway.create", "gateway.resume", "gateway.submit")):
    """A call about one member's session. `member` is `None` if the live id was never issued."""

    member: str | None
    title: str | None = None


class Create(MemberCall, point="gateway.create"):
    room_plumbing: bool = False
    follow_profile: bool = False


class Submit(MemberCall, point="gateway.submit"):
    text: str


class Answer(TypedEvent, point="gateway.answer"):
    request_id: str
    value: str
    question_id: str | None = None


class Approve(TypedEvent, point="gateway.approve"):
    choice: str


class Release(TypedEvent, point="gateway.release"):
    lease: str


class Finished(TypedEvent, point="gateway.finished"):
    """A member has ended its turn with these messages."""

    member: str
    speech: Speech


class Asked(TypedEvent, point="gateway.asked"):
    """The user was `shown` the mirror and answered. `waiting` says that the member is still blocked."""

    shown: list[Question]
    waiting: bool


class Answered(TypedEvent, point="gateway.answered"):
    """The user's answer has had time to arrive. `waiting` says that the member is still blocked."""

    waiting: bool


class Mirrored(TypedEvent, point="gateway.mirrored"):
    """What is `pending` on the gateway, and what the user is `shown` of it."""

    pending: tuple[Inquiry | Approval, ...]
    shown: list[Question]


class ReplyDue(TypedEvent, point="gateway.reply_due"):
    """`limit` seconds have passed since the member `finished`. `said` has its lines in the room's log."""

    finished: Event
    limit: float
    push: bool
    said: list[str]


class Listed(TypedEvent, point="gateway.listed"):
    """The rooms that the runtime lists after a restart."""

    rooms: list[str]


class AtRest(TypedEvent, point="gateway.at_rest"):
    """The state of the room once the faults are over and every member is done."""

    log: list[Line]
    mirror: list[Question]
    leases: list[str]
    listeners: int
    members: list[str]
    last_post: str
    passes: list[str]
