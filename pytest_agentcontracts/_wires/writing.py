"""What the wires' replies have in common: bytes, events, fragments and token counts."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from http.client import responses
from itertools import pairwise
from typing import Any

from .neutral import (
    Frame,
    FrameKind,
    GarbledKind,
    Message,
    Reply,
    Request,
    Response,
    ToolCall,
)

Json = dict[str, Any]
Event = tuple[FrameKind, Json]

# The answer that a garbled body would have been.
LOST_REPLY = Reply("This reply was damaged on its way.")

# What the service's own web search finds.
SOURCE = {"url": "https://example.com/news", "title": "News"}

_PROXY_PAGE = (
    b"<!DOCTYPE html>\n<html><head><title>Just a moment...</title></head>\n"
    b"<body><h1>Checking your connection</h1><p>Enable cookies to continue.</p></body></html>\n"
)

_HTML = {"content-type": "text/html; charset=utf-8"}

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def encode(value: object) -> bytes:
    # A lone surrogate has no UTF-8 form; Python's escape for it is JSON's too.
    return _ENCODER.encode(value).encode("utf-8", "backslashreplace")


def whole(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    extra = {name.lower(): value for name, value in (headers or {}).items()}
    return Response(status, {"content-type": "application/json", **extra}, (Frame("stop", encode(body)),))


def with_headers(response: Response, headers: Mapping[str, str]) -> Response:
    """Add the service's usual headers, except to a page that a proxy has sent in its place."""
    if response.headers.get("content-type") == _HTML["content-type"]:
        return response
    return replace(response, headers={**headers, **response.headers})


def as_proxy_page(error: Response) -> Response:
    """The same status and hints from a proxy, which knows nothing of the service's JSON."""
    title = f"{error.status} {responses.get(error.status, 'Error')}"
    page = f"<html>\r\n<head><title>{title}</title></head>\r\n<body><h1>{title}</h1></body>\r\n</html>\r\n"
    return Response(error.status, {**error.headers, **_HTML}, (Frame("stop", page.encode()),))


def with_unknown_field(events: Iterable[Event]) -> list[Event]:
    return [(kind, {**payload, "x_gateway": {"region": "eu"}}) for kind, payload in events]


def with_pings(frames: Sequence[Frame], ping: Frame) -> list[Frame]:
    """Put a ping into each gap, up to the event that tells the stop reason."""
    pinged: list[Frame] = []
    for frame in frames:
        if pinged and pinged[-1].kind != "stop":
            pinged.append(ping)
        pinged.append(frame)
    return pinged


def fragments(text: str, count: int = 3) -> list[str]:
    """Split into ``count`` non-empty pieces, or fewer if the text is too short."""
    if not text:
        return []
    count = max(1, min(count, len(text)))
    cuts = [len(text) * step // count for step in range(count + 1)]
    return [text[start:end] for start, end in pairwise(cuts)]


def text_blocks(reply: Reply, request: Request) -> list[str]:
    """The text in the blocks that its shape asks for. Two blocks meet at a space, and JSON is never split."""
    if reply.shape == "empty_part":
        return [reply.text]
    middle = reply.text.find(" ", len(reply.text) // 2)
    if reply.shape not in ("text_blocks", "several_messages") or middle < 1 or request.json_mode:
        return [reply.text] if reply.text else []
    return [reply.text[:middle], reply.text[middle:]]


def alternate(calls: Sequence[Sequence[Event]]) -> list[Event]:
    """Each call's first event, then each one's second, and so on."""
    longest = max(map(len, calls), default=0)
    return [events[step] for step in range(longest) for events in calls if step < len(events)]


def garble(
    kind: GarbledKind,
    *,
    good: Response,
    hollow: Callable[[], Response],
    error: Json,
    cut_short: Callable[[Frame], Frame],
) -> Response:
    """Damage a ``good`` response. ``hollow`` makes the wire's reply with its answer member missing.

    A proxy's page and a gateway's error object take no notice of ``stream``, so they come whole.
    """
    match kind:
        case "html":
            return Response(200, _HTML, (Frame("stop", _PROXY_PAGE),))
        case "error_object":
            return whole(error)
        case "no_choices":
            return hollow()
        case "cut_json":
            return replace(good, frames=_cut(good, cut_short))


def _cut(good: Response, cut_short: Callable[[Frame], Frame]) -> tuple[Frame, ...]:
    frames = good.frames
    if not good.is_stream:
        return (Frame("stop", frames[0].data[: len(frames[0].data) // 2]),)
    first_text = next(index for index, frame in enumerate(frames) if frame.kind == "text")
    return (*frames[:first_text], cut_short(frames[first_text]))


def tokens(characters: int) -> int:
    return (characters + 3) // 4


def input_tokens(messages: Iterable[Message]) -> int:
    framing = 4
    return sum(framing + tokens(len(each.text) + _size(each.calls)) for each in messages)


def output_tokens(reply: Reply) -> int:
    return max(1, tokens(len(reply.text) + _size(reply.calls)) + reasoning_tokens(reply))


def reasoning_tokens(reply: Reply) -> int:
    return tokens(len(reply.reasoning or ""))


def _size(calls: Iterable[ToolCall]) -> int:
    return sum(len(call.name) + len(call.arguments) for call in calls)
