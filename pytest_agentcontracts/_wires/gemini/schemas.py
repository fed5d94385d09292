"""The keywords of JSON Schema that Google's own ``Schema`` does not have.

They are listed one by one, since Google adds to its type, and a list of the allowed ones would accuse a
runtime that is newer than the fake. ``parametersJsonSchema`` and ``responseJsonSchema`` take them all.
"""

from __future__ import annotations

from ..reading import Node, Refused, place
from .members import member, repeated

_UNKNOWN = frozenset(
    {"$schema", "$ref", "$defs", "const", "examples", "exclusiveMinimum", "exclusiveMaximum"}
)
_ONLY_ON_VERTEX = frozenset({"additionalProperties", "additional_properties"})


def check_schemas(body: Node, *, on_vertex: bool) -> None:
    unknown = _UNKNOWN if on_vertex else _UNKNOWN | _ONLY_ON_VERTEX
    for tool in repeated(body, "tools"):
        for function in repeated(tool, "functionDeclarations"):
            _check(function.get("parameters", {}), unknown)
    _check(member(member(body, "generationConfig", {}), "responseSchema", {}), unknown)


def _check(schema: Node, unknown: frozenset[str]) -> None:
    for name, value in schema.of(dict).items():
        is_a_list_of_types = name == "type" and isinstance(value, list)
        if is_a_list_of_types or (name in unknown and value is not None):
            why = "Proto field is not repeating, cannot start list" if name == "type" else "Cannot find field"
            raise Refused(
                f"Invalid JSON payload received. Unknown name \"{name}\" at '{place(schema.path)}': {why}."
            )
    properties = schema.get("properties", {})
    inner = [properties.get(name, {}) for name in properties.of(dict)]
    for one in (*inner, *repeated(schema, "items"), *repeated(schema, "anyOf")):
        _check(one, unknown)
