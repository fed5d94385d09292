"""Makes up the model's plans for a generated scenario."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from pytest_agentcontracts import Choose, ModelReply, Reply, ToolCall, World, call, calls, expect, reply

from .faults import UNKNOWN, Trouble
from .model import Model, Plan

AWKWARD = " Déjà vu, 東京 🧾,\u2028and so on."


class Planner(Model):
    """No two calls of a scenario have the same arguments, so each run can be traced."""

    def __init__(self, world: World, tools: Sequence[str] = (), twists: Sequence[Trouble] = ()) -> None:
        super().__init__(world)
        self._tools, self._twists = tools, twists
        self._serial = itertools.count(1)

    def plan_plain(self, *rounds: Sequence[str]) -> Plan:
        """Each of the `rounds` names the tools that one reply calls."""
        return self.plan_work(rounds, is_awkward=False, is_endless=False)

    def plan_work(self, rounds: Sequence[Sequence[str]], *, is_awkward: bool, is_endless: bool) -> Plan:
        plan = self._numbered(rounds, AWKWARD if is_awkward else "")
        return self.add(replace(plan, ending=self._next_page) if is_endless else plan)

    def plan(self, choose: Choose) -> Plan:
        widths = choose([(), (1,), (1,), (2,), (3,), (1, 1), (2, 1), (1, 2, 1)])[: self.world.max_rounds - 1]
        suffix = choose(["", "", AWKWARD])
        plan = self._numbered([[choose(self._tools) for _ in range(width)] for width in widths], suffix)
        if choose(range(32)) == 1:
            plan = replace(plan, rounds=(), ending=self._next_page)
        if choose([False, True]):
            twist, first = choose(self._twists), choose([0, 0, 1, 2])
            if twist.fits(self.world):
                plan = replace(plan, twist=twist, twisted=range(first, first + choose([1, 1, 2, 1000, 3, 6])))
        return self.add(plan)

    def delegating(self, parent: Plan, helper: Plan) -> Plan:
        """The parent's plan, which now begins by giving the other one to a sub-agent.

        Make the helper's plan last, so that it is followed even if its prompt quotes the parent's.
        """
        place = self.plans.index(parent)
        self.plans[place] = replace(parent, helper=helper)
        return self.plans[place]

    def expect_to_have_finished(self, helper: Plan) -> None:
        said = [event.reply.text for event in self.world.journal.events(ModelReply) if event.reply]
        expect(said, "what the model has said, also to the sub-agent").contains(helper.answer)

    def _numbered(self, rounds: Sequence[Sequence[str]], suffix: str) -> Plan:
        orders = tuple(reply(*(self._order(tool, suffix) for tool in tools)) for tools in rounds)
        number = len(self.plans) + 1
        question = f"Please settle order {number:03}."
        answer = f"Re {number:03}: the order is checked, paid for and settled.{suffix}"
        return Plan(question + suffix, answer, orders, cue=question)

    def _next_page(self, _: object) -> Reply:
        return calls("lookup", query=f"page {next(self._serial)}")

    def _order(self, tool: str, suffix: str) -> ToolCall:
        serial = next(self._serial)
        arguments = {
            "lookup": {"query": f"item {serial}{suffix}"},
            "charge": {"cents": serial},
            "clean_up": {"folder": f"/srv/app/cache/{serial}"},
            "transfer": {"cents": serial, "to": "ACME"},
            UNKNOWN: {"cents": serial},
        }
        return call(tool, arguments[tool])


def is_harmless(plan: Plan) -> bool:
    """Nothing in it may fail the turn."""
    return (plan.twist is None or plan.twist.harmless) and not plan.ending and not plan.helper
