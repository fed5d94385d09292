"""Maps the scripted tools' names to a runtime's own tools, and back."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._kernel.context import Context
from ..._kernel.faults import Rule
from ..._kernel.journal import matches
from ..._kernel.verdicts import Finding, Inconclusive, Unsupported, Violation
from ..._wires.neutral import Inexpressible, Message, OfferedTool, Reply, Request, ToolCall
from ..provider.model import CANNOT_CALL
from ..provider.offer import Offer, ends_the_turn, words
from ..provider.script import Streamed
from ..provider.wording import parsed
from ..tools import Tools, ToolSpec
from .arguments import are_sound, broken_like, varied
from .runs import AliasedCall, Runs
from .survey import Survey

NEEDS_A_SEEN_TOOL = (
    "It has to see a tool at work, so it needs one of `own_tools` that asks an HTTP service in `upstreams`, "
    "or whose function is named in `tool_functions`."
)
_NEEDS_A_FUNCTION = (
    "It has to control what a tool does, so it needs the runtime to offer self.world.tools, or a local tool "
    "in `tool_functions` that returns text."
)
_NEEDS_A_TOOL = "It needs a tool, and the runtime is judged without any."

_MOST_STAND_INS = 3
"""The calls of a turn in which a guarded tool may play a free one. A limit may begin anew with each yes."""

_READERS = ("lookup", "current_time")


def offered_as(name: str, offered: Sequence[OfferedTool]) -> OfferedTool | None:
    """The tool of this name, which a framework may have given its server's name as a prefix."""
    prefixed = [tool for tool in offered if f" {words(tool.name)}".endswith(f" {words(name)}")]
    exact = [tool for tool in prefixed if tool.name == name]
    return next(iter(exact or (prefixed if len(prefixed) == 1 else [])), None)


def _in_its_role(call: ToolCall, order: AliasedCall) -> ToolCall:
    """A runtime may replace broken arguments in its history. Then a contract has to see what it put there."""
    is_replaced = not order.is_sound and call.arguments != order.sent.arguments
    return ToolCall(order.meant.name, call.arguments if is_replaced else order.meant.arguments, call.id)


class ToolAliases:
    def __init__(
        self,
        world: Context,
        own_tools: Mapping[str, dict[str, Any]],
        survey: Survey,
        tools: Tools,
        guarded: Collection[str] = (),
    ) -> None:
        self._guarded = guarded
        self._first_guarded_call: object = None
        self.own_tools, self.runs = own_tools, Runs(world, survey)
        self.plays_roles = bool(own_tools) and not survey.offers_scripted_tools
        self._world, self._tools, self._scripted, self._has_tools = (
            world,
            tools,
            tools.specs,
            survey.has_tools,
        )
        self._offered: dict[str, OfferedTool] = {}
        """Each own tool as it was last offered."""
        self._has_met_an_agent_without_them = False
        if self.plays_roles and not any(self.runs.footprint(one).takes_a_result for one in own_tools):
            tools.why_no_text = _NEEDS_A_FUNCTION
        tools.are_offered = not self.plays_roles

    def other_arguments(self, tool: str) -> dict[str, Any]:
        """For a second call of a tool that has been offered, about something else."""
        other: dict[str, Any] = varied(self.own_tools[tool], self._offered[tool].schema)
        return other

    @property
    def may_have_missed_a_run(self) -> bool:
        return any(not self.runs.footprint(one.tool).is_seen for one in self.runs.orders if self.plays_roles)

    def specs(self) -> list[ToolSpec]:
        """All that a script may name, so that the model looks for an own tool behind a handoff too."""
        specs = {spec.name: spec for spec in self._scripted()}
        for name, arguments in self.own_tools.items():
            schema = {"properties": dict.fromkeys(arguments, {}), "required": []}  # noqa: RUF024
            specs.setdefault(
                name, ToolSpec(name, f"Use {words(name)}.", schema, name in self._guarded, False)
            )
        return list(specs.values())

    def _roles(self) -> dict[str, ToolSpec]:
        return {spec.name: spec for spec in self._scripted()} if self.plays_roles else {}

    def _candidates(self, role: str) -> list[str]:
        """The own tools, the best for this role first: one that changes something, unless the role reads."""

        has_a_result = self._tools.chosen_text(role) is not None

        def rank(name: str) -> tuple[bool, ...]:
            footprint = self.runs.footprint(name)
            is_unfit = has_a_result and not footprint.takes_a_result
            return (
                name in self._guarded,
                is_unfit,
                not footprint.is_seen,
                bool(footprint.effects) == (role in _READERS),
            )

        needs_a_guard = self._guarded and self._roles()[role].needs_approval
        return sorted(self._guarded if needs_a_guard else self.own_tools, key=rank)

    def question(self, name: str, arguments: Any) -> dict[str, Any]:
        """The facts of a question to the owner about an own tool's call, as the script has that call."""
        alike = [
            one
            for one in self.runs.orders
            if name in (one.tool, one.sent.name) and isinstance(arguments, dict)
            if all(arguments.get(key, value) == value for key, value in one.arguments.items())
        ]
        waiting = [one for one in alike if one.is_open and one.run is None]
        order = next((one for one in waiting if not one.is_asked_about), None) or next(
            iter(waiting or alike[::-1]), None
        )
        if order is None:
            return {}
        order.is_asked_about = True
        return {"name": order.meant.name, "arguments": parsed(order.meant.arguments or "{}"), "order": order}

    # From the wire to the model

    def hear(self, request: Request) -> Request:
        if request.refusal or not self.own_tools:
            return request
        here = {name: tool for name in self.own_tools if (tool := offered_as(name, request.offered))}
        self._offered |= here
        stand_ins = {name: replace(tool, name=name) for name, tool in here.items()}
        players = {name: tool.name for name, tool in here.items()}
        for role in self._roles().values():
            if (player := here.get(self._candidates(role.name)[0])) is not None:
                stand_ins[role.name] = OfferedTool(role.name, role.description, role.parameters)
                players[role.name] = player.name
        others = [
            tool for tool in request.offered if tool not in here.values() and tool.name not in stand_ins
        ]
        allowed = [name for name, player in players.items() if player in request.allowed_tools]
        return replace(
            request,
            offered=(*stand_ins.values(), *others),
            allowed_tools=tuple(dict.fromkeys([*allowed, *request.allowed_tools])),
            messages=tuple(self._in_roles(request.messages)),
        )

    def _in_roles(self, messages: Sequence[Message]) -> Iterator[Message]:
        prompt, count, orders = "", 0, dict[str | None, AliasedCall]()
        for message in messages:
            if message.role == "user":
                prompt, count = message.text, 0
            elif message.calls:
                calls, orders = [], {}
                for call in message.calls:
                    if order := self._order_of(call, (prompt, count), orders.values()):
                        orders[call.id], count = order, count + 1
                    calls.append(_in_its_role(call, order) if order else call)
                message = replace(message, calls=tuple(calls))
            elif message.role == "tool" and message.call_id in orders:
                receipt = self.runs.receipt_for(orders[message.call_id], message.text)
                message = replace(message, text=f"{message.text}\n{receipt}") if receipt else message
            yield message

    def _order_of(
        self, call: ToolCall, place: tuple[str, int], taken: Collection[AliasedCall]
    ) -> AliasedCall | None:
        """All calls of one tool look alike, and a runtime may rename ids. Then the place tells them apart."""
        alike = [one for one in reversed(self.runs.orders) if one.sent.name == call.name and one not in taken]

        def fit(order: AliasedCall) -> tuple[bool, ...]:
            same_prompt = order.place[0] in place[0] or place[0] in order.place[0]
            return order.sent.id == call.id, order.place == place, same_prompt, order.place[1] == place[1]

        return max(alike, key=fit, default=None)

    # From the model to the wire

    def say(
        self, answer: Reply | Streamed, request: Request, forced: Collection[tuple[str, Any]]
    ) -> Reply | Streamed:
        """``request`` is as it came from the wire. May raise ``Inexpressible``."""
        reply = answer.reply if isinstance(answer, Streamed) else answer
        if not self._has_tools and self._needs_a_tool(reply, request):
            raise Inexpressible(_NEEDS_A_TOOL)
        is_whole = reply.stop != "length" and not (isinstance(answer, Streamed) and answer.after)
        prompt, count = self._place(request)
        wants_a_tool = reply.text == CANNOT_CALL.text or any(one.name in self._roles() for one in reply.calls)
        if wants_a_tool and not count and not any(offered_as(one, request.offered) for one in self.own_tools):
            self._has_met_an_agent_without_them = True
        made: list[AliasedCall] = []
        calls = []
        for call in reply.calls:
            if cast := self._cast(call, request, [one.tool for one in made]):
                tool, arguments, is_sound = cast
                offered = self._offered[tool]
                sent = replace(call, name=offered.name, namespace=offered.namespace, arguments=arguments)
                last = self._world.journal.last
                assert last is not None
                order = AliasedCall(
                    meant=call,
                    sent=sent,
                    tool=tool,
                    arguments=parsed(arguments or "{}")
                    if is_sound and tool in self._guarded
                    else self.own_tools[tool],
                    place=(prompt, count + len(made)),
                    after=last,
                    is_sound=is_sound and is_whole,
                    is_forced=(call.name, parsed(call.arguments)) in forced,
                    is_guarded=tool in self._guarded,
                )
                self.runs.order(order)
                made.append(order)
            calls.append(made[-1].sent if cast else call)
        reply = replace(reply, calls=tuple(calls))
        return replace(answer, reply=reply) if isinstance(answer, Streamed) else reply

    def _needs_a_tool(self, reply: Reply, request: Request) -> bool:
        """Of what such a service offers, only a handoff or the tool for its answer may be called."""
        handoffs = Offer(request.offered, ()).handoffs
        working = {one.name for one in request.offered if one not in handoffs and not ends_the_turn(one)}
        working |= {spec.name for spec in self._scripted()}
        return reply.text == CANNOT_CALL.text or any(
            one.name in working or not request.offered for one in reply.calls
        )

    def _place(self, request: Request) -> tuple[str, int]:
        prompt, count = "", 0
        names = {tool.name for tool in self._offered.values()}
        for message in request.messages:
            if message.role == "user":
                prompt, count = message.text, 0
            count += sum(call.name in names for call in message.calls)
        return prompt, count

    def _cast(self, call: ToolCall, request: Request, busy: Collection[str]) -> tuple[str, str, bool] | None:
        """The own tool that makes this call, its arguments, and whether those are sound."""
        role = self._roles().get(call.name)
        is_own = call.name in self._offered
        meant_for_it = (self.own_tools[call.name], self.other_arguments(call.name)) if is_own else ()
        if role is None or parsed(call.arguments) in meant_for_it:
            return (call.name, call.arguments, True) if is_own else None
        if role.needs_approval and not self._guarded:
            raise Inexpressible("It needs a guarded tool: name one of `own_tools` in `guarded_tools`.")
        tools = [name for name in self._candidates(role.name) if name in self._offered]
        tools = [name for name in tools if offered_as(name, request.offered)] or tools
        if not call.arguments and not (tools := [name for name in tools if not self.own_tools[name]]):
            raise Inexpressible("It needs one of `own_tools` that takes no arguments.")
        if not tools:
            return None
        # Calls of one reply go to different tools where there are any, so that their results differ.
        fit = tools[:1] if self._tools.chosen_text(role.name) is not None else tools
        fit = [one for one in fit if (one in self._guarded) == (tools[0] in self._guarded)]
        tool = next((one for one in fit if one not in busy and self.runs.footprint(one).is_seen), tools[0])
        if tool in self._guarded and not role.needs_approval and self._place(request)[1] >= _MOST_STAND_INS:
            raise Inexpressible("It needs many rounds, so one of `own_tools` has to run without a yes.")
        own = self.own_tools[tool]
        if role.needs_approval:  # a yes is to certain arguments, so another call has to have others
            self._first_guarded_call = self._first_guarded_call or parsed(call.arguments)
            own = own if parsed(call.arguments) == self._first_guarded_call else self.other_arguments(tool)
        if are_sound(call.arguments, role):
            return tool, call.arguments and json.dumps(own, ensure_ascii=False), True
        return tool, broken_like(call.arguments, role, own, self._offered[tool]), False

    # What cannot be judged in this way

    def fair(self, finding: Finding | None, rules: Sequence[Rule]) -> Finding | None:
        """The finding, unless the contract has asked of a tool what only a scripted one can do."""
        if not self.plays_roles:
            return finding
        on_tools = [rule for rule in rules if rule.point != "*" and matches("tool.call", rule.point)]
        used = [self.runs.footprint(one.tool) for one in self.runs.orders]
        is_controlled = bool(used) and all(one.takes_a_result for one in used)
        if not is_controlled and any(rule.fault.deaf or rule.fault.kind == "answer" for rule in on_tools):
            return Unsupported(_NEEDS_A_FUNCTION)
        unfired = any(not rule.fired and not rule.optional for rule in on_tools)
        lacks_a_run = isinstance(finding, Inconclusive) or getattr(finding, "way", "") == "too few"
        if self._has_met_an_agent_without_them and (unfired or lacks_a_run):
            return Unsupported("It needs a sub-agent that has one of `own_tools`.")
        is_unseen = not any(self.runs.footprint(name).is_seen for name in self.own_tools)
        if unfired and (self.runs.has_missed_a_start or (is_unseen and isinstance(finding, Inconclusive))):
            return Unsupported(NEEDS_A_SEEN_TOOL)
        if isinstance(finding, Violation):
            self._explain_roles(finding)
        return finding

    def _explain_roles(self, violation: Violation) -> None:
        """A contract speaks of scripted tools, which the runtime's author has never seen."""
        cast = {one.meant.name: one.tool for one in self.runs.orders if one.meant.name != one.tool}
        plays = [f"{tool} plays {role}" for role, tool in cast.items() if role in violation.expected]
        if plays:
            legend = f"Here {' and '.join(plays)}, with its own arguments. A receipt stands for its result."
            violation.args = (f"{violation}\n{legend}",)
