"""The words in which a contract says what the model does: reply, fail, reply."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from ..._kernel.event import Fault
from ..._kernel.verdicts import Misuse, unknown
from ..._wires.neutral import (
    ApiError,
    Dialect,
    ErrorKind,
    Framing,
    Garbled,
    GarbledKind,
    Reply,
    Request,
    Shape,
    Stop,
    ToolCall,
)

AUTOMATIC = "\0automatic"
"""The id of a call that the provider numbers itself."""

Cut = Literal["open", "text", "call", "arguments", "calls"]
Ending = Literal[
    "reset", "close", "hangup", "error", "flat_error", "failed", "stall", "keepalive", "empty_chunks"
]


@dataclass(frozen=True)
class Streamed:
    """A reply, and how its stream is delivered."""

    reply: Reply
    after: Cut | None = None
    ending: Ending = "reset"
    framing: Framing | None = None
    pause: float = 0


@dataclass(frozen=True)
class Forever:
    entry: Entry


Answer = Reply | Streamed | ApiError | Garbled
Entry = Answer | Fault | Forever | Callable[[Request], "Answer | Fault"]

_KINDS: dict[int, ErrorKind] = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    429: "rate_limit",
    500: "server_error",
    503: "unavailable",
}


def _one_of(kind: str, value: object, options: Any) -> None:
    if value is not None and value not in get_args(options):
        raise unknown(kind, value, get_args(options))


def says(
    text: str,
    *,
    stop: Stop = "end",
    dialect: Dialect | None = None,
    pieces: int = 3,
    shape: Shape | None = None,
    verbatim: bool = False,
) -> Reply:
    """The model answers with this text, in the form that the request asks for.

    Under a response schema, or where the answer goes through a tool, it comes as a value that fits the
    schema, with the text in each free string. Text that is a JSON object or array goes out as it is, so
    ``says('{"label": "spam"}')`` scripts the value itself. With ``verbatim`` the request is ignored, as by
    a provider that does not honour it.
    """
    return reply(text=text, stop=stop, dialect=dialect, pieces=pieces, shape=shape, verbatim=verbatim)


def calls(tool: str, /, **arguments: Any) -> Reply:
    """The model calls one tool, as in ``calls("charge", cents=500)``.

    It uses the name under which the request offers the tool, and first takes any search or handoff that is
    the way to it.
    """
    return reply(call(tool, arguments))


def call(tool: str, arguments: Any = None, /, *, id: str = AUTOMATIC) -> ToolCall:
    """One tool call, for ``reply``. For a reply with just one call, ``calls`` is shorter.

    ``arguments`` is sent as JSON. A string goes out as it is, which scripts arguments that are broken. The
    provider numbers the calls, unless you give an ``id``::

        reply(call("lookup", {"query": "a"}), call("charge", '{"cents": 5'))
    """
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    return ToolCall(tool, text, id)


def reply(
    *tool_calls: ToolCall,
    text: str = "",
    stop: Stop | None = None,
    reasoning: str | None = None,
    dialect: Dialect | None = None,
    pieces: int = 3,
    shape: Shape | None = None,
    verbatim: bool = False,
) -> Reply:
    """A script entry for any reply of the model's. ``says`` and ``calls`` are short for the usual ones::

        reply(call("lookup", {"query": "a"}), call("lookup", {"query": "b"}), text="Let me look.")

    ``stop`` is the stop reason, such as ``"length"``. By default it is the one that fits. ``reasoning`` adds
    a reasoning item. ``pieces`` is how many fragments a stream makes of the text. ``dialect`` and ``shape``
    pick a rarer form that some live service uses. If the wire has no such thing, the contract is unsupported.
    ``verbatim`` is as for ``says``.
    """
    _one_of("stop reason", stop, Stop)
    _one_of("shape", shape, Shape)
    _one_of("dialect", dialect, Dialect)
    stop = stop or ("calls" if tool_calls else "end")
    return Reply(text, tool_calls, stop, reasoning, dialect, pieces, shape, verbatim=verbatim)


def error(
    what: int | ErrorKind,
    *,
    retry_after: float | str | None = None,
    message: str | None = None,
    html: bool = False,
    in_stream: bool = False,
) -> ApiError:
    """An error status, or a kind such as ``"quota_exhausted"``, in the service's own shape.

    With ``html`` the body is a proxy's page instead. With ``in_stream`` the status is 200, and the error is
    an event of the stream.
    """
    if html and message is not None:
        raise Misuse("error() takes a message or html=True, not both: a proxy's page has only the status.")
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    if isinstance(what, str):
        _one_of("error kind", what, ErrorKind)
        return ApiError(what, None, message, headers, html, in_stream)
    if not 400 <= what < 600:
        raise Misuse(f"error() takes a status from 400 to 599, not {what}.")
    kind = _KINDS.get(what, "server_error" if what >= 500 else "bad_request")
    return ApiError(kind, what, message, headers, html, in_stream)


def garbled(kind: GarbledKind) -> Garbled:
    """A script entry for status 200 with a body that is no answer.

    ``"html"`` is a web page, as from a proxy. ``"cut_json"`` is JSON that stops halfway. ``"no_choices"`` is
    a well-formed reply with no message in it. ``"error_object"`` is an error's body::

        world.provider.script(garbled("html"), forever(says("Done.")))
    """
    _one_of("garbled reply", kind, GarbledKind)
    return Garbled(kind)


def cut(whole: Reply, *, after: Cut = "text", ending: Ending = "reset") -> Streamed:
    """A script entry for a reply whose stream breaks. It is unsupported for a request that does not
    stream.

    The stream breaks ``after`` its ``"open"`` event, some ``"text"``, the start of a ``"call"``, some
    ``"arguments"``, or all ``"calls"``. ``ending`` says how: for example the connection is ``"reset"``, the
    body ends cleanly with ``"close"``, an ``"error"`` event comes, or there is a ``"stall"``.
    docs/provider.md has them all::

        cut(calls("charge", cents=500), after="arguments", ending="close")
    """
    _one_of("place to cut", after, Cut)
    _one_of("ending", ending, Ending)
    return Streamed(whole, after, ending)


def streamed(whole: Reply, *, framing: Framing | None = None, pause: float = 0) -> Streamed:
    """A script entry for a reply whose stream is complete, but is delivered in an unusual way.

    ``pause`` is the seconds before each piece of text. ``framing`` is how the bytes are split or the lines
    end, such as ``"bytes"`` for one byte at a time or ``"crlf"``. It is unsupported for a request that does
    not stream::

        streamed(says("Done."), pause=20)
    """
    _one_of("framing", framing, Framing)
    return Streamed(whole, framing=framing, pause=pause)


def forever(entry: Entry) -> Forever:
    """A script entry that answers this request and every later one. Put it last.

    A script that runs out ends the contract, so end with this wherever a sound runtime may ask more often
    than another::

        world.provider.script(error(500), forever(says("Done.")))
    """
    return Forever(entry)


def follows(prompt: str, *steps: Reply) -> Callable[[Request], Reply]:
    """A script entry for a model that reads the history, and gives the first step that it does not find
    there.

    It counts the rounds of tool calls after the user message that contains ``prompt``. Without that message
    it gives the last step. Unlike a list of replies, it stays right after a retry, a crash or a resumed turn.
    A runtime that has lost a call from its history is told to make it again, as by a real model::

        world.provider.script(forever(follows("Refund me", calls("charge", cents=-500), says("Done."))))
    """

    def respond(request: Request) -> Reply:
        messages = request.messages
        asked = [index for index, one in enumerate(messages) if one.role == "user" and prompt in one.text]
        rounds = sum(bool(one.calls) for one in messages[asked[0] :]) if asked else len(steps)
        return steps[min(rounds, len(steps) - 1)]

    return respond


class Script:
    def __init__(self, entries: Sequence[Entry] = ()) -> None:
        for entry in entries:
            inner = entry.entry if isinstance(entry, Forever) else entry
            if not isinstance(inner, Answer | Fault) and not callable(inner):
                raise Misuse(
                    f"{inner!r} is no script entry. Use says(...), calls(...), error(...) or a fault."
                )
        self._entries = deque(entries)
        self._unreached = next(filter(_is_incident, entries), None)
        self.length = len(entries)

    @property
    def unreached(self) -> Entry | None:
        """The first thing that was to go wrong, if no request got that far."""
        return self._unreached

    def take(self) -> Entry | None:
        if not self._entries:
            return None
        entry = self._entries[0]
        if entry is self._unreached:
            self._unreached = None
        return entry.entry if isinstance(entry, Forever) else self._entries.popleft()

    def bookmark(self) -> tuple[tuple[Entry, ...], Entry | None]:
        return tuple(self._entries), self._unreached

    def return_to(self, bookmark: tuple[tuple[Entry, ...], Entry | None]) -> None:
        self._entries, self._unreached = deque(bookmark[0]), bookmark[1]

    def put_back(self, entry: Entry) -> None:
        """The request never arrived, so the entry is still to be used."""
        head = self._entries[0] if self._entries else None
        if not (isinstance(head, Forever) and head.entry is entry):
            self._entries.appendleft(entry)


def resolve(entry: Entry, request: Request) -> Answer | Fault:
    """What an entry gives for this request. Raises ``Misuse`` for a function that fails."""
    try:
        answer = entry(request) if callable(entry) else entry
        if isinstance(answer, Forever) or not isinstance(answer, Answer | Fault):
            raise TypeError(f"it gave {answer!r}, which is no reply")
    except Exception as error:
        raise Misuse(f"A function in the provider's script failed: {error!r}") from error
    return answer


def _is_incident(entry: Entry) -> bool:
    inner = entry.entry if isinstance(entry, Forever) else entry
    return isinstance(inner, Streamed | ApiError | Garbled | Fault)


def reply_of(answer: object) -> Reply | None:
    return answer.reply if isinstance(answer, Streamed) else answer if isinstance(answer, Reply) else None


def with_reply(answer: Reply | Streamed, new: Reply) -> Reply | Streamed:
    return replace(answer, reply=new) if isinstance(answer, Streamed) else new
