"""What a model is asked and what it answers, in no provider's words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Stop = Literal["end", "calls", "length", "content_filter", "pause"]

Dialect = Literal[
    "interleaved",  # the calls' argument fragments alternate
    "usage_first",  # a usage chunk with no choices opens the stream
    "usage_last",  # or closes it, asked for or not
    "pings",
    "unknown_field",
    "unknown_event",
    "repeated_ids",  # each delta of a call repeats its id and name
    "index_zero",  # every call has index 0
    "no_index",
    "no_opening",  # the role comes with the first text or call, and has no chunk of its own
]

ErrorKind = Literal[
    "bad_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "rate_limit",
    "rate_limit_quota_wording",  # a per-minute limit whose text mentions a quota
    "quota_exhausted",
    "context_overflow",
    "server_error",
    "unavailable",
    "overloaded",
]

GarbledKind = Literal["html", "cut_json", "no_choices", "error_object"]

FrameKind = Literal["open", "reasoning", "text", "call", "arguments", "call_end", "stop", "bookkeeping"]


class Inexpressible(Exception):
    """The wire has no such thing, so a contract that needs it is unsupported."""


@dataclass(frozen=True)
class ToolCall:
    """A model's order to run a tool. ``arguments`` is the raw text, which need not be JSON."""

    name: str
    arguments: str
    id: str


@dataclass(frozen=True)
class Reply:
    """A model's answer. ``pieces`` is how many fragments a stream makes of the text."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    stop: Stop = "end"
    reasoning: str | None = None
    dialect: Dialect | None = None
    pieces: int = 3


@dataclass(frozen=True)
class ApiError:
    """An error status with the service's own body. ``status`` and ``message`` override the kind's.

    With ``html``, a proxy answers in the service's place, and the body is its page.
    """

    kind: ErrorKind
    status: int | None = None
    message: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    html: bool = False


@dataclass(frozen=True)
class Garbled:
    """Status 200 with a body that is no answer."""

    kind: GarbledKind


@dataclass(frozen=True)
class Image:
    """An inline image of a request, decoded."""

    media_type: str
    data: bytes


@dataclass(frozen=True)
class Message:
    """One message as the model would see it. Each tool result is a message of its own."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    reasoning: str | None = None
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Request:
    """A model request. ``refusal`` says why the real service would answer 400, if it would."""

    model: str
    messages: tuple[Message, ...]
    tools: tuple[str, ...]
    stream: bool
    body: Mapping[str, Any]
    refusal: str | None = None


@dataclass(frozen=True)
class Frame:
    """One server-sent event, or a whole body."""

    kind: FrameKind
    data: bytes


@dataclass(frozen=True)
class Response:
    """An HTTP response. A streamed one has a frame for each event, any other a single frame."""

    status: int
    headers: Mapping[str, str]
    frames: tuple[Frame, ...]


class Codec(Protocol):
    """One wire. An instance serves one scenario, and remembers what it has said in it."""

    base_path: str
    """What the wire's official SDK expects after the host in its base URL."""

    def is_model_request(self, method: str, path: str) -> bool:
        """Whether this is the wire's endpoint for a model's answer."""

    def key(self, headers: Mapping[str, str]) -> str | None:
        """The credential in these lower-cased headers."""

    def header_refusal(self, headers: Mapping[str, str]) -> str | None:
        """Why the real service would answer a model request with these headers by a 400, if it would."""

    def auxiliary(self, method: str, path: str, body: bytes, model: str) -> Response | None:
        """The answer to a model listing or a token count; ``None`` for an unknown endpoint."""

    def parse(self, body: bytes) -> Request:
        """Read a request as far as it can be read. Never raises: see ``Request.refusal``."""

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        """Word an answer, streamed or whole as the request asks. May raise ``Inexpressible``."""

    def stream_error(self) -> Frame:
        """The event by which the service reports a failure after the status line has gone out."""

    def keepalive(self) -> Frame:
        """An event with no content."""

    def empty_chunks(self, request: Request) -> tuple[Frame, ...]:
        """Keep-alives that look like parts of the latest reply. May raise ``Inexpressible``."""
