"""Preflights check what a driver returns: a slip in an adapter gets one message, and accuses nobody."""

import reprlib
from dataclasses import is_dataclass
from typing import Any, Literal, get_args, get_origin, get_type_hints

from pytest_agentcontracts import attempt, misuse, start


async def check_return(call: object, kind: Any) -> None:
    """If the call returns, its value has this type, or the same fields. To fail is the runtime's right."""
    started = start(call)
    outcome = await attempt(started)
    if outcome.returned and not _fits(outcome.value, kind):
        misuse(f"{started.method}() returned {reprlib.repr(outcome.value)}. It must return {_words(kind)}.")


def _fits(value: object, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return value in parts
    if origin is list:
        return isinstance(value, list | tuple) and all(_fits(item, parts[0]) for item in value)
    if is_dataclass(kind):
        fields = get_type_hints(kind).items()
        return all(hasattr(value, name) and _fits(getattr(value, name), hint) for name, hint in fields)
    return isinstance(value, kind)


def _words(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return " | ".join(map(repr, parts))
    if origin is list:
        return f"a list of {_words(parts[0])}"
    if isinstance(kind, type) and is_dataclass(kind):
        fields = ", ".join(f"{name}: {_words(hint)}" for name, hint in get_type_hints(kind).items())
        return f"{kind.__name__}({fields})"
    return str(getattr(kind, "__name__", kind))
