"""Plain data and errors as JSON, and back by the annotations of drivers and fakes.

The protocol has no schema of its own: a suite's definitions are it, a third party's too.
"""

from __future__ import annotations

import base64
import builtins
import dataclasses
import functools
import inspect
import traceback
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..._kernel.arguments import by_name, spread

Json = Any


def encode(value: object) -> Json:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return {"$bytes": base64.b64encode(value).decode()}
    if dataclasses.is_dataclass(value):
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"$type": type(value).__name__, **fields}
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [encode(item) for item in value]
    if callable(dump := getattr(value, "model_dump", None)):  # a Pydantic model, such as a structured answer
        return encode(dump(mode="json"))
    return {"$opaque": type(value).__name__}


def decode(value: Json, hint: Any = Any) -> Any:
    """A value that does not fit the hint is left as JSON has it, for the suite to say what is wrong."""
    plain = _untagged(value, _dataclasses_in(hint))
    if hint is Any or not isinstance(plain, list | dict):
        return plain
    import pydantic  # slow to import, and most values are strings

    try:
        return _adapter(hint).validate_python([plain])[0]
    except pydantic.ValidationError:
        return plain


@functools.cache
def _adapter(hint: Any) -> Any:
    import pydantic

    # The value goes in a list because pydantic takes no configuration for a bare dataclass.
    return pydantic.TypeAdapter(list[hint], config=pydantic.ConfigDict(arbitrary_types_allowed=True))


def _untagged(value: Json, classes: Mapping[str, type]) -> Any:
    """Resolve the protocol's tags: ``$bytes``, ``$opaque``, and the ``$type`` that settles a union."""
    if isinstance(value, list):
        return [_untagged(item, classes) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$bytes"}:
        return base64.b64decode(value["$bytes"])
    if value.keys() == {"$opaque"}:
        return type(value["$opaque"], (), {"__repr__": lambda self: f"<{type(self).__name__}>"})()
    if (kind := classes.get(str(value.get("$type")))) is not None:
        return decode({key: item for key, item in value.items() if key != "$type"}, kind)
    return {key: _untagged(item, classes) for key, item in value.items()}


@functools.cache
def _dataclasses_in(hint: Any) -> dict[str, type]:
    """The dataclasses that a value of this type can hold, by their names."""
    found: dict[str, type] = {}
    pending = [hint]
    while pending:
        one = pending.pop()
        pending += typing.get_args(one)
        if isinstance(one, type) and dataclasses.is_dataclass(one) and one.__name__ not in found:
            found[one.__name__] = one
            pending += hints_of(one).values()
    return found


@functools.cache
def hints_of(definition: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(definition)
    except NameError:  # then the values stay as JSON has them
        return {}


def parameters_of(method: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(method).parameters)[1:]


def encode_arguments(method: Callable[..., Any], args: Iterable[Any], kwargs: Mapping[str, Any]) -> Json:
    """By name, in the order of the definition, and with its defaults filled in."""
    named = spread(method, by_name(method, tuple(args), dict(kwargs), defaults=True))
    return {name: encode(value) for name, value in named.items()}


def decode_arguments(method: Callable[..., Any], arguments: Json) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Positional where the definition allows it, as an adapter may have renamed its parameters."""
    named = {name: decode(value, hints_of(method).get(name, Any)) for name, value in arguments.items()}
    bound = inspect.signature(method).bind(None, **named)
    return bound.args[1:], bound.kwargs


def decode_result(method: Callable[..., Any], value: Json) -> Any:
    return decode(value, hints_of(method).get("return", Any))


def encode_error(error: BaseException, declared: Iterable[type[Exception]]) -> Json:
    """An error that derives from a declared one goes under that one's name."""
    kind = next((base for base in type(error).__mro__ if base in declared), type(error))
    return {
        "type": kind.__name__,
        "message": str(error),
        "args": encode(error.args),
        "trace": "".join(traceback.format_exception(error)),
    }


def decode_error(error: Json, declared: Iterable[type[Exception]]) -> Exception:
    name, message = str(error.get("type", "Error")), str(error.get("message", ""))
    kind = {one.__name__: one for one in declared}.get(name) or getattr(builtins, name, None)
    rebuilt: Exception | None = None
    if isinstance(kind, type) and issubclass(kind, Exception):
        try:
            rebuilt = kind(*decode(error.get("args", [message])))
        except Exception:
            rebuilt = None
    if rebuilt is None:
        rebuilt = type(name, (Exception,), {})(message)
    if trace := error.get("trace"):
        rebuilt.add_note(str(trace))
    return rebuilt
