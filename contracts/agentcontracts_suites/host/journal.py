"""The suite's typed events: what the fakes journal, and what a generated scenario's clients note."""

from typing import get_args

from pytest_agentcontracts import TypedEvent

from .vocabulary import HostEvent, Image, RefusalKind, Report, ReportKind, State


class Send(TypedEvent, point="transport.send"):
    """The host sends an event to a client. `result` is false if the connection was closed."""

    connection: str
    event: HostEvent


class Submit(TypedEvent, point="engine.submit"):
    text: str
    images: tuple[Image, ...]


class Abort(TypedEvent, point="engine.abort"):
    run: str


class ProofRequest(TypedEvent, point="engine.proof"):
    run: str


class Reported(TypedEvent, point=tuple(f"engine.{kind}" for kind in get_args(ReportKind))):
    """The engine has made a report. `texts` are the prompts of the submissions that it is about."""

    report: Report
    texts: list[str]


class Deadline(TypedEvent, point="client.deadline"):
    """The host's deadline and its driver's reaction time. `for_runs` says that the deadline bounds runs."""

    seconds: float
    reaction: float
    for_runs: bool


class Hello(TypedEvent, point="client.hello"):
    connection: str
    capabilities: tuple[str, ...]


class PromptSent(TypedEvent, point="client.prompt"):
    """`due` has the images that the engine should get, or is `None` if it should not get the prompt."""

    text: str
    due: list[Image] | None


class PromptRefused(TypedEvent, point="client.refused"):
    """The host has refused a prompt that had nothing wrong with it."""

    kind: RefusalKind


class ResultRead(TypedEvent, point="client.result"):
    """A client has read a prompt's state. `due` says that the prompt should have ended by now."""

    prompt: str
    text: str
    state: State | None
    due: bool


class GaugeRead(TypedEvent, point="client.gauge"):
    """The bytes that the host charges, and those that the engine may still read.

    On the `last` reading every client has left, and the two should be equal.
    """

    charged: int
    in_use: int
    last: bool


class Staged(TypedEvent, point="client.staged"):
    """A client has sent a sound upload, and the host has met its steps with these refusals."""

    refusals: list[RefusalKind]


class LeaseOver(TypedEvent, point="client.lease_over"):
    """The gauge before an upload that was then abandoned, and after its lease."""

    before: int
    after: int


class Aborted(TypedEvent, point="client.aborted"):
    """A client has aborted while a prompt's run went on. `reached` says that the engine was told."""

    text: str
    reached: bool


class Stopped(TypedEvent, point="client.stopped"):
    """A stop has succeeded. `going` has the prompts on which the engine has not been told to stop."""

    going: list[str]


class Unsignalled(TypedEvent, point="client.unsignalled"):
    """The host has ended a prompt that had not started, and has not signalled its submission."""

    text: str
    queued: bool


class RanRefused(TypedEvent, point="client.ran_refused"):
    """A prompt that the host had refused by the time `since` is running, and has not been called off."""

    since: float
