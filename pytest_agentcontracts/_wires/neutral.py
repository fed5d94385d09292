"""What a model is asked and what it answers, in no provider's words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

RareStop = Literal[
    "context_window",  # the window filled up while the model wrote
    "malformed_call",  # the service could not read the model's call, and left it out
    "recitation",  # the text was turning into a copy of a protected one
    "guardrail",  # a rule of the account's own stepped in
]

Stop = Literal["end", "calls", "length", "content_filter", "pause", RareStop]

Dialect = Literal[
    "interleaved",  # the calls' argument fragments alternate
    "usage_first",  # a usage chunk with no choices opens the stream
    "usage_last",  # or closes it, asked for or not
    "pings",
    "unknown_field",
    "unknown_event",
    "repeated_ids",  # each delta of a call repeats its id and name
    "index_zero",  # every call has index 0
    "index_from_one",  # the calls are numbered from 1, as by a gateway that counts a text block as 0
    "no_index",
    "no_opening",  # the role comes with the first text or call, and has no chunk of its own
    "no_finish_reason",  # only [DONE] says that the reply is over
]

Shape = Literal[
    "refusal",  # the text is the model's refusal, which has a member of its own
    "text_blocks",  # the text comes in two blocks of one message
    "several_messages",  # or in two messages
    "commentary",  # a message about the work in hand comes before the answer
    "server_tool",  # the service has searched the web before it answers
    "shown_reasoning",  # the reasoning has its text, though the request did not ask for that
    "redacted_reasoning",  # the reasoning is an encrypted block of another type
    "text_before_reasoning",
    "cited_search",  # the service has searched the web, and the text cites what it found
    "open_search",  # the reply ends between a web search and its result
    "compaction",  # the service has replaced the history with an item that stands for it
    "no_usage",
    "empty_part",  # a reply with no text has an empty block of text
]

Reliance = Literal[
    "web_search",  # it offers the service's own web search
    "server_compaction",  # it lets the service compact its history
    "stored_items",  # it names a reply or an item that the service keeps only for a time
]

StreamError = Literal[
    "error",  # as the live service reports a failure in a stream
    "flat_error",  # as its documentation has it, where that differs
    "failed",  # a last event that holds the failed response, with no error event before it
]

Framing = Literal["bytes", "one_chunk", "crlf", "comments", "split_crlf", "multiline"]

ToolChoice = Literal["auto", "none", "required"]

ToolKind = Literal[
    "function",  # the client runs it, with JSON arguments
    "custom",  # the client runs it, with free text as its input
    "client_search",  # a search for deferred tools that the client runs
    "server_search",  # the same, run by the service
    "mcp",  # an MCP server that the service calls
    "builtin",  # any other tool that the service defines
]

ErrorKind = Literal[
    "bad_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "rate_limit",
    "rate_limit_quota_wording",  # a per-minute limit whose text mentions a quota
    "quota_exhausted",  # the account has no credit
    "spend_limit",  # it has reached a cap for the day or the month
    "context_overflow",
    "server_error",
    "unavailable",
    "overloaded",
    "forgotten",  # the service drops all that it has stored so far, and the request names some of that
]

GarbledKind = Literal["html", "cut_json", "no_choices", "error_object"]

FrameKind = Literal["open", "reasoning", "text", "call", "arguments", "call_end", "stop", "bookkeeping"]


class Inexpressible(Exception):
    """A ``Wire`` raises this when it is asked for something that its API does not have.

    The contract is then unsupported, and the message is the reason: ``raise Inexpressible("my-wire has no
    reasoning items")``.
    """


@dataclass(frozen=True)
class ToolCall:
    """A model's order to run a tool. ``arguments`` is the raw text, which need not be JSON.

    ``namespace`` is that of the tool as it was offered. With ``search``, this is a call of the request's
    ``client_search`` tool, which the client answers with the tools that it has loaded.
    """

    name: str
    arguments: str
    id: str
    namespace: str | None = None
    search: bool = False


@dataclass(frozen=True)
class OfferedTool:
    """A tool that a request declares, under the name by which the model has to call it.

    A ``deferred`` tool is hidden from the model until a tool search loads it. Once the history shows that
    one has, it is no longer deferred. If a reply calls a deferred tool and the request has a
    ``server_search`` tool, the wire puts the service's own search before the call.
    """

    name: str
    description: str | None = None
    schema: Mapping[str, Any] | None = None
    namespace: str | None = None
    deferred: bool = False
    kind: ToolKind = "function"


@dataclass(frozen=True)
class Reply:
    """A model's answer. ``pieces`` is how many fragments a stream makes of the text.

    ``reasoning`` is what the model thought. As on the live services, a client that does not ask for that text
    gets only a signature, which stands for the text when it comes back. ``shape`` is one of the rarer ways in
    which a service lays out a reply.
    """

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    stop: Stop = "end"
    reasoning: str | None = None
    dialect: Dialect | None = None
    pieces: int = 3
    shape: Shape | None = None
    verbatim: bool = field(default=False, kw_only=True)
    """It goes out as it is, whatever the request's schema, tools and ``tool_choice``."""


@dataclass(frozen=True)
class ApiError:
    """An error status with the service's own body. ``status`` and ``message`` override the kind's.

    With ``html``, a proxy answers in the service's place, and the body is its page. With ``in_stream``, the
    status is 200 and the error is an event of the stream.
    """

    kind: ErrorKind
    status: int | None = None
    message: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    html: bool = False
    in_stream: bool = False

    @property
    def retry_after(self) -> str | None:
        """The hint for the next attempt: seconds, or an HTTP date."""
        return next((value for name, value in self.headers.items() if name.lower() == "retry-after"), None)


@dataclass(frozen=True)
class Garbled:
    """A response with status 200 and a body that is no answer. ``garbled`` makes one, and explains the
    kinds.
    """

    kind: GarbledKind


@dataclass(frozen=True)
class Image:
    """An image that a request carried inline. ``data`` is its bytes, whatever encoding the wire used."""

    media_type: str
    data: bytes


@dataclass(frozen=True)
class Message:
    """One message of a ``Request``, as the model would see it.

    ``text`` joins its text parts. An assistant's message may have ``calls`` and ``reasoning``. Each tool
    result is a message of its own, with the role ``"tool"`` and the ``call_id`` that it answers, even on a
    wire that packs several into a user's message.
    """

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None
    reasoning: str | None = None
    images: tuple[Image, ...] = ()
    quoted: bool = field(default=False, kw_only=True)
    """It is a call or a result that the model has read out of the text of the messages around it."""
    compacted: bool = field(default=False, kw_only=True, compare=False)
    """A compaction item of the service's stands for it, so it takes no room in the window."""


@dataclass(frozen=True)
class Request:
    """A model request, in the same form on every wire.

    A function in a script is given one, and ``ModelRequest.request`` has the one that an event is about. The
    system prompt is among the ``messages``. ``body`` is the JSON as it was sent, for what the other fields
    leave out::

        world.provider.script(lambda request: says(f"You said: {request.messages[-1].text}"))
    """

    model: str
    messages: tuple[Message, ...] = ()
    tools: tuple[str, ...] = ()
    """The names of the ``offered`` tools, filled in from them."""
    stream: bool = False
    body: Mapping[str, Any] = field(default_factory=dict)
    refusal: str | None = None
    """Why the real service would answer 400, if it would."""
    offered: tuple[OfferedTool, ...] = ()
    tool_choice: ToolChoice = "auto"
    allowed_tools: tuple[str, ...] = ()
    """The only tools that may be called, if any are named. A forced tool is "required" and one name."""
    parallel_calls: bool = True
    """Whether a reply may hold several calls."""
    json_mode: bool = False
    """Whether the answer has to be JSON, with or without a schema."""
    response_schema: Mapping[str, Any] | None = None
    """The JSON Schema that the answer has to fit."""
    relies_on: frozenset[Reliance] = frozenset()
    """What it leaves to the service: ``"web_search"``, ``"server_compaction"`` or ``"stored_items"``."""
    forgotten: str | None = None
    """The id of a stored item that it names, and that the service has dropped. That is no client's fault."""
    compacts: bool = False
    """It asks the service for an opaque item in place of this history. That makes it a side request."""

    def __post_init__(self) -> None:
        if self.offered:
            object.__setattr__(self, "tools", tuple(tool.name for tool in self.offered))

    def hosted_search_for(self, call: ToolCall) -> tuple[OfferedTool, OfferedTool] | None:
        """The service's search and the deferred tool, if the one has to find the other before this call."""
        searches = (tool for tool in self.offered if tool.kind == "server_search")
        called = (tool for tool in self.offered if (tool.name, tool.namespace) == (call.name, call.namespace))
        return next(zip(searches, (tool for tool in called if tool.deferred), strict=False), None)


@dataclass(frozen=True)
class Frame:
    """One event of a stream with its framing, or a whole body.

    A stream is cut between frames, and ``kind`` says where: "open" comes first, "call" begins a call, and
    "stop" is every frame from the one that tells the stop reason.
    """

    kind: FrameKind
    data: bytes


@dataclass(frozen=True)
class Response:
    """An HTTP response. A streamed one has a frame for each event, any other a single frame.

    ``reply_id`` is for a service that lets a client fetch a reply again, or the rest of its stream. Each
    response that has the end of that reply bears the same id.
    """

    status: int
    headers: Mapping[str, str]
    frames: tuple[Frame, ...]
    is_stream: bool = False
    reply_id: str | None = None
