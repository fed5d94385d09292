"""The model of a generated scenario: what it means to do in each turn, and how that may go awry."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_agentcontracts import (
    Choose,
    Reply,
    Request,
    ToolCall,
    World,
    call,
    calls,
    delegation,
    forever,
    reply,
    says,
)

from .history import arguments_of

AWKWARD = " Déjà vu, 東京 🧾,\u2028and so on."
PAGE = "page "


@dataclass(frozen=True)
class Twist:
    """What is sent in place of the reply that the model meant. A `harmless` one may not fail the turn."""

    apply: Callable[[Reply], Any]
    harmless: bool = False
    needs: str | None = None
    """The capability that a wire must have to express it."""


NO_TWIST = Twist(lambda meant: meant, harmless=True)


@dataclass(frozen=True)
class Plan:
    """One turn. No two calls of a scenario have the same arguments, so each run can be traced."""

    number: int
    rounds: tuple[Reply, ...] = ()
    suffix: str = ""
    endless: bool = False
    twist: Twist = NO_TWIST
    twisted: range = range(0)
    """Which of the turn's requests get the twist, counted from 0."""
    helper: "Plan | None" = None
    """What a sub-agent is given to do, before this turn's own rounds."""

    @property
    def question(self) -> str:
        return f"Please settle order {self.number:03}."

    @property
    def prompt(self) -> str:
        return self.question + self.suffix

    @property
    def opening(self) -> str:
        return f"Re {self.number:03}:"

    @property
    def answer(self) -> str:
        return f"{self.opening} the order is checked, paid for and settled.{self.suffix}"

    @property
    def is_harmless(self) -> bool:
        return self.twist.harmless and not self.endless and not self.helper


class Model:
    """Works on the newest prompt that it is shown, and orders again whatever the history has lost."""

    def __init__(self, world: World, tools: Sequence[str], twists: Sequence[Twist]) -> None:
        self.plans: list[Plan] = []
        self._world, self._tools, self._twists = world, tools, twists
        self._delegate_tool: str = getattr(world.driver, "delegate_tool", "")
        self._serial = itertools.count(1)
        self._asked: Counter[int] = Counter()
        world.provider.script(forever(self._respond))

    def plan_plain(self) -> Plan:
        self.plans.append(Plan(len(self.plans) + 1))
        return self.plans[-1]

    def plan(self, choose: Choose) -> Plan:
        widths = choose([(), (1,), (1,), (2,), (3,), (1, 1), (2, 1), (1, 2, 1)])[: self._world.max_rounds - 1]
        suffix = choose(["", "", AWKWARD])
        rounds = [reply(*(self._order(choose(self._tools), suffix) for _ in range(n))) for n in widths]
        plan = Plan(len(self.plans) + 1, tuple(rounds), suffix, endless=choose(range(32)) == 1)
        if choose([False, True]):
            twist, first = choose(self._twists), choose([0, 0, 1, 2])
            if twist.needs is None or self._world.provider.can(twist.needs):
                plan = replace(plan, twist=twist, twisted=range(first, first + choose([1, 1, 2, 1000, 3, 6])))
        self.plans.append(plan)
        return plan

    def plan_with_a_helper(self, choose: Choose) -> Plan:
        """The helper's plan is the newer one, so it is followed even if its prompt quotes the parent's."""
        parent, helper = self.plan(choose), self.plan(choose)
        self.plans[-2] = replace(parent, helper=helper)
        return self.plans[-2]

    def _order(self, tool: str, suffix: str) -> ToolCall:
        serial = next(self._serial)
        arguments = {
            "lookup": {"query": f"item {serial}{suffix}"},
            "charge": {"cents": serial},
            "clean_up": {"folder": f"/srv/app/cache/{serial}"},
            "transfer": {"cents": serial, "to": "ACME"},
        }
        return call(tool, arguments[tool])

    def _respond(self, request: Request) -> Any:
        prompts = [message.text for message in reversed(request.messages) if message.role == "user"]
        shown = (plan for text in prompts for plan in reversed(self.plans) if plan.question in text)
        if (plan := next(shown, None)) is None:
            return says("There is no question here.")
        meant, asked = self._meant(plan, request), self._asked[plan.number]
        self._asked[plan.number] += 1
        return plan.twist.apply(meant) if asked in plan.twisted else meant

    def _meant(self, plan: Plan, request: Request) -> Reply:
        if plan.endless:
            return calls("lookup", query=f"{PAGE}{next(self._serial)}")
        made = [(one.name, arguments_of(one)) for message in request.messages for one in message.calls]
        order = plan.helper and delegation(request, self._delegate_tool, plan.helper.prompt)
        if order and not any(name.endswith(self._delegate_tool) for name, _ in made):
            return reply(order)
        for step in plan.rounds:
            if not any((one.name, arguments_of(one)) in made for one in step.calls):
                return step
        return says(plan.answer)
