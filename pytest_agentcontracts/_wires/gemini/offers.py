"""What a Gemini request offers the model, and what it demands of the answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..neutral import OfferedTool, Request, ToolChoice
from ..reading import Node, Refused
from ..writing import Json
from .errors import WORDING
from .members import member, repeated

_CHOICES: dict[str, ToolChoice] = {"NONE": "none", "ANY": "required"}


def with_offers(request: Request, body: Node) -> Request:
    calling = member(member(body, "toolConfig", {}), "functionCallingConfig", {})
    settings = member(body, "generationConfig", {})
    return replace(
        request,
        offered=tuple(one for tool in repeated(body, "tools") for one in _tools(tool)),
        tool_choice=_CHOICES.get(str(calling.get("mode", "AUTO").value).upper(), "auto"),
        allowed_tools=tuple(name.text for name in member(calling, "allowedFunctionNames", [])),
        json_mode=member(settings, "responseMimeType").value == "application/json",
        response_schema=_schema(settings, "responseJsonSchema", "responseSchema"),
    )


def includes_thoughts(request: Request) -> bool:
    with suppress(Refused):
        settings = member(Node(dict(request.body), WORDING), "generationConfig", {})
        return member(member(settings, "thinkingConfig", {}), "includeThoughts").value is True
    return False


def _tools(tool: Node) -> Iterator[OfferedTool]:
    for function in repeated(tool, "functionDeclarations"):
        schema = _schema(function, "parametersJsonSchema", "parameters")
        yield OfferedTool(function["name"].text, function.get("description", "").text or None, schema)
    for name, value in tool.of(dict).items():
        if value is not None and not name.startswith("function"):
            yield OfferedTool(name, kind="builtin")


def _schema(holder: Node, as_json_schema: str, as_openapi: str) -> Json | None:
    return (
        member(holder, as_json_schema, {}).of(dict) or _from_openapi(member(holder, as_openapi, {})) or None
    )


def _from_openapi(schema: Node) -> Json:
    """Google's ``Schema`` has types in capitals, ``nullable``, and its 64-bit bounds as strings."""
    converted: dict[str, Any] = {}
    for given in schema.of(dict):
        name, node = re.sub("_(.)", lambda letter: letter[1].upper(), given), schema.get(given)
        if node.value is None:
            continue
        if name in ("properties", "defs"):
            parts = {key: _from_openapi(node[key]) for key in node.of(dict)}
            converted["$defs" if name == "defs" else name] = parts
        elif name == "ref":
            converted["$ref"] = node.text.replace("#/defs/", "#/$defs/")
        elif name == "items":
            converted[name] = _from_openapi(node)
        elif name == "anyOf":
            converted[name] = [_from_openapi(one) for one in node]
        elif name == "type":
            converted[name] = _type(node.value)
        elif name.startswith(("min", "max")) and str(node.value).isdecimal():
            converted[name] = int(node.value)
        else:
            converted[name] = node.value
    if converted.pop("nullable", False) and "type" in converted:
        converted["type"] = [converted["type"], "null"]
    return converted


def _type(value: object) -> object:
    """The older clients send an enumeration's number."""
    names = dict(enumerate(["string", "number", "integer", "boolean", "array", "object", "null"], 1))
    if isinstance(value, int):
        return names.get(value, "string")
    return value.lower() if isinstance(value, str) else value
