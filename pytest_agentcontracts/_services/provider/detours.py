"""Calls that the script does not ask for, but the request does: a search, a handoff, a forced tool."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ..._wires.neutral import OfferedTool, Request, ToolCall
from ..tools import ToolSpec
from .offer import Offer, is_allowed, parameters_of, words
from .script import AUTOMATIC
from .wording import value_for

TRIES = 3
"""How often the model tries one way to a tool. A try may be lost to a fault, so one is too few."""

FILLER = "as required"
_TASK = re.compile(r"input|task|query|request|prompt|message|question|instructions?|description")


class Detours:
    """Chooses the next step towards a tool, and remembers which steps have not led there."""

    def __init__(self) -> None:
        self._tries: Counter[str] = Counter()

    def arrived(self) -> None:
        self._tries.clear()

    def towards(self, wanted: ToolSpec, offer: Offer, request: Request, prompt: str) -> ToolCall | None:
        """A search or a handoff after which the wanted tool may be on offer."""
        if offer.wrapper and (
            name_in(request, wanted.name, offer.server)
            or any(self._tries[_key(one, wanted)] for one in offer.searches)
        ):
            return None
        # Rank handoffs by the words that they share with the scripted tools, which are all about a shop.
        subject = _stems(f"shop orders {' '.join(one.description for one in offer.known.values())} {prompt}")

        def rank(tool: OfferedTool) -> tuple[int, bool, bool, int]:
            said = f"{tool.name} {tool.description}"
            tries = self._tries[_key(tool, wanted)]
            return tries, wanted.name not in said, tool not in offer.searches, -len(subject & _stems(said))

        ways = [tool for tool in (*offer.searches, *offer.handoffs) if is_allowed(tool, request)]
        way = min(ways, key=rank, default=None)
        if way is None or (tries := self._tries[_key(way, wanted)]) >= TRIES:
            return None
        self._tries[_key(way, wanted)] += 1
        if way in offer.searches:
            listed = name_in(request, wanted.name, offer.server)
            queries = listed or wanted.name, wanted.description, words(wanted.name)
            arguments = value_for(way.schema or {"properties": {"query": {}}}, queries[tries])
        else:
            arguments = value_for(way.schema, wanted.description)
            arguments |= {name: prompt for name, value in arguments.items() if _is_task(name, value)}
        return _call(way, arguments | _choices(way, wanted, subject, tries))


def forced_call(offer: Offer, request: Request) -> ToolCall | None:
    """The most harmless call that ``tool_choice`` allows, when it demands one and the script has none."""
    lookup = [offer.scripted["lookup"]] if "lookup" in offer.scripted else []
    tools = [tool for tool in (*lookup, *offer.searches, *offer.callable) if is_allowed(tool, request)]
    tool = next((tool for tool in tools if tool.kind in ("function", "client_search")), None)
    return _call(tool, value_for(tool.schema, FILLER)) if tool else None


def name_in(request: Request, name: str, server: str | None = None) -> str | None:
    """The tool's name, with whatever prefix it has, where a prompt or a search's result lists it."""
    prefix = rf"[\w.-]*{server}[_.-]+" if server else r"(?:[\w.-]*[_.-])?"
    pattern = re.compile(rf"(?<![\w.-]){prefix}{re.escape(name)}(?![\w-]| done)")
    texts = [tool.description or "" for tool in request.offered]
    texts += [message.text for message in request.messages if message.role in ("system", "tool")]
    return next((found[0] for text in texts if name in text and (found := pattern.search(text))), None)


def _key(way: OfferedTool, wanted: ToolSpec) -> str:
    """Several agents may each have a tool of one name, with other agents to choose from."""
    return f"{wanted.name} {way.name} {way.schema}"


def _call(tool: OfferedTool, arguments: Any) -> ToolCall:
    text = json.dumps(arguments, ensure_ascii=False)
    return ToolCall(tool.name, text, AUTOMATIC, tool.namespace, search=tool.kind == "client_search")


def _is_task(name: str, value: object) -> bool:
    return isinstance(value, str) and bool(_TASK.fullmatch(words(name)))


def _choices(way: OfferedTool, wanted: ToolSpec, subject: set[str], tries: int) -> dict[str, Any]:
    """Where a parameter lists the agents or tools to choose from, the likeliest that is still untried."""
    chosen = {}
    for name, schema in parameters_of(way).items():
        is_list = isinstance(schema, Mapping) and isinstance(schema.get("items"), Mapping)
        listing = schema["items"] if is_list else schema
        members: Sequence[Any] = listing.get("enum", ()) if isinstance(listing, Mapping) else ()
        ranked = sorted(
            members, key=lambda one: (wanted.name not in str(one), -len(subject & _stems(str(one))))
        )
        if ranked:
            chosen[name] = ranked if is_list else ranked[tries % len(ranked)]
    return chosen


def _stems(text: str) -> set[str]:
    return {word[:5] for word in words(text).split() if len(word) > 3}
