"""A tool's Python signature as JSON Schema, and back."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable
from typing import Any, Literal

from .._kernel.verdicts import Misuse

_NAMES: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}
_TYPES = {name: kind for kind, name in _NAMES.items()}


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    hints = typing.get_type_hints(function)
    properties, required = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        try:
            properties[name] = _schema(hints[name])
        except KeyError:
            raise Misuse(
                f"The parameter {name!r} of the tool {function.__name__} needs a JSON type: "
                "str, int, float, bool, list, dict, a Literal, or a union of those."
            ) from None
        if parameter.default is parameter.empty:
            required.append(name)
        else:
            properties[name]["default"] = parameter.default
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _schema(hint: Any) -> dict[str, Any]:
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return {"type": _NAMES[type(members[0])], "enum": list(members)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema(member) for member in members]}
    if origin is list:
        return {"type": "array", "items": _schema(members[0])}
    return {"type": _NAMES[origin or hint]}


def signature_of(schema: dict[str, Any]) -> inspect.Signature:
    empty = inspect.Parameter.empty
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=one.get("default", empty),
            annotation=_hint(one),
        )
        for name, one in schema["properties"].items()
    ]
    parameters.sort(key=lambda parameter: parameter.default is not empty)
    return inspect.Signature(parameters, return_annotation=str)


def _hint(schema: dict[str, Any]) -> Any:
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if "anyOf" in schema:
        return typing.Union[tuple(map(_hint, schema["anyOf"]))]  # noqa: UP007
    if "items" in schema:
        return types.GenericAlias(list, _hint(schema["items"]))
    return _TYPES[schema["type"]]
