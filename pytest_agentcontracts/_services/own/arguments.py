"""A role's arguments as an own tool's: sound if they were sound, and broken in the same way if not."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ..._wires.neutral import Inexpressible, OfferedTool
from ..provider.wording import parsed
from ..tools import ToolSpec

_TYPES = {"string": str, "integer": int}


def are_sound(arguments: str, role: ToolSpec) -> bool:
    values = parsed(arguments or "{}")
    return isinstance(values, dict) and not _lacks(values, role) and not _is_mistyped(values, role)


def broken_like(arguments: str, role: ToolSpec, own: Mapping[str, Any], tool: OfferedTool) -> str:
    whole, values = json.dumps(own, ensure_ascii=False), parsed(arguments)
    if isinstance(values, dict) and _lacks(values, role):
        if not (tool.schema or {}).get("required"):
            raise Inexpressible("It needs one of `own_tools` that has a required parameter.")
        return "{}"
    if isinstance(values, dict):
        properties = (tool.schema or {}).get("properties") or {}
        typed = [
            name for name in own if isinstance(properties.get(name), dict) and "type" in properties[name]
        ]
        if not typed:
            raise Inexpressible("It needs one of `own_tools` that has a parameter with a type.")
        wrong = {"five": "hundred"} if isinstance(own[typed[0]], str) else "five hundred"
        return json.dumps({**own, typed[0]: wrong}, ensure_ascii=False)
    if not arguments.startswith("{"):
        return arguments
    return whole * 2 if "}{" in arguments else whole[: -3 if len(whole) > 4 else -1]


def varied(value: Any, schema: Any) -> Any:
    """Arguments of the same form for another call: each number and text differs, unless it is a choice."""
    schema = schema if isinstance(schema, Mapping) else {}
    if "enum" in schema or "const" in schema or "$ref" in schema or isinstance(value, bool):
        return value
    if isinstance(value, dict):
        return {name: varied(one, (schema.get("properties") or {}).get(name)) for name, one in value.items()}
    if isinstance(value, list):
        return [varied(one, schema.get("items")) for one in value]
    if isinstance(value, str):
        if found := re.search(r"\d(?=\D*$)", value) or re.search(r"[a-zA-Z]", value):
            other = "12"[found[0] == "1"] if found[0].isdigit() else "ab"[found[0] == "a"]
            return (
                value[: found.start()]
                + (other.upper() if found[0].isupper() else other)
                + value[found.end() :]
            )
        return value
    return value + 1 if isinstance(value, int | float) else value


def _lacks(values: Mapping[str, Any], role: ToolSpec) -> bool:
    return any(name not in values for name in role.parameters["required"])


def _is_mistyped(values: Mapping[str, Any], role: ToolSpec) -> bool:
    return any(
        name in values and not isinstance(values[name], _TYPES.get(schema.get("type"), object))
        for name, schema in role.parameters["properties"].items()
    )
