"""The tools that a runtime has offered, as an ``own_tools`` to paste into its driver."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..._wires.neutral import OfferedTool
from ..provider.offer import Offer, ends_the_turn
from ..provider.values import fitting


def own_tools_for(offered: Iterable[OfferedTool]) -> str:
    """The source of an ``own_tools`` with these tools, for a message. It is empty if none does any work.

    A tool for the answer, a search for tools and a handoff are left out. Each argument is a value that fits
    the tool's schema::

        print(own_tools_for(ModelRequest.of(world.journal.requests()[0]).request.offered))
    """
    tools = Offer(list({tool.name: tool for tool in offered}.values()), ()).others
    lines = [f"        {tool.name!r}: {_example(tool)!r},\n" for tool in tools if not ends_the_turn(tool)]
    return f"    own_tools = {{\n{''.join(lines)}    }}" if lines else ""


def _example(tool: OfferedTool) -> dict[str, Any]:
    schema = tool.schema or {}
    try:
        values = fitting(schema, "A1")
    except ValueError:
        return {}
    required = schema.get("required", ())
    return {name: values[name] for name in values if name in required} if isinstance(values, dict) else {}
