"""What a runtime's own tools do when nothing goes wrong. It is found out once, before the contracts."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._kernel.verdicts import Misuse


@dataclass(frozen=True)
class Footprint:
    """One plain call of a tool, as seen from outside."""

    requests: tuple[str, ...] = ()
    """The route of each request to an upstream."""
    effects: tuple[str, ...] = ()
    """The route of each of those that changed something."""
    result: str | None = None
    """What the model was shown, if that is the same each time."""
    is_in_a_function: bool = False
    """It asks no upstream, and is known by the function that the driver names for it."""
    takes_a_result: bool = False
    """That function returns text, for which a contract may put its own."""

    @property
    def is_seen(self) -> bool:
        return self.is_in_a_function or self.mark is not None

    @property
    def mark(self) -> str | None:
        """The route by which a run is known: that of its first effect, or else of its first request."""
        return next(iter(self.effects or self.requests), None)


@dataclass(frozen=True)
class Survey:
    tools: Mapping[str, Footprint] = field(default_factory=dict)
    offers_scripted_tools: bool = True
    """If so, no own tool has to play their roles."""
    turn_effects: tuple[str, ...] = ()
    """The effects of one turn that are no tool's, such as a report of its usage."""
    uses_a_database: bool = False
    uses_a_store: bool = False
    """A database, or ``world.store``."""
    has_tools: bool = True
    """False for a service that has no tool which may run. It is judged on the rest."""
    questions: tuple[str, ...] = ()
    """For each route of which it is not known whether it changes something, what to declare."""

    def usual_effects(self, own_tool: str | None) -> list[str]:
        return list(self.turn_effects if own_tool is None else self.tools[own_tool].effects)


def check_declaration(own_tools: object, functions: object) -> None:
    example = '{"refund": {"order": "A1"}}'
    if not isinstance(own_tools, Mapping):
        raise Misuse(f"`own_tools` maps each tool's name to arguments that it accepts: {example}.")
    for name, arguments in own_tools.items():
        if not isinstance(name, str) or not isinstance(arguments, Mapping):
            raise Misuse(f"In `own_tools`, {name!r} needs a dict of arguments, as in {example}.")
        try:
            json.dumps(dict(arguments), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise Misuse(f"In `own_tools`, the arguments of {name} are not JSON: {error}.") from None
    if not isinstance(functions, Mapping) or not all(
        isinstance(one, str) and ":" in one for one in functions.values()
    ):
        raise Misuse('`tool_functions` maps tools to their functions\' names: {"add": "shop.tools:add"}.')
    for name in functions.keys() - own_tools.keys():
        raise Misuse(f"`tool_functions` names {name}, which is not in `own_tools`.")


def with_unique(own_tools: Mapping[str, Mapping[str, Any]], unique: str) -> dict[str, dict[str, Any]]:
    """The declaration for one scenario, in which ``${unique}`` stands for a word that no other one has."""
    text = json.dumps({name: dict(arguments) for name, arguments in own_tools.items()})
    filled: dict[str, dict[str, Any]] = json.loads(text.replace("${unique}", unique))
    return filled
