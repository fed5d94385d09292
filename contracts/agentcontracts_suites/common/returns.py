"""Checks what an adapter hands over against the annotations of its suite's driver.

A value of the wrong shape is a slip in the adapter. It gets the verdict `error`, with one message that says
what is right. Unchecked, it would break a contract halfway, or get a sound runtime accused.
"""

import functools
import reprlib
from collections.abc import Awaitable, Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pytest_agentcontracts import Call, Driver, Outcome, misuse, start, succeed

T = TypeVar("T")

_brief = reprlib.Repr()
_brief.maxother = _brief.maxstring = 120


class Returns:
    """Checks the return values of one kind of driver. A call that raises is not checked."""

    def __init__(self, kind: type[Driver]) -> None:
        self._kind = kind

    def checked(self, call: Call[T]) -> Outcome[T]:
        """The outcome of a call that has ended."""
        outcome, hint = call.outcome, _returned_by(getattr(self._kind, call.method))
        if outcome.returned and hint is not NoneType and (flaw := flaw_in(outcome.value, hint)):
            value = _brief.repr(outcome.value)
            misuse(f"{call.method}() returned {value}. It must return {in_words(hint)}. {flaw}")
        return outcome

    async def outcome_of(self, call: Awaitable[T] | T) -> Outcome[T]:
        """Like `attempt`, for a call whose value will be read."""
        started = start(call)
        await started.wait()
        return self.checked(started)

    async def value_of(self, call: Awaitable[T] | T) -> T:
        """Like `succeed`, for a call whose value will be read."""
        await self.outcome_of(call)
        return await succeed(call)


def require(value: object, hint: Any, *, given_to: str) -> None:
    """Check an argument that the adapter has passed to one of a fake's operations."""
    if flaw := flaw_in(value, hint):
        misuse(f"{given_to} was given {_brief.repr(value)}. It takes {in_words(hint)}. {flaw}")


def flaw_in(value: object, hint: Any) -> str:
    """What keeps the value from having this type, or "" if it has it."""
    import pydantic  # slow to import, and most runs use no suite that needs it

    try:
        _adapter(hint).validate_python([_as_declared(value, tuple(_dataclasses_in(hint)))])
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), None)
        return f"{f'In `{field}`: ' if field else ''}{first['msg']}."
    return ""


@functools.cache
def _adapter(hint: Any) -> Any:
    import pydantic

    # The value goes in a list because pydantic takes no configuration for a bare dataclass.
    config = pydantic.ConfigDict(strict=True, revalidate_instances="always")
    return pydantic.TypeAdapter(list[hint], config=config)


def _as_declared(value: object, classes: tuple[Any, ...]) -> object:
    """Stand-ins that a contract can read just as well: any collection, or any object with the same fields."""
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping):
        return [_as_declared(item, classes) for item in value]
    for kind in classes:
        if all(hasattr(value, field.name) for field in fields(kind)):
            return kind(
                **{field.name: _as_declared(getattr(value, field.name), ()) for field in fields(kind)}
            )
    return value


def _dataclasses_in(hint: Any) -> Iterator[Any]:
    if is_dataclass(hint):
        yield hint
    for part in get_args(hint):
        yield from _dataclasses_in(part)


@functools.cache
def _returned_by(method: Any) -> Any:
    """A driver's method may be async or plain, so it is annotated `Awaitable[X] | X`. This gives X."""
    options = get_args(get_type_hints(method, include_extras=True)["return"])
    (value,) = next(get_args(option) for option in options if get_origin(option) is Awaitable)
    return NoneType if value is None else value


def in_words(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Literal:
        return " | ".join(map(repr, parts))
    if origin is Annotated:
        return in_words(parts[0])
    if origin in (Union, UnionType):
        return " | ".join(map(in_words, parts))
    if origin is not None:
        return f"a list of {in_words(parts[0])}"
    if isinstance(hint, type) and is_dataclass(hint):
        members = ", ".join(f"{name}: {in_words(one)}" for name, one in get_type_hints(hint).items())
        return f"{hint.__name__}({members})"
    return "None" if hint is NoneType else str(hint.__name__)
