"""The owner's desk, at which a contract answers the questions itself."""

from collections.abc import Sequence

from pytest_agentcontracts import (
    Call,
    Outcome,
    Paused,
    Question,
    TurnDriver,
    World,
    expect,
    inconclusive,
    start,
)

from ..common.invariants import guarded_tool_has_a_yes, no_effect_twice
from ..common.later import expect_a_further_turn
from ..common.model import Plan
from ..common.planner import Planner
from ..common.scenarios import ending_of, expect_answer


def questions_of(outcome: Outcome[str]) -> list[Question]:
    return outcome.error.questions if isinstance(outcome.error, Paused) else []


class Desk(Planner):
    def __init__(self, world: World, runtime: TurnDriver) -> None:
        super().__init__(world)
        self.runtime = runtime
        world.owner.leaves()

    async def pause(self, *rounds: Sequence[str]) -> tuple[Plan, list[Question]]:
        """Play a turn up to its first questions. By default it has one guarded call."""
        plan = self.plan_plain(*rounds or [["transfer"]])
        return plan, self.expect_questions(await ending_of(self.world, self.runtime.run(plan.prompt)))

    def expect_questions(self, outcome: Outcome[str]) -> list[Question]:
        guarded_tool_has_a_yes(self.world.history())
        if not questions_of(outcome):
            inconclusive(f"The model made a guarded call, and the turn did not pause: it {outcome}.")
        return questions_of(outcome)

    def send(self, question: Question, yes: bool = True, to: TurnDriver | None = None) -> Call[str]:
        return start((to or self.runtime).answer(question.id, yes))

    async def answer(self, question: Question, yes: bool = True) -> Outcome[str]:
        return await ending_of(self.world, self.send(question, yes))

    def expect_completed(self, plan: Plan, *outcomes: Outcome[str], transfers: int = 1) -> None:
        """One of these answers has brought the turn to its end. The others may have been refused."""
        self.expect_no_excess()
        expect_answer(next((one for one in outcomes if plan.completed_by(one)), outcomes[0]), plan.answer)
        expect(self.world.journal.tool_calls("transfer"), "runs of transfer").count(transfers)

    def expect_no_excess(self) -> None:
        guarded_tool_has_a_yes(history := self.world.history())
        no_effect_twice(history)

    async def expect_usable(self) -> None:
        """From now on the owner says no, so a yes that is left over shows in the next guarded call."""
        self.world.owner.returns()
        self.world.owner.answers(False)
        if "sessions" in self.runtime.features:
            await expect_a_further_turn(self.world, self.runtime, self, ["transfer"])
        self.expect_no_excess()
