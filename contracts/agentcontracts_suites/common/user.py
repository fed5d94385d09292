"""The user of a generated scenario, who prompts, cancels and waits."""

import inspect
from typing import Any

from pytest_agentcontracts import Call, Choose, Outcome, TurnDriver, World, start

from .model import Plan
from .planner import Planner
from .scenarios import REST, shortest

_STEPS = ("provider.request", "provider.reply", "tool.call", "owner.approve")


class User:
    def __init__(self, world: World, runtime: TurnDriver, model: Planner, choose: Choose) -> None:
        self.world, self.runtime, self.model, self.choose = world, runtime, model, choose
        self.names: list[str] = []
        """If there are any, each prompt comes from one of these users."""
        world.note("scenario.begin", plans=model.plans, has_tools=world.has_tools)

    async def take_turn(self, plan: Plan | None = None) -> Outcome[str]:
        plan = plan or self.model.plan(self.choose)
        cancel_after = self.choose([0] * (3 if plan.helper else 15) + [1, 2, 3, 4, 5])
        turn = self.send(plan)
        if cancel_after and self._can_cancel() and await self.watch(turn, cancel_after):
            turn.cancel()
        return await turn.wait()

    def send(self, plan: Plan) -> Call[str]:
        options: dict[str, Any] = {"session": self.choose(self.names)} if self.names else {}
        return start(self.runtime.run(plan.prompt, **options))

    async def watch(self, turn: Call[str], steps: int) -> bool:
        """Whether the turn is still going, a moment after it has taken this many steps."""
        journal = self.world.journal
        await self.world.until(lambda: turn.done or len(journal.events(_STEPS, after=turn.event)) >= steps)
        await self.world.sleep(0.001)
        return not turn.done

    async def rest(self) -> None:
        await self.world.sleep(shortest(self.world, REST, real=1))

    def _can_cancel(self) -> bool:
        driver = self.world.driver
        has_its_own = getattr(driver, "cancel", None) is not TurnDriver.cancel
        is_async = inspect.iscoroutinefunction(getattr(driver, "run", None))
        return has_its_own or (is_async and "detached" not in driver.features)
