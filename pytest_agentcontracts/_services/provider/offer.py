"""What a request's tools are for.

A live model tells that from their names, descriptions and parameters, and so does this module. A script
names a tool of the world. The request may offer it under another name, or keep it behind a search, a
handoff or a wrapper, and it may have a tool through which the answer has to be given.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._wires.neutral import OfferedTool, Request
from ..tools import ToolSpec

_ANSWER_NAME = re.compile(
    r"\bfinal (answer|result|output|response|reply)|\bstructured (output|response)|\bmodel response"
    r"|^(submit|give|provide|return) (answer|result|output|response)$|^(respond|reply) to user$"
    r"|^(finish|done|answer|respond|attempt completion|task complete|task done)$"
)
_ANSWER_DESCRIPTION = re.compile(
    r"\bfinal (answer|response|result|output|reply|tool)\b|\bends? (this|the) (conversation|turn)\b"
)
_ANSWER_HINT = re.compile(r"answer|result|respon|reply|output|finish|complete|done|submit|report|json|format")
_SEARCH_VERB = re.compile(r"\b(search|find|discover|load|list|enable|activate|select|retrieve|get)")
_SEARCH_OBJECT = re.compile(r"\b(tool|function|capabilit|skill)")
WAY_TO_TOOLS = re.compile(r"\btools? (search|call)\b|\b(search|find|call|use|invoke) (mcp )?tools?\b")
_HANDOFF_NAME = re.compile(
    r"\b(transfer (back )?to|hand ?off|hand over|delegate|route to|switch to|escalate)\b"
    r"|\b((sub)?agent|specialist)\b"
)
_HANDOFF_DESCRIPTION = re.compile(
    r"\bhands? ?(off|over)\b|\bdelegate|\b(to|ask) (\w+ ){0,4}(agent|specialist|coworker|team member)\b"
)
_WRAPPED_NAME = re.compile(r"(tool|function|action)( name| id| slug)?|name")
_WRAPPED_ARGUMENTS = re.compile(r"((tool|function|action) )?(arguments|args|input|parameters|params)( json)?")


def words(name: str) -> str:
    """A name in lower-case words: ``mcp__world__sendMessage`` is ``mcp world send message``."""
    return " ".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower()))


def parameters_of(tool: OfferedTool) -> Mapping[str, Any]:
    properties = (tool.schema or {}).get("properties")
    return properties if isinstance(properties, Mapping) else {}


@dataclass(frozen=True)
class Wrapper:
    """A tool that calls any other, such as ``call_tool(name, arguments)``."""

    tool: OfferedTool
    name_parameter: str
    arguments_parameter: str

    def arguments_for(self, name: str, arguments: str, *, whole: bool) -> str:
        """The inner arguments go in as they are, so that broken ones stay broken."""
        if str(parameters_of(self.tool)[self.arguments_parameter].get("type")).lower() == "string":
            arguments = json.dumps(arguments, ensure_ascii=False)[: None if whole else -1]
        opening = json.dumps({self.name_parameter: name, self.arguments_parameter: None}).removesuffix(
            "null}"
        )
        return opening + (arguments or "{}") + ("}" if whole else "")


class Offer:
    """The tools of one request, sorted by their purpose.

    ``server`` is the MCP server from which a whole agent has the world's tools. Such an agent's own tools
    are real, and run commands or change files. So none is ever guessed at: see ``_is_harmless``.
    """

    def __init__(
        self, offered: Sequence[OfferedTool], known: Sequence[ToolSpec], server: str | None = None
    ) -> None:
        self.offered, self.server = offered, server
        self.known = {spec.name: spec for spec in known}
        self.callable = [tool for tool in offered if server is None or _is_harmless(tool, known)]
        functions = [tool for tool in self.callable if tool.kind == "function"]
        self.scripted = {spec.name: tool for spec in known if (tool := _counterpart(spec, functions, known))}
        """The world's tools that are offered, by the names that scripts use."""
        own = [tool for tool in functions if tool not in self.scripted.values() and not tool.deferred]
        self.wrapper = next(filter(None, map(_as_wrapper, own)), None)
        own = [tool for tool in own if not self.wrapper or tool is not self.wrapper.tool]
        self.searches = [tool for tool in offered if tool.kind == "client_search"]
        self.handoffs: list[OfferedTool] = []
        self.others: list[OfferedTool] = []
        for tool in own:
            if _ANSWER_NAME.search(words(tool.name)):
                self.others.append(tool)
            else:
                (
                    self.searches if _searches(tool) else self.handoffs if _hands_off(tool) else self.others
                ).append(tool)

    def find(self, name: str) -> OfferedTool | None:
        """The tool that a script means by this name, which may also be one of the runtime's own."""
        if name in self.scripted:
            return self.scripted[name]
        prefixed = (
            tool for tool in self.callable if name not in self.known and tool.name.endswith(f"__{name}")
        )
        return next((tool for tool in self.callable if tool.name == name), None) or next(prefixed, None)

    def unlisted(self, name: str) -> str:
        """What to call a tool that is not to be found. Its plain name may be that of an agent's own."""
        return name if self.server is None else f"{self.server}__{name}"

    def is_hidden(self, tool: OfferedTool) -> bool:
        """Whether the model has to run a search of the client's before it can call this tool."""
        by_the_service = any(one.kind == "server_search" for one in self.offered)
        return tool.deferred and bool(self.searches) and not by_the_service

    def answer_tool(self, request: Request, tried: Collection[str] = ()) -> OfferedTool | None:
        """The tool through which to give the answer, if there is one.

        Where the model may also answer in text, it takes only a tool that plainly is for the answer. Where
        it has to call something, it takes the likeliest of the runtime's own. ``tried`` names those after
        which the turn went on.
        """
        if request.tool_choice == "none":
            return None
        allowed = [tool for tool in self.others if is_allowed(tool, request)]
        if request.tool_choice == "auto":
            return next((tool for tool in allowed if ends_the_turn(tool) and tool.name not in tried), None)

        def rank(tool: OfferedTool) -> tuple[bool, ...]:
            is_a_class = tool.name[:1].isupper()  # frameworks name an output tool after its type
            hinted = bool(_ANSWER_HINT.search(f"{words(tool.name)} {words(tool.description or '')}"))
            return not ends_the_turn(tool), tool.name in tried, not is_a_class, not hinted

        return min(allowed, key=rank, default=None)


def is_allowed(tool: OfferedTool, request: Request) -> bool:
    return not request.allowed_tools or tool.name in request.allowed_tools


def ends_the_turn(tool: OfferedTool) -> bool:
    """Whether the tool says of itself that it is for the final answer."""
    first_lines = (tool.description or "")[:160].lower()
    return bool(_ANSWER_NAME.search(words(tool.name)) or _ANSWER_DESCRIPTION.search(first_lines))


def _is_harmless(tool: OfferedTool, known: Sequence[ToolSpec]) -> bool:
    """Whether it is one of the world's, or its very name says that it leads to those or takes the answer."""
    return (
        tool.kind == "client_search"
        or any(spec.description in (tool.description or "") for spec in known)
        or bool(WAY_TO_TOOLS.search(words(tool.name)) or _ANSWER_NAME.search(words(tool.name)))
    )


def _counterpart(
    spec: ToolSpec, tools: Sequence[OfferedTool], known: Sequence[ToolSpec]
) -> OfferedTool | None:
    """The offered tool that is this tool of the world.

    Its own name is enough. Under any other name, two of three have to agree: a part of the name, the
    description and the parameters. So ``transfer_to_orders`` is not taken for ``transfer``.
    """
    taken = {other.name for other in known} - {spec.name}

    def evidence(tool: OfferedTool) -> int:
        described = spec.description in (tool.description or "")
        if tool.name == spec.name:
            return 3 + 2 * described
        fits = parameters_of(tool).keys() == spec.parameters["properties"].keys()
        name, part = f" {words(tool.name)} ", f" {words(spec.name)} "
        named = part in name if described else name.endswith(part)
        return 0 if tool.name in taken or named + described + fits < 2 else named + 2 * described + fits

    best = max(tools, key=evidence, default=None)
    return best if best and evidence(best) else None


def _searches(tool: OfferedTool) -> bool:
    name = words(tool.name)
    if _SEARCH_VERB.search(name) and _SEARCH_OBJECT.search(name):
        return True
    described = words(tool.description or "")
    return bool(
        re.search(rf"{_SEARCH_VERB.pattern}\w* (\w+ ){{0,4}}(tools|a tool|capabilities)\b", described)
    )


def _hands_off(tool: OfferedTool) -> bool:
    return bool(
        _HANDOFF_NAME.search(words(tool.name)) or _HANDOFF_DESCRIPTION.search(words(tool.description or ""))
    )


def _as_wrapper(tool: OfferedTool) -> Wrapper | None:
    parameters = [name for name, schema in parameters_of(tool).items() if isinstance(schema, Mapping)]
    names = [name for name in parameters if _WRAPPED_NAME.fullmatch(words(name))]
    arguments = [name for name in parameters if _WRAPPED_ARGUMENTS.fullmatch(words(name))]
    about_tools = _SEARCH_OBJECT.search(words(f"{tool.name} {tool.description} {names}"))
    return Wrapper(tool, names[0], arguments[0]) if names and arguments and about_tools else None
