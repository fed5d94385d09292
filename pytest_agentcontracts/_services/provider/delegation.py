"""A call of the runtime's own tool that starts a sub-agent, whose parameters no script can know."""

from __future__ import annotations

from ..._wires.neutral import Request, ToolCall
from .script import call
from .wording import value_for


def delegation(request: Request, tool: str, task: str) -> ToolCall | None:
    """A call of ``tool`` that fits the schema under which the request offers it, or ``None`` if it does not.

    The task goes into the first required string, and into any other free string that the schema demands.
    Use it in a function of a script::

        def model(request):
            return reply(delegation(request, "start_helper", "Check the stock."))
    """
    offered = next(
        (one for one in request.offered if one.name == tool or one.name.endswith(f"__{tool}")), None
    )
    if offered is None:
        return None
    # An optional member may ask for a background run, or name an earlier sub-agent, so those are left out.
    filled, required = value_for(offered.schema, task), (offered.schema or {}).get("required", ())
    needed = list(required) or [name for name, value in filled.items() if value == task][:1]
    return call(offered.name, {name: value for name, value in filled.items() if name in needed})
