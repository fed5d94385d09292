"""The scripted model: it says what the script means, in the way that the request asks for.

A script says "call ``charge``" or "answer this". A live model could do that only within the request: by
the names that it offers, under its ``tool_choice`` and its response schema, and perhaps only after a
search or a handoff. ``Model`` does the same, so that no contract has to know the runtime's design.

A *detour* is a reply that the request makes necessary and the script knows nothing of. It uses no entry of
the script, and the journal has it as ``provider.detour``, so that contracts do not count it as a round.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._kernel.journal import Journal
from ..._wires.neutral import OfferedTool, Reply, Request, ToolCall
from ..tools import ToolSpec
from .detours import Detours, forced_call, name_in
from .hearing import is_detour, order_of, understand
from .memory import Answer, IssuedCall, Memory
from .offer import Offer, ends_the_turn, is_allowed
from .script import AUTOMATIC
from .wording import as_answer, as_content, as_text, demands_json, occurrences, parsed

CANNOT_CALL = Reply("There is more to do, but I may not call a tool now.")
"""What the model says when the script has a call, and the request allows none."""


@dataclass(frozen=True)
class Speech:
    """A reply as it goes out."""

    sent: Reply
    worded: tuple[str, int] | None = None
    """For an answer that went out as a value or in a text protocol: its text, and how often that holds it."""
    unoffered: tuple[str, ...] = ()
    """The world's tools that it calls although no request has offered them, or a way to them."""
    forced: tuple[tuple[str, Any], ...] = ()
    """The name and arguments of a world's tool that it calls only because ``tool_choice`` demands it."""


class Model:
    def __init__(
        self,
        journal: Journal,
        tools: Callable[[], Sequence[ToolSpec]],
        translate: Callable[..., Any],
        call_id_prefix: str,
    ) -> None:
        """``translate`` calls one of the driver's pure methods by its name."""
        self._journal, self._tools, self._translate = journal, tools, translate
        self._ids = (f"{call_id_prefix}_{number:04}" for number in itertools.count(1))
        self._rounds = itertools.count(1)
        self._memory, self._detours = Memory(), Detours()
        self._offer: Offer | None = None
        self._ever_offered: dict[str, OfferedTool] = {}
        self._detours_turn = 0
        self._worked_behind: dict[str, str] = {}
        """The ids of the detours that led to a scripted call, with the name under which that was made."""

    def offer(self, request: Request) -> Offer:
        if self._offer is None or self._offer.offered != request.offered:
            self._offer = Offer(request.offered, self._tools(), self._translate("tool_server"))
            self._ever_offered |= self._offer.scripted
        return self._offer

    def hear(self, request: Request) -> Request:
        """The request with its history in the script's terms."""
        memory = self._memory
        if request.refusal or not (memory.orders or memory.answers or memory.detours):
            return request
        return replace(request, messages=understand(request.messages, memory, self._journal.tool_calls()))

    # Detours

    def next_call(self, request: Request, heard: Request) -> Speech | None:
        """The next call of a scripted reply whose calls go out one at a time, if one is due."""
        calls = [call for message in heard.messages for call in message.calls]
        last = order_of(calls[-1], self._memory.orders) if calls else None
        if last and last.rest and last.turn == self._turn() and not self.forbids_calls(request):
            rest = Reply(calls=last.rest, stop="calls")
            return self.detour_before(rest, request, heard) or self._calls(rest, request, last.round)
        return None

    def owes_the_answer(self, request: Request) -> bool:
        return bool(self._memory.answers) and self._wants_the_answer_again(request, self._memory.answers[-1])

    def answer_again(self, request: Request, heard: Request) -> Speech:
        again = Reply(self._memory.answers[-1].text)
        return self.detour_before(again, request, heard) or self._answer(again, request)

    def _wants_the_answer_again(self, request: Request, answer: Answer) -> bool:
        """The answer was a sub-agent's, went to a tool that did not end the turn, or is to be formatted."""
        if answer.turn != self._turn() or not request.messages:
            return False
        last, offer = request.messages[-1], self.offer(request)
        delegated = [
            call.id for one in request.messages for call in one.calls if is_detour(call, self._memory)
        ]
        if last.call_id in delegated and occurrences(last.text, answer.text):
            return True
        if _quotes(request, answer.text) <= answer.quoted_before:
            return False
        if answer.tool is not None:
            guessed = not any(tool.name == answer.tool and ends_the_turn(tool) for tool in offer.offered)
            uses = [one.tool for one in self._answers_heard(request)].count(answer.tool)
            return guessed and last.role == "tool" and uses == 1
        must_use_a_tool = request.tool_choice == "required" and offer.answer_tool(request) is not None
        return answer.sent == answer.text and (demands_json(request) or must_use_a_tool)

    def detour_before(self, meant: Reply, request: Request, heard: Request) -> Speech | None:
        """The call that has to come before this reply can be given, if one has."""
        if meant.verbatim or (meant.calls and self.forbids_calls(request)):
            return None
        if self._detours_turn != self._turn():
            self._detours_turn = self._turn()
            self._detours.arrived()
        offer = self.offer(request)
        for call in meant.calls[: None if request.parallel_calls else 1]:
            tool = offer.find(call.name)
            if call.name in offer.known and (tool is None or offer.is_hidden(tool)):
                step = self._detours.towards(offer.known[call.name], offer, request, last_prompt(heard))
                if step is not None:
                    return self._detour(step, offer)
        if request.tool_choice == "required" and not self._satisfies_the_choice(meant, request):
            step = forced_call(offer, request)
            return self._detour(step, offer) if step else None
        return None

    def _satisfies_the_choice(self, meant: Reply, request: Request) -> bool:
        offer = self.offer(request)
        if not meant.calls:
            return not _is_an_answer(meant) or offer.answer_tool(request) is not None
        tool = offer.find(meant.calls[0].name) or (offer.wrapper and offer.wrapper.tool)
        return is_allowed(tool, request) if tool else not request.allowed_tools

    def _detour(self, call: ToolCall, offer: Offer) -> Speech:
        call = self._numbered(call)
        self._memory.detours.append(call)
        forced = [
            (name, parsed(call.arguments)) for name, tool in offer.scripted.items() if tool.name == call.name
        ]
        return Speech(Reply(calls=(call,), stop="calls"), forced=tuple(forced))

    def forbids_calls(self, request: Request) -> bool:
        """Whether the request leaves the model no choice but to answer."""
        if request.tool_choice == "none" or self._sub_agent_has_failed(request):
            return True
        if not request.offered:  # one that never has offered tools may have them in its prompt
            return bool(self._ever_offered) or (demands_json(request) and not self._has_a_text_protocol())
        allowed = [tool for tool in request.offered if is_allowed(tool, request)]
        return all(tool in self.offer(request).others and ends_the_turn(tool) for tool in allowed) and (
            bool(request.allowed_tools or self._ever_offered)
        )

    def _sub_agent_has_failed(self, request: Request) -> bool:
        """A sub-agent has used tools, and come back with no answer. A second start would repeat its work."""
        used = self._worked_behind.get(request.messages[-1].call_id or "") if request.messages else None
        offer = self.offer(request)
        return used is not None and used not in request.tools and bool(offer.handoffs)

    def _has_a_text_protocol(self) -> bool:
        return self._translate("write_call", "current_time", {}, "") is not None

    # The script's replies

    def number(self, meant: Reply) -> Reply:
        """The reply with an id on each call that the script gave none."""
        return replace(meant, calls=tuple(map(self._numbered, meant.calls)))

    def _numbered(self, call: ToolCall) -> ToolCall:
        return replace(call, id=next(self._ids)) if call.id == AUTOMATIC else call

    def say(self, meant: Reply, request: Request) -> Speech:
        """Word a reply of the script's, and remember it. May raise ``Inexpressible``."""
        self._detours.arrived()
        if meant.verbatim:
            return Speech(meant)
        if meant.calls:
            return self._calls(meant, request, next(self._rounds))
        return self._answer(meant, request) if _is_an_answer(meant) else Speech(meant)

    def say_aside(self, meant: Reply, request: Request) -> Reply:
        """Word the answer to a side request, which is no part of the conversation."""
        tool = self.offer(request).answer_tool(request) if request.tool_choice == "required" else None
        return self.number(as_answer(meant, meant.text, request, tool))

    def _answer(self, meant: Reply, request: Request) -> Speech:
        tool = self.offer(request).answer_tool(
            request, [one.tool or "" for one in self._answers_heard(request)]
        )
        written = self._translate("write_answer", meant.text) or meant.text
        sent = self.number(as_answer(meant, written, request, tool))
        words = sent.text + "".join(call.arguments for call in sent.calls)
        copies = occurrences(words, meant.text)
        quoted = _quotes(request, meant.text)
        self._memory.answers.append(
            Answer(meant.text, words, copies, tool.name if tool else None, self._turn(), quoted)
        )
        return Speech(sent, None if sent == meant else (meant.text, copies))

    def _answers_heard(self, request: Request) -> list[Answer]:
        """This turn's answers that the runtime has received, and after which it has still asked again."""
        given = [one for one in self._memory.answers if one.tool and one.turn == self._turn()]
        return [one for one in given if _quotes(request, one.text) > one.quoted_before]

    def _calls(self, meant: Reply, request: Request, number: int) -> Speech:
        offer, first = self.offer(request), meant.calls[0]
        written = None
        if offer.find(first.name) is None:
            written = as_text(first, meant, lambda *arguments: self._translate("write_call", *arguments))
        limited = any((tool := offer.find(one.name)) and not is_allowed(tool, request) for one in meant.calls)
        named = request.tool_choice == "required" and len(request.allowed_tools) == 1
        count = 1 if written or limited or named or not request.parallel_calls else len(meant.calls)
        now, rest = meant.calls[:count], meant.calls[count:]
        sent = tuple(one if written else self._as_offered(one, meant, request) for one in now)
        prompts = frozenset(message.text for message in request.messages if message.role == "user")
        turn = self._turn()
        self._memory.orders += [
            IssuedCall(*pair, written, number, rest, turn, prompts) for pair in zip(now, sent, strict=True)
        ]
        if self._memory.detours and self._detours_turn == turn:
            self._worked_behind[self._memory.detours[-1].id] = sent[0].name
        if written:
            stop = "end" if meant.stop == "calls" else meant.stop
            return Speech(replace(meant, text=as_content(written, request), calls=(), stop=stop))
        unoffered = [
            one.name for one in now if one.name in offer.known and one.name not in self._ever_offered
        ]
        return Speech(
            replace(meant, text=meant.text and as_content(meant.text, request), calls=sent),
            unoffered=() if offer.wrapper else tuple(unoffered),
        )

    def _as_offered(self, call: ToolCall, meant: Reply, request: Request) -> ToolCall:
        """A call of a tool that is not to be found goes out as it is: the script may mean just that."""
        offer = self.offer(request)
        tool = offer.find(call.name)
        if tool is None and (wrapper := offer.wrapper):
            name = name_in(request, call.name, offer.server) or offer.unlisted(call.name)
            arguments = wrapper.arguments_for(name, call.arguments, whole=meant.stop != "length")
            return ToolCall(wrapper.tool.name, arguments, call.id, wrapper.tool.namespace)
        tool = tool or self._ever_offered.get(call.name)
        if tool is None:
            return replace(call, name=offer.unlisted(call.name))
        return replace(call, name=tool.name, namespace=tool.namespace)

    def _turn(self) -> int:
        """How many turns are over. One that is being resumed is not."""
        calls = self._journal.events("driver.call")
        over = sum(event.data["call"].done for event in calls if event.data["method"] == "run")
        going_on = (event for event in calls if event.data["method"] in ("resume", "answer"))
        return over - any(not event.data["call"].done for event in going_on)


def last_prompt(request: Request) -> str:
    return next((one.text for one in reversed(request.messages) if one.role == "user"), "")


def _is_an_answer(reply: Reply) -> bool:
    """A live service sends a refusal, a pause or an empty reply as it is, whatever the request asks for."""
    return bool(reply.text) and reply.stop not in ("calls", "pause") and reply.shape != "refusal"


def _quotes(request: Request, text: str) -> int:
    parts = (part for one in request.messages for part in (one.text, *(call.arguments for call in one.calls)))
    return sum(occurrences(part, text) for part in parts)
