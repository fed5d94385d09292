"""Stands for a whole agent as a driver, and starts a fresh process tree for each incarnation."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..._kernel.verdicts import Misuse
from ..._services.mcp.fake import SERVER_NAME
from ..child.children import REAPER
from ..driver import Driver, TurnDriver, validate
from ..incarnation import Incarnation, Launcher
from ..process import Process
from .home import Home
from .program import Program
from .recipe import ACP, Recipe
from .turn import Disguise

MAX_ATTEMPTS = 50
"""Agents stack retries up to some thirty attempts, and the author of a recipe need not know how many."""


def driver_for(recipe: Recipe, features: Collection[str], **attributes: Any) -> type[Driver]:
    """A class with the agent's declarations. Its methods are never run. What the recipe declares, stands.

    It cannot declare ``mcp``, which says whether the agent is given tools at all.
    """

    async def run(self: TurnDriver, prompt: str, caller: object = None) -> None: ...
    async def cancel(self: TurnDriver) -> None: ...
    async def shutdown(self: TurnDriver) -> None: ...

    given = {"mcp"} & {*features} | ({"events"} if recipe.kind is ACP else set())
    members = {
        "run": run,
        "cancel": cancel,
        "shutdown": shutdown,
        "tool_server": lambda self: SERVER_NAME,
        "max_attempts": MAX_ATTEMPTS,
        **attributes,
        **recipe.attributes,
        "features": frozenset({*recipe.attributes.get("features", features)} - {"mcp"} | given),
    }
    driver: type[Driver] = type(recipe.name, (TurnDriver,), members)
    validate(driver)
    if "replicas" in driver.features:
        raise Misuse(f"{recipe.name}: a whole agent is judged as one process. Leave 'replicas' out.")
    return driver


class ByRecipe(Launcher):
    is_remote = True

    def __init__(
        self, driver: type[Driver], recipe: Recipe, program: type[Program], disguise: Disguise | None = None
    ) -> None:
        super().__init__(driver)
        self._recipe, self._program, self._disguise = recipe, program, disguise
        self._home_of: object = None

    @property
    def takes_a_timeout(self) -> bool:
        return not self._recipe.placeholders().isdisjoint({"timeout", "timeout_ms"})

    def launch(self, incarnation: Incarnation) -> Process:
        around = incarnation.around
        if self._home_of is not around:
            self._home, self._home_of = Home(self._recipe, around), around
            REAPER.tell(f"={around.folder().parent}")
        return self._program(incarnation, self._recipe, self._home, self._disguise)
