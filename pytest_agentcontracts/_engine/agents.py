"""A whole agent, whose first session shows what it can do."""

from __future__ import annotations

from dataclasses import replace

from .._clock.outside import Pace
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse
from .._runtimes.acp.launcher import OverAcp, driver_for
from .._runtimes.acp.recipe import Recipe
from .confirming import Confirmer
from .interview import Interview
from .suite import LOCAL, Suite
from .venue import Here, Order


def timeouts_for(recipe: Recipe, timeouts: Timeouts) -> Timeouts:
    if not recipe.real_limit:
        return timeouts
    return replace(timeouts, real=recipe.real_limit, case=max(timeouts.case, 4 * recipe.real_limit))


class AgentVenue(Here):
    """Plays an ACP agent's scenarios. Making one starts the agent, so that a bad recipe gets one message."""

    takes_declarations = False

    def __init__(self, recipe: Recipe, timeouts: Timeouts) -> None:
        driver = driver_for(recipe, {"sessions", "approvals"})
        first = Confirmer(Here(OverAcp(driver, recipe)))
        order = Order(Interview(), recipe.name, timeouts, Pace())
        played = first.once(Suite(LOCAL, driver=driver, contracts=[]), order)
        if (traits := played.observed) is None or played.verdict == "error":
            message = played.result["message"]
            raise Misuse(message if recipe.name in message[:100] else f"{recipe.name}: {message}")
        super().__init__(
            OverAcp(driver_for(recipe, traits.features, wire=traits.wire), recipe, traits.disguise)
        )
        self.real_because = first.real_because
