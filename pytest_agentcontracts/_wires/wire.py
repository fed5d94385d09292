"""What a wire has to provide."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import ClassVar, Literal, get_args

from .._http.router import HttpRequest
from . import sse, writing
from .neutral import (
    ApiError,
    Dialect,
    Frame,
    Framing,
    Garbled,
    Inexpressible,
    RareStop,
    Reliance,
    Reply,
    Request,
    Response,
    Shape,
    StreamError,
)

Ability = Literal[
    "reasoning",  # a reply can hold reasoning that the client has to send back
    "pause",  # a reply can stop with the turn unfinished
    "raw_arguments",  # a call's arguments are text, whole or streamed, so they may be malformed
    "cut_arguments",  # the token limit can end a reply in the middle of a call
    "partial_calls",  # a stream gives a call in fragments, so it can break inside one
    "retry_seconds",  # an error can say how many seconds to wait
    "retry_date",  # or until when
    "error_in_stream",  # a refusal of the request can arrive inside a 200
    "stored_items",  # the service keeps replies, and can forget them
]

CAPABILITIES: frozenset[str] = frozenset(
    name for names in (Ability, Dialect, Framing, RareStop, Shape, StreamError) for name in get_args(names)
)

UNIVERSAL = frozenset({"bytes", "one_chunk", "error"})
"""The capabilities that no wire has to declare."""

_ONLY_ON_REQUEST: Mapping[Shape | None, Reliance] = {
    "cited_search": "web_search",
    "open_search": "web_search",
    "compaction": "server_compaction",
}


class Wire(ABC):
    """One provider's API: its paths, bodies, framing, environment variables and capabilities.

    Subclass it, set ``name``, and define ``is_model_request``, ``parse`` and ``render``. Return the class
    from the hook ``pytest_agent_wires``, and a driver can set ``wire`` to its name. CONTRIBUTING.md has a
    whole example.

    Each provider of a scenario makes an instance of its own, so an instance may remember what it has said.
    A wire reads no clock and draws no random number: two runs have to give the same bytes.
    """

    name: ClassVar[str]
    """What a driver sets ``wire`` to."""

    base_path: ClassVar[str] = ""
    """What the API's official client expects after the host in its base URL."""

    model: ClassVar[str] = "scripted-model"
    """The model name that an adapter is given. A request may name any model."""

    call_id_prefix: ClassVar[str] = "call"
    """How the ids of tool calls begin."""

    sdk: ClassVar[str | None] = None
    """A module whose import suggests that a project speaks this API. ``agentcontracts init`` looks for it."""

    capabilities: ClassVar[Collection[str]] = frozenset()
    """What the API can express, out of the names in docs/provider.md.

    A contract asks with ``world.provider.can(...)``. A script that needs something else is ``unsupported``.
    """

    variants: ClassVar[tuple[type[Wire], ...]] = ()
    """Other forms of this API, such as a cloud's. A driver declares them by this wire's name.

    Each has capabilities of its own, which apply once a runtime has spoken it.
    """

    @classmethod
    def variables(cls, origin: str, api_key: str) -> Mapping[str, str | None]:
        """The environment variables that lead the API's clients to ``origin``. ``None`` unsets one.

        They are set before an adapter is imported, whichever wire it turns out to speak.
        """
        return {}

    @abstractmethod
    def is_model_request(self, http: HttpRequest) -> bool:
        """Whether the request asks this API for a model's answer."""

    def recognises(self, http: HttpRequest) -> bool:
        """Whether a header shows that a client of this API sent the request.

        It decides who answers a path that several APIs have, such as ``/v1/models``.
        """
        return False

    def key(self, http: HttpRequest) -> str | None:
        """The credential that the request carries."""
        return http.bearer

    @abstractmethod
    def parse(self, http: HttpRequest) -> Request:
        """Read a model request as far as it can be read. Never raise: set ``Request.refusal`` instead."""

    @abstractmethod
    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        """Write an answer, streamed or whole as the request asks. May raise ``Inexpressible``."""

    def usage(self, reply: Reply, request: Request) -> tuple[int, int]:
        """The input and output tokens that ``render`` reports for this reply."""
        if reply.shape == "no_usage":
            return 0, 0
        return writing.input_tokens(request.messages), writing.output_tokens(reply)

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        """The answer to any other request, such as a token count. ``None`` means that the path is unknown."""
        return None

    def stream_error(self, request: Request, form: StreamError) -> Frame:
        """The event by which the service reports a failure after the status line has gone out.

        ``form`` is ``"error"``, or another among ``capabilities``.
        """
        raise Inexpressible(f"{self.name} cannot report an error in a stream")

    def keepalive(self) -> Frame:
        """An event with no content."""
        raise Inexpressible(f"{self.name} has no keep-alive")

    def empty_chunks(self, request: Request) -> tuple[Frame, ...]:
        """Keep-alives that look like parts of the latest reply."""
        raise Inexpressible(f"{self.name} has no empty chunks")

    def reframe(self, frame: Frame, framing: Framing) -> Frame:
        """The same event in other bytes, for a framing among ``capabilities``. The default is for SSE."""
        return sse.reframe(frame, framing)


def check_capable(wire: Wire, answer: Reply | ApiError | Garbled, request: Request) -> None:
    """Raise ``Inexpressible`` if the answer needs a capability that the wire does not declare."""
    if isinstance(answer, Reply):
        _check_reply(wire, answer, request)
    elif isinstance(answer, ApiError) and not answer.html:
        _check_error(wire, answer, request)


def _check_error(wire: Wire, error: ApiError, request: Request) -> None:
    if error.kind == "forgotten" and "stored_items" not in request.relies_on:
        raise Inexpressible(
            "The request names nothing that the provider stores, so nothing can be forgotten."
        )
    if error.in_stream and not (request.stream and "error_in_stream" in wire.capabilities):
        raise Inexpressible(f"{wire.name} answers this request's errors with a status, not in a stream")
    if (hint := error.retry_after) is not None:
        needed, what = (
            ("retry_seconds", "a time") if re.fullmatch(r"[\d.]+", hint) else ("retry_date", "a date")
        )
        if needed not in wire.capabilities:
            raise Inexpressible(f"the errors of {wire.name} do not give {what} to wait for")


def _check_reply(wire: Wire, reply: Reply, request: Request) -> None:
    if reply.shape is not None and reply.shape not in wire.capabilities:
        raise Inexpressible(f"{wire.name} has no reply of the shape {reply.shape!r}")
    if reply.shape in _ONLY_ON_REQUEST and (needed := _ONLY_ON_REQUEST[reply.shape]) not in request.relies_on:
        raise Inexpressible(f"The request does not ask for the provider's {needed.replace('_', ' ')}.")
    if reply.stop in get_args(RareStop) and reply.stop not in wire.capabilities:
        raise Inexpressible(f"{wire.name} has no stop reason for {reply.stop!r}")
    if reply.stop == "length" and reply.calls and "cut_arguments" not in wire.capabilities:
        raise Inexpressible(f"on {wire.name} the token limit never falls inside a call")
    if reply.reasoning is not None and "reasoning" not in wire.capabilities:
        raise Inexpressible(f"{wire.name} has no reasoning item to pass back")
    if reply.stop == "pause" and "pause" not in wire.capabilities:
        raise Inexpressible(f"{wire.name} cannot pause a turn")
    if reply.dialect is None:
        return
    if reply.dialect not in wire.capabilities:
        raise Inexpressible(f"no known service streams {wire.name} with the quirk {reply.dialect!r}")
    if not request.stream:
        raise Inexpressible(f"the quirk {reply.dialect!r} needs a stream, and the request asked for none")
