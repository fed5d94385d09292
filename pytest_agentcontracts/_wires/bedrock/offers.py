"""What a Converse request offers the model, and what it demands of the answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..neutral import OfferedTool, Request
from ..reading import Node, Refused, load_object


def with_offers(request: Request, body: Node) -> Request:
    config = body.get("toolConfig", {})
    choice = config.get("toolChoice", {})
    named = choice.get("tool", {}).get("name", "").text
    structure = body.get("outputConfig", {}).get("textFormat", {}).get("structure", {})
    schema_text = structure.get("jsonSchema", {}).get("schema", "").text
    schema = load_object(schema_text)
    if schema_text and schema is None:
        raise Refused("The schema at outputConfig.textFormat.structure.jsonSchema is not a JSON object.")
    return replace(
        request,
        offered=tuple(_tools(config.get("tools", []))),
        tool_choice="required" if named or choice.get("any").value is not None else "auto",
        allowed_tools=(named,) if named else (),
        json_mode=schema is not None,
        response_schema=schema,
    )


def _tools(tools: Node) -> Iterator[OfferedTool]:
    """The list may also hold cache points."""
    for tool in tools:
        if (spec := tool.get("toolSpec")).value is not None:
            schema = spec["inputSchema"]["json"].of(dict)
            yield OfferedTool(spec["name"].text, spec.get("description", "").text or None, schema or None)
        elif (builtin := tool.get("systemTool")).value is not None:
            yield OfferedTool(builtin["name"].text, kind="builtin")
