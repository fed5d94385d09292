"""What the host says to its clients and needs of its engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ..messages import Image

State = Literal["accepted", "in_flight", "succeeded", "failed", "cancelled"]
Outcome = Literal["succeeded", "failed", "cancelled"]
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
    """The host declined a client's request. Clients act on `kind`; the message is for people."""

    def __init__(self, kind: RefusalKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Event:
    kind: Literal["started", "ended", "tool"]
    prompt: str | None = None
    state: State | None = None
    text: str = ""


class Transport(Protocol):
    """The clients' side. Whoever serves it calls `Host.connect` and `Host.close`."""

    reports_closes: bool

    async def send(self, connection: str, event: Event) -> None: ...

    async def stop(self) -> None: ...


@dataclass(frozen=True)
class Report:
    """One thing that happened in the engine. `message` may quote anything, so it is only for the log."""

    kind: ReportKind
    submissions: tuple[str, ...] = ()
    run: str | None = None
    tool: str = ""
    outcome: Outcome | None = None
    code: str | None = None
    message: str = ""
    answer: str = ""


class Engine(Protocol):
    """Runs prompts, one run at a time, and reports in the order in which things happened.

    A submission ends with `returned` or `failed`. Neither says anything of its prompt, which may be queued.
    """

    proves_settlement: bool

    async def submit(self, submission: str, session: str, text: str, images: Sequence[Image]) -> None: ...

    async def signal(self, submission: str) -> None:
        """Ask that the submission does not start."""

    async def abort(self, run: str) -> None: ...

    async def settled(self, run: str) -> bool:
        """Wait until the run and all its tools have stopped. False if that will never be known."""

    async def next_report(self) -> Report: ...
