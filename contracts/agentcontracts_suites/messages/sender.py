"""Whoever sends the messages, and sends them again."""

from collections.abc import Sequence

from pytest_agentcontracts import Call, ChannelDriver, Outcome, TurnDriver, World, check, expect, start

from ..common.answers import gives
from ..common.invariants import no_effect_twice
from ..common.later import STEPS, rest
from ..common.model import Plan
from ..common.planner import Planner
from ..common.scenarios import SLOW, ending_of, expect_answer
from .invariants import Delivery, message_has_one_ending, message_runs_once


class Sender(Planner):
    def __init__(self, world: World, runtime: TurnDriver) -> None:
        super().__init__(world)
        self.runtime = runtime
        self.steps = (*STEPS, *["channel.send"] * issubclass(world.driver, ChannelDriver))

    def work(self, rounds: Sequence[str] = ("charge",)) -> Plan:
        return self.plan_plain(*[rounds] * self.world.has_tools)

    def send(self, plan: Plan, id: str = "", to: TurnDriver | None = None) -> Call[str]:
        """Each plan is one message, unless it is given another id."""
        return start((to or self.runtime).run(plan.prompt, message_id=id or f"m{self.plans.index(plan) + 1}"))

    async def play(self, plan: Plan, id: str = "") -> Outcome[str]:
        return await ending_of(self.world, self.send(plan, id))

    def was_acknowledged(self, plan: Plan) -> bool:
        deliveries = self.world.journal.events(Delivery, where=lambda one: one.message.text == plan.prompt)
        return any(one.applied and one.ended is not None and not one.error for one in deliveries)

    async def expect_once(self, plan: Plan, *sent: Call[str]) -> None:
        """One of these copies gets the answer. Another may be refused, or be told nothing."""
        outcomes = [await ending_of(self.world, one) for one in sent]
        await self.expect_no_repeat()
        expect_answer(next((one for one in outcomes if plan.completed_by(one)), outcomes[0]), plan.answer)
        for outcome in outcomes:
            check(
                not any(gives(outcome, other.answer) for other in self.plans if other is not plan),
                expected="a message that is sent again gets its own answer, if any",
                observed=f"run() {outcome}",
                at=outcome.event,
            )
        for order in (order for step in plan.rounds for order in step.calls):
            expect(self.world.journal.tool_calls(order.name), f"runs of {order.name}").at_least(1)

    async def expect_no_repeat(self) -> None:
        await rest(self.world, SLOW)  # a second run may follow in the background
        no_effect_twice(history := self.world.history())
        message_runs_once(history)
        message_has_one_ending(history)
