"""Server-sent events, the framing of most streams."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .neutral import Frame, FrameKind, Framing, Response
from .writing import Json, encode

FRAMINGS: frozenset[Framing] = frozenset({"crlf", "comments", "split_crlf", "multiline"})
"""The ways of writing an event that the standard allows."""

COMMENT = Frame("bookkeeping", b": keep-alive\n\n")


def streamed(frames: Iterable[Frame]) -> Response:
    headers = {"content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache"}
    return Response(200, headers, tuple(frames), is_stream=True)


def data_event(kind: FrameKind, payload: Json) -> Frame:
    return Frame(kind, b"data: %b\n\n" % encode(payload))


def named_event(kind: FrameKind, payload: Json, named_by: str = "type") -> Frame:
    return Frame(kind, b"event: %b\ndata: %b\n\n" % (payload[named_by].encode(), encode(payload)))


def cut_short(frame: Frame) -> Frame:
    """The event with the end of its JSON missing.

    The event itself is ended, as by a gateway that relays line by line. A client would drop an unended one.
    """
    return Frame(frame.kind, frame.data.rstrip()[:-10] + b"\n\n")


def reframe(frame: Frame, framing: Framing) -> Frame:
    data = frame.data
    if framing == "comments":
        return Frame(frame.kind, b": still working\n\n" + data)
    if framing == "multiline":
        data = re.sub(rb"(?m)^data: \{", b"data: {\ndata: ", data)
    return Frame(frame.kind, re.sub(rb"\r?\n", b"\r\n", data))
