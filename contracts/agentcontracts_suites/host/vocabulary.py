"""The plain data that passes between a host's adapter and the contracts."""

from dataclasses import dataclass, field
from typing import Literal, get_args

TOOL_ACTIVITY = "tool_activity"
"""The capability that gates `tool` events."""

State = Literal["accepted", "in_flight", "succeeded", "failed", "cancelled"]
Ending = Literal["succeeded", "failed", "cancelled"]
ENDINGS: tuple[Ending, ...] = get_args(Ending)

EventKind = Literal["started", "ended", "tool", "other"]
RefusalKind = Literal["invalid_input", "unavailable", "gone", "unsupported", "conflict", "busy", "over_quota"]
ReportKind = Literal[
    "accepted",
    "queued",
    "promoted",
    "removed",
    "never_started",
    "returned",
    "failed",
    "run_started",
    "joined",
    "tool_started",
    "tool_ended",
    "run_ended",
]


class Refused(Exception):
    """The host declined a client's request. The adapter maps the host's own code to `kind`."""

    def __init__(self, kind: RefusalKind, message: str = "") -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}" if self.message else self.kind


@dataclass(frozen=True)
class Image:
    """An image as the engine gets it: its media type, and its decoded bytes."""

    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Prompt:
    """A client's prompt, with the ids of its staged `uploads` or else its `inline` images.

    `reference` is the client's own key, which makes the prompt safe to send again. `follow_up` is set when
    the client knows of a run, and wants the prompt queued behind it.
    """

    text: str
    uploads: tuple[str, ...] = ()
    inline: tuple[Image, ...] = ()
    reference: str | None = None
    follow_up: bool = False


@dataclass(frozen=True)
class Result:
    """What a client can learn of a prompt. `text` is all the prose that comes with it."""

    prompt: str
    state: State
    code: str | None = None
    text: str = ""


@dataclass(frozen=True)
class HostEvent:
    """A push to a client. A `tool` event has the tool's name in `text`; contracts ignore `other`."""

    kind: EventKind
    prompt: str | None = None
    state: State | None = None
    text: str = ""


@dataclass(frozen=True)
class Report:
    """One thing that happened in the engine. `run` is None if the engine exposes no handle."""

    kind: ReportKind
    submissions: tuple[str, ...] = ()
    run: str | None = None
    tool: str = ""
    outcome: Ending | None = None
    code: str | None = None
    message: str = ""


@dataclass(frozen=True)
class HostSettings:
    """How to configure the host. `quota` is in bytes, for the process; `deadline` is in seconds."""

    quota: int = 4 * 1024 * 1024
    deadline: float = 24 * 3600.0
    liveness: bool = True
    settlement_proof: bool = True
