"""Stands for an ACP agent as a driver, and starts a fresh process tree for each incarnation."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..._services.mcp.fake import SERVER_NAME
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

    async def run(self: TurnDriver, prompt: str, caller: object) -> None: ...
    async def cancel(self: TurnDriver) -> None: ...

    members = {
        "run": run,
        "cancel": cancel,
        "tool_server": lambda self: SERVER_NAME,
        "max_attempts": MAX_ATTEMPTS,
        **attributes,
        **recipe.attributes,
        "features": frozenset({"mcp", "events", *recipe.attributes.get("features", features)}),
    }
    driver: type[Driver] = type(recipe.name, (TurnDriver,), members)
    validate(driver)
    return driver


class OverAcp(Launcher):
    is_remote = True

    def __init__(self, driver: type[Driver], recipe: Recipe, disguise: Disguise | None = None) -> None:
        super().__init__(driver)
        self._recipe, self._disguise = recipe, disguise
        self._home_of: object = None

    @property
    def takes_a_timeout(self) -> bool:
        return not self._recipe.placeholders().isdisjoint({"timeout", "timeout_ms"})

    def launch(self, incarnation: Incarnation) -> Process:
        around = incarnation.around
        if self._home_of is not around:
            self._home, self._home_of = Home(self._recipe, around), around
            REAPER.tell(f"={around.folder().parent}")
        return Agent(incarnation, self._recipe, self._home, self._disguise)
