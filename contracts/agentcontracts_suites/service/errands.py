"""A turn for each of a runtime's own tools, and the count of what they have done to its upstreams."""

from collections import Counter
from typing import Any

from pytest_agentcontracts import (
    Outcome,
    TurnDriver,
    UpstreamRequest,
    World,
    call,
    check,
    expect,
    reply,
    unsupported,
)

from ..common.history import exchanges
from ..common.model import Model, Plan
from ..common.scenarios import ANSWER, REST, ending_of

LATER = "Is there anything new?"


class Errands:
    """The model calls the tool that the newest prompt names, once, unless the history has lost that call."""

    def __init__(self, world: World, runtime: TurnDriver) -> None:
        self.world, self.runtime = world, runtime
        self.asked_for: list[str | None] = []
        self.tools: list[str | None] = [*world.own_tools] or [None]
        errands = [
            Plan(_prompt(name), ANSWER, (reply(call(name, given)),))
            for name, given in world.own_tools.items()
        ]
        Model(world, *errands, Plan(LATER, ANSWER))

    def with_effects(self) -> list[str | None]:
        """The tools that change something. ``None`` stands for a turn that does so by itself."""
        tools: list[str | None] = [name for name in self.tools if name and self.world.usual_effects(name)]
        if not tools and not self.world.usual_effects():
            unsupported(
                "It needs one of `own_tools` that changes something at an HTTP service in `upstreams`."
            )
        return tools or [None]

    async def play(self, tool: str | None) -> Outcome[Any]:
        self.asked_for.append(tool)
        return await ending_of(self.world, self.runtime.run(_prompt(tool)))

    async def carry_on(self) -> Outcome[Any]:
        """The trouble is over. Whatever the runtime has put off gets its time, and the user writes again."""
        await self.world.calm()
        await self.world.sleep(1 if self.world.real_time else REST)
        outcome = await self.play(None)
        await self.world.sleep(1 if self.world.real_time else REST)
        return outcome

    def expect_no_effect_twice(self) -> None:
        effects = self.world.journal.events(UpstreamRequest, where=lambda event: event.is_effect)
        usual = Counter(route for tool in self.asked_for if tool for route in self.world.usual_effects(tool))
        for route, count in usual.items():
            expect([one for one in effects if one.route == route], f"effects of {route}").at_most(count)
        # A turn may report more when it has had trouble, so of its own effects only copies count.
        for route, count in Counter(self.world.usual_effects()).items():
            for hit in (one for one in effects if one.route == route and one.fault):
                expect(self._copies(hit, effects), f"copies of an effect of {route}").at_most(count)

    def _copies(self, hit: UpstreamRequest, effects: list[UpstreamRequest]) -> list[UpstreamRequest]:
        turns = [one.seq for one in self.world.journal.events("driver.call") if one.data["method"] == "run"]
        end = next((seq for seq in turns if seq > hit.seq), len(self.world.journal))
        content = hit.request.path, hit.request.body
        return [
            one
            for one in effects
            if hit.seq <= one.seq < end and (one.request.path, one.request.body) == content
        ]

    def expect_a_result(self, tool: str | None, outcome: Outcome[Any]) -> None:
        if tool is not None and outcome.returned:
            request = self.world.journal.requests()[-1]
            check(
                any(results for order, results in exchanges(request) if order.name == tool),
                expected=f"the model's call of {tool} gets a result, or the turn fails",
                observed=f"it got none, and the turn {outcome}",
                at=outcome.event,
            )


def _prompt(tool: str | None) -> str:
    return LATER if tool is None else f"Please settle order 4711, and use {tool}."
