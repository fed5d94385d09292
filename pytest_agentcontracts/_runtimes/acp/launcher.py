"""Stands for an ACP agent as a driver, and starts a fresh process tree for each incarnation."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any, cast

from ..._clock import system
from ..._clock.clock import Clock
from ..._clock.foreign import ForeignClock, SkippingClock
from ..._clock.outside import Pace
from ..._clock.preload import Page
from ..._kernel.timeouts import Timeouts
from ..._services.mcp.fake import RELAY, SERVER_NAME
from ..child.children import REAPER
from ..driver import Driver, TurnDriver, validate
from ..incarnation import Incarnation, Launcher
from ..process import Process
from .agent import Agent
from .home import Home
from .recipe import Recipe
from .turn import Disguise

MAX_ATTEMPTS = 50
"""Agents stack retries up to some thirty attempts, and the author of a recipe need not know how many."""


def driver_for(recipe: Recipe, features: Collection[str], **attributes: Any) -> type[Driver]:
    """A class with the agent's declarations. Its methods are never run. What the recipe declares, stands."""

    async def run(self: TurnDriver, prompt: str) -> None: ...
    async def cancel(self: TurnDriver) -> None: ...

    members = {
        "run": run,
        "cancel": cancel,
        "tool_server": lambda self: SERVER_NAME,
        "max_attempts": MAX_ATTEMPTS,
        **attributes,
        **recipe.attributes,
        "features": frozenset({"mcp", *recipe.attributes.get("features", features)}),
    }
    driver: type[Driver] = type(recipe.name, (TurnDriver,), members)
    validate(driver)
    return driver


class OverAcp(Launcher):
    """With ``library``, the compiled skipping clock, waits are skipped unless the real clock is asked for."""

    is_remote = True

    def __init__(
        self,
        driver: type[Driver],
        recipe: Recipe,
        library: Path | None,
        disguise: Disguise | None = None,
        *,
        exact: bool = False,
    ) -> None:
        super().__init__(driver)
        self.library, self._recipe, self._disguise = library, recipe, disguise
        self._is_exact = exact
        self._home_of: object = None

    def clock(self, timeouts: Timeouts, pace: Pace | None) -> Clock:
        if self.library is None or timeouts.real_clock:
            return ForeignClock()
        clock = SkippingClock(Page(self.library, REAPER.folder), exact=self._is_exact)
        clock.untimed = lambda pid: RELAY in system.command_of(pid)  # an agent may keep its variables from it
        return clock

    def launch(self, incarnation: Incarnation) -> Process:
        around = incarnation.around
        if self._home_of is not around:
            self._home, self._home_of = Home(self._recipe, around), around
            REAPER.tell(f"={around.folder().parent}")
            cast(ForeignClock, around.core.clock).is_in_flight = around.loopback.has_partial_request
        return Agent(incarnation, self._recipe, self._home, self._disguise)
