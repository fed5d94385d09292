"""What an adapter hands over is checked before it is read, so that a slip in it accuses no host."""

import reprlib
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar, get_args

from pytest_agentcontracts import Call, Outcome, misuse, start, succeed

from .vocabulary import EventKind, HostEvent, Image, RefusalKind, Refused, Result, State

T = TypeVar("T")

_STATES = get_args(State)
_brief = reprlib.Repr()
_brief.maxother = _brief.maxstring = 120


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_id(value: object) -> bool:
    return isinstance(value, str) and value != ""


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_image(value: object) -> bool:
    return isinstance(value, Image) and isinstance(value.data, bytes | bytearray | memoryview)


def _is_result(value: object) -> bool:
    if not isinstance(value, Result):
        return value is None
    return value.state in _STATES and isinstance(value.code, str | None) and _is_text(value.text)


def _is_event(value: object) -> bool:
    if not isinstance(value, HostEvent) or value.kind not in get_args(EventKind):
        return False
    if value.kind == "other":
        return True
    return value.state in (None, *_STATES) and isinstance(value.prompt, str | None) and _is_text(value.text)


def _each(fits: Callable[[object], bool]) -> Callable[[object], bool]:
    return lambda values: isinstance(values, Collection) and not _is_text(values) and all(map(fits, values))


_FIELDS = f"a string as its `text`, and a `state` out of {', '.join(_STATES)}"
_EVENT = f"a `kind` out of {', '.join(get_args(EventKind))}, {_FIELDS} or None"
_RESULT = f"None, or a Result with a string or None as its `code`, {_FIELDS}"

_RETURNS: dict[str, tuple[Callable[[object], bool], str]] = {
    "hello": (_each(_is_text), "a list of the names of the operations on offer"),
    "replay": (_each(_is_event), f"a list of HostEvent, each with {_EVENT}"),
    "prompt": (_is_id, "the prompt's id as a string"),
    "result": (_is_result, _RESULT),
    "find": (_is_result, _RESULT),
    "abort": (lambda value: isinstance(value, bool), "True or False, for whether a turn was running"),
    "begin": (_is_id, "the upload's id as a string"),
    "quota_in_use": (_is_number, "a number of bytes"),
}


def checked(call: Call[T]) -> Outcome[T]:
    """The outcome of a call that has ended."""
    outcome = call.outcome
    if outcome.returned and call.method in _RETURNS:
        fits, shape = _RETURNS[call.method]
        if not fits(outcome.value):
            misuse(f"{call.method}() returned {_brief.repr(outcome.value)}. It must return {shape}.")
    return outcome


async def outcome_of(call: Awaitable[T] | T) -> Outcome[T]:
    """`attempt`, for a call whose value will be read."""
    started = start(call)
    await started.wait()
    return checked(started)


async def value_of(call: Awaitable[T] | T) -> T:
    """`succeed`, for a call whose value will be read."""
    await outcome_of(call)
    return await succeed(call)


def require_known_kind(refusal: Refused) -> None:
    if refusal.kind not in (kinds := get_args(RefusalKind)):
        misuse(f"Refused has the kind {_brief.repr(refusal.kind)}. Map it to one of {', '.join(kinds)}.")


def require_event(event: object) -> None:
    if not _is_event(event):
        misuse(f"transport.send() was given {_brief.repr(event)}. It takes a HostEvent with {_EVENT}.")


def require_submission(text: object, images: object) -> None:
    if not _is_text(text):
        misuse(f"engine.submit() was given {_brief.repr(text)} as the text. It takes a string.")
    if not _each(_is_image)(images):
        misuse(f"engine.submit() was given {_brief.repr(images)} as the images. It takes a tuple of Image.")
