"""Reading what a runtime showed the model.

A production runtime adds messages of its own, wraps prompts, encodes results and may rename call ids. So
a text is looked for within a message, and a result is found through the call that it answers.
"""

import functools
import html
import json
import re
from collections.abc import Iterator
from typing import Any

from pytest_agentcontracts import Event, Request, ToolCall, TurnDriver

from .events import AnyRequest, Asking

ASKING = ("provider.request", "provider.detour")
"""The points at which a turn asks the model: for a scripted reply, or on the way to one."""


def request_of(event: Event) -> Request:
    return AnyRequest.of(event).request


def addressee(event: Event) -> tuple[str, str]:
    """The provider and the model that a request went to. Each pair has limits and a bill of its own."""
    return AnyRequest.of(event).provider, request_of(event).model


def mentions(text: object, part: str) -> bool:
    """Whether the text holds the part, as it is or in an encoding that loses nothing."""
    if not isinstance(text, str):
        return False
    return any(form in text for form in _forms_of(part))


@functools.lru_cache(maxsize=256)
def _forms_of(part: str) -> set[str]:
    return {
        part,
        json.dumps(part)[1:-1],
        json.dumps(part, ensure_ascii=False)[1:-1],
        html.escape(part),
        html.escape(part, quote=False),
        repr(part)[1:-1],
    }


def carries(event: Event, part: str) -> bool:
    if "whole_text" not in event.data:  # a long conversation is searched once for each of its turns
        event.data["whole_text"] = "\uffff".join(message.text for message in request_of(event).messages)
    return mentions(event.data["whole_text"], part)


def copies(event: Event, part: str) -> int:
    """How often the conversation holds the part. A system prompt may quote it besides."""
    messages = request_of(event).messages
    return sum(one.text.count(part) for one in messages if one.role != "system" and not one.quoted)


def keeps_calls_as_text(event: Event) -> bool:
    return any(message.quoted for message in request_of(event).messages)


def reads_calls_from_text(driver: type) -> bool:
    return getattr(driver, "write_call", TurnDriver.write_call) is not TurnDriver.write_call


def arguments_of(call: ToolCall) -> Any:
    try:
        return json.loads(call.arguments or "{}")
    except ValueError:
        return None


def exchanges(event: Event) -> Iterator[tuple[ToolCall, list[str]]]:
    """Each call in the request, with the results that answer it before the model speaks again."""
    messages = request_of(event).messages
    for index, message in enumerate(messages):
        for call in message.calls:
            results = []
            for later in messages[index + 1 :]:
                if later.role == "assistant":
                    break
                if later.role == "tool" and later.call_id == call.id:
                    results.append(later.text)
            yield call, results


def results_for(event: Event, name: str, arguments: Any) -> list[str]:
    return [
        result
        for call, results in exchanges(event)
        if call.name == name and arguments_of(call) == arguments
        for result in results
    ]


def substance(event: Event) -> object:
    """What a request asks, less what changes by itself, such as the time of day in a system prompt."""
    request = request_of(event)
    history = {"messages", "input", "contents", "system", "instructions", "systemInstruction"}
    incidental = {*history, "metadata", "requestMetadata", "user"}
    return (
        addressee(event),  # on some wires the model is in the path, and not in the body
        [len(message.text) if message.role == "system" else message for message in request.messages],
        {key: value for key, value in request.body.items() if key not in incidental},
    )


def last_prompt(request: Request) -> str:
    return next((one.text for one in reversed(request.messages) if one.role == "user"), "")


def size_of(request: Request) -> int:
    return sum(
        len(message.text) + 1 for message in request.messages if not (message.quoted or message.compacted)
    )


def instructions_in(request: Request) -> list[str]:
    """The sentences of the system prompt, without digits, so that a date or a time makes no difference."""
    texts = (message.text for message in request.messages if message.role == "system")
    sentences = (one.strip() for text in texts for one in re.split(r"[.\n]", re.sub(r"\d", "", text)))
    return [one for one in sentences if len(one) > 15]


def declarations(event: Event) -> dict[str, tuple[object, object]]:
    """The description and schema of each scripted tool that is offered, whatever name it is offered under."""
    return {name: (tool.description, tool.schema) for name, tool in Asking.of(event).tools.items()}


def offers_a_way_to_tools(event: Event) -> bool:
    """Whether the request has anything that other tools could be behind: a search, a wrapper, a server."""
    return any(tool.kind != "builtin" for tool in request_of(event).offered)
