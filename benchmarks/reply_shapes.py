"""The shape of a reply: which kinds of event, block and stop reason it has, whatever its text.

One function describes recorded replies and the fake's, so the two can be compared.
"""

import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import Any, get_args

from agentcontracts_reference.eventstream import MessageParser
from agentcontracts_reference.sse import EventParser
from pytest_agentcontracts import Inexpressible, OfferedTool, Reply, Request, ToolCall, Wire
from pytest_agentcontracts._wires.neutral import Dialect, Reliance, Shape, Stop
from pytest_agentcontracts._wires.wire import check_capable

_LABELS = {
    "type",
    "status",
    "phase",
    "finish_reason",
    "stop_reason",
    "stopReason",
    "finishReason",
    "blockReason",
}
# Objects that have no type, and are told apart by which members they have.
_UNIONS = {"message", "delta", "parts", "content", "start", "reasoningContent"}
_CONTAINERS = _UNIONS | {
    *("choices", "output", "response", "item", "part", "content_block", "candidates", "promptFeedback"),
    *("contentBlockStart", "contentBlockDelta", "messageStop"),
}


def payloads(body: bytes) -> list[Any]:
    """The JSON of a whole body, or of each event of a stream. Empty if the recorder has damaged the bytes."""
    with contextlib.suppress(ValueError):
        return [json.loads(body)]
    parser = MessageParser() if body.startswith(b"\0") else EventParser()
    try:
        return [json.loads(data) for data in parser.feed(body + b"\n\n") if data != "[DONE]"]
    except ValueError:
        return []


def features(value: Any, holder: str = "reply") -> Iterator[str]:
    if isinstance(value, list):
        for one in value:
            yield from features(one, holder)
    elif isinstance(value, dict):
        for name, member in value.items():
            if name in _LABELS and isinstance(member, str) and member:
                yield f"{holder}.{name}={member}"
            elif holder in _UNIONS and "type" not in value and member:
                yield f"{holder}.{name}"
            if name in _CONTAINERS:
                yield from features(member, name)


def makeable(wire: type[Wire]) -> set[str]:
    """The features of all that a script can make this wire say."""
    search = OfferedTool("tool_search_tool_bm25", kind="server_search")
    offered = OfferedTool("hidden", deferred=True), search
    requests = [
        Request(
            "m",
            stream=stream,
            offered=offered,
            body={"tools": [], "background": background},
            relies_on=frozenset(get_args(Reliance)),
        )
        for stream, background in itertools.product([False, True], repeat=2)
    ]
    calls = ToolCall("hidden", '{"a": 1}', "c"), ToolCall("tool_search", "{}", "d", search=True)
    replies = [
        *(
            Reply("Some text", some, stop, thought)
            for some in ((), calls)
            for stop in get_args(Stop)
            for thought in (None, "Hm.")
        ),
        *(
            Reply("Some text", reasoning=thought, shape=shape)
            for shape in get_args(Shape)
            for thought in (None, "Hm.")
        ),
        *(Reply("Some text", dialect=dialect) for dialect in get_args(Dialect)),
    ]
    found: set[str] = set()
    for reply, request in itertools.product(replies, requests):
        with contextlib.suppress(Inexpressible):
            check_capable(wire(), reply, request)
            found.update(
                features(payloads(b"".join(one.data for one in wire().render(reply, request).frames)))
            )
    return found
