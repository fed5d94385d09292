"""An answer or a call in the form that the request, or the runtime's text protocol, asks for."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..._wires.neutral import Inexpressible, OfferedTool, Reply, Request, ToolCall
from .script import AUTOMATIC, Streamed
from .values import fitting

WriteCall = Callable[[str, dict[str, Any], str], str | None]

_ANY_OBJECT = {"type": "object", "properties": {"answer": {"type": "string"}}}
_PLACEHOLDER = {"placeholder": "for the arguments"}


def forms_of(text: str) -> list[str]:
    """The text as it is, and as JSON and Python quote it."""
    quoted = json.dumps(text, ensure_ascii=False), json.dumps(text), repr(text)
    return list(dict.fromkeys([text, *(one[1:-1] for one in quoted)]))


def occurrences(whole: str, text: str) -> int:
    return sum(whole.count(form) for form in forms_of(text))


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def value_for(schema: Mapping[str, Any] | None, text: str) -> Any:
    try:
        return fitting(schema or {"properties": {}}, text)
    except ValueError as error:
        raise Inexpressible(f"The scripted model cannot obey the request: {error}.") from error


def demands_json(request: Request) -> bool:
    return request.json_mode or request.response_schema is not None


def as_content(text: str, request: Request) -> str:
    """The text, or under a response schema a value that holds it."""
    if not demands_json(request):
        return text
    return _as_json(text, request.response_schema or _schema_in_the_prompt(request) or _ANY_OBJECT)


def as_answer(meant: Reply, written: str, request: Request, tool: OfferedTool | None) -> Reply:
    """A reply that has only text, as it goes out. ``written`` is that text in the runtime's protocol."""
    whole = meant.stop == "end"
    if (tool or demands_json(request)) and meant.shape in ("text_blocks", "several_messages", "commentary"):
        raise Inexpressible(
            "The request asks for its answer as one value, so that cannot come in several parts."
        )
    if tool is None:
        content = as_content(written, request)
        return replace(meant, text=content if whole else _cut_after(content, meant.text))
    arguments = _as_json(written, tool.schema)
    has_room = bool(occurrences(arguments, meant.text))
    call = ToolCall(
        tool.name, arguments if whole else _cut_after(arguments, meant.text), AUTOMATIC, tool.namespace
    )
    return replace(
        meant, text="" if has_room else meant.text, calls=(call,), stop="calls" if whole else meant.stop
    )


def adapted(scripted: Reply | Streamed, sent: Reply) -> Reply | Streamed:
    """A stream that is to break in the text breaks in the call that holds that text, and the reverse."""
    if isinstance(scripted, Reply):
        return sent
    after = scripted.after
    if after == "text" and scripted.reply.text and not sent.text:
        after = "arguments"
    elif after in ("call", "arguments") and scripted.reply.calls and not sent.calls:
        after = "text"
    return replace(scripted, reply=sent, after=after)


def _as_json(text: str, schema: Mapping[str, Any] | None) -> str:
    """A script that gives JSON itself knows the schema, or means to break it."""
    if isinstance(parsed(text), dict | list):
        return text
    return json.dumps(value_for(schema, text), ensure_ascii=False)


def _cut_after(whole: str, text: str) -> str:
    """A reply that stops short does so inside its value, with the quotes and braces still open."""
    ends = [whole.index(form) + len(form) for form in forms_of(text) if form in whole]
    return whole[: min(ends, default=len(whole) // 2)]


def _schema_in_the_prompt(request: Request) -> Mapping[str, Any] | None:
    """JSON mode takes no schema, so runtimes that use it put theirs into the prompt."""
    decoder = json.JSONDecoder()
    for message in request.messages:
        start = message.text.find("{") if message.role in ("system", "user") else -1
        while start >= 0:
            try:
                value, _ = decoder.raw_decode(message.text, start)
            except ValueError:
                value = {}
            if isinstance(value.get("properties"), dict):
                return dict(value)
            start = message.text.find("{", start + 1)
    return None


def as_text(call: ToolCall, meant: Reply, write: WriteCall) -> str | None:
    """The call in the runtime's text protocol, or ``None`` if it has none."""
    arguments = parsed(call.arguments or "{}")
    is_sound = isinstance(arguments, dict)
    written = write(call.name, arguments if is_sound else dict(_PLACEHOLDER), meant.text)
    if written is None:
        return None
    if meant.reasoning is not None:
        raise Inexpressible("A call that is written as text has no reasoning item to be passed back with it.")
    if not occurrences(written, meant.text) and meant.text:
        raise Inexpressible("The driver's write_call() has no place for text beside a call.")
    if is_sound:
        return written
    for form in (
        json.dumps(_PLACEHOLDER),
        json.dumps(_PLACEHOLDER, separators=(",", ":")),
        repr(_PLACEHOLDER),
    ):
        before, found, after = written.partition(form)
        if found:
            return before + call.arguments + ("" if meant.stop == "length" else after)
    raise Inexpressible("The driver's write_call() writes no JSON object, so it cannot write a broken one.")
