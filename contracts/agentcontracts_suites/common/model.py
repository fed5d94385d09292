"""The scripted model of every scenario that has more than a list of replies.

It reads the history as a live model would. It works on the newest prompt that it is shown, and makes the
first of that turn's calls that it does not find there. So it stays right after a retry, a crash or a resumed
turn, and a runtime that has lost a call from its history is told to make it again.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from pytest_agentcontracts import (
    Outcome,
    Reply,
    Request,
    ToolCall,
    TurnDriver,
    World,
    delegation,
    forever,
    reply,
    says,
)

from .answers import gives
from .faults import Trouble
from .history import arguments_of


@dataclass(frozen=True, eq=False)
class Plan:
    """A prompt, and what the model makes of it: a reply for each of the `rounds`, and then the `answer`."""

    prompt: str
    answer: str
    rounds: tuple[Reply, ...] = ()
    ending: Any = None
    """A script entry that comes in place of the answer."""
    helper: "Plan | None" = None
    """What a sub-agent is given to do, before this turn's own rounds."""
    cue: str = ""
    """The part of the prompt by which the model knows it, if the rest may not arrive intact."""
    twist: Trouble | None = None
    twisted: range = range(0)
    """Which of the turn's requests get the twist in place of their reply, counted from 0."""

    def is_in(self, text: str) -> bool:
        return (self.cue or self.prompt) in text

    def completed_by(self, outcome: Outcome[str]) -> bool:
        return gives(outcome, self.answer)


class Model:
    """Making one scripts the provider. Of two plans that one message fits, the later is followed."""

    def __init__(self, world: World, *plans: Plan) -> None:
        self.world, self.plans = world, list(plans)
        self.delegate_tool = world.driver.delegate_tool if issubclass(world.driver, TurnDriver) else ""
        self._asked: Counter[Plan] = Counter()
        self.take_over()

    def take_over(self) -> None:
        self.world.provider.script(forever(self.respond))

    def add(self, plan: Plan) -> Plan:
        self.plans.append(plan)
        return plan

    def respond(self, request: Request) -> Any:
        if (plan := self.plan_for(request)) is None:
            return says("There is no question here.")
        meant, asked = self._next_step(plan, request), self._asked[plan]
        self._asked[plan] += 1
        return plan.twist.instead_of(meant, request) if plan.twist and asked in plan.twisted else meant

    def plan_for(self, request: Request) -> Plan | None:
        prompts = [message.text for message in reversed(request.messages) if message.role == "user"]
        return next((plan for text in prompts for plan in reversed(self.plans) if plan.is_in(text)), None)

    def is_the_delegation(self, call: ToolCall) -> bool:
        return call.name.endswith(self.delegate_tool)

    def _next_step(self, plan: Plan, request: Request) -> Any:
        messages = request.messages
        begins = next((n for n, one in enumerate(messages) if one.role == "user" and plan.is_in(one.text)), 0)
        made = [call for message in messages[begins:] for call in message.calls]
        order = plan.helper and delegation(request, self.delegate_tool, plan.helper.prompt)
        if order and not any(map(self.is_the_delegation, made)):
            return reply(order)
        for step in plan.rounds:
            if not any(self._has_made(order, call) for order in step.calls for call in made):
                return step
        ending = plan.ending or says(plan.answer)
        return ending(request) if callable(ending) else ending

    def _has_made(self, order: ToolCall, shown: ToolCall) -> bool:
        """A runtime may keep a call of an unknown tool as the argument of a tool of its own."""
        is_quoted = order.name != "" and order.name in shown.arguments
        return _is_the_call(order, shown) or (is_quoted and order.name not in self.world.tools.names)


def _is_the_call(order: ToolCall, shown: ToolCall) -> bool:
    """A runtime may add the defaults of a call's parameters to its history."""
    given, kept = arguments_of(order), arguments_of(shown)
    is_kept = given.items() <= kept.items() if isinstance(given, dict) and isinstance(kept, dict) else True
    return order.name == shown.name and is_kept and (kept is not None or given is None)
