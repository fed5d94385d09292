"""A whole agent, whose first session shows what it can do."""

from __future__ import annotations

from dataclasses import replace

from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse
from .._runtimes.acp.launcher import OverAcp, driver_for
from .._runtimes.acp.recipe import Recipe
from .._runtimes.acp.turn import Disguise
from .._wires import DEFAULT
from .confirming import Confirmer
from .probe import probe
from .runner import InProcess


def timeouts_for(recipe: Recipe, timeouts: Timeouts) -> Timeouts:
    if not recipe.real_limit:
        return timeouts
    return replace(timeouts, real=recipe.real_limit, case=max(timeouts.case, 4 * recipe.real_limit))


class AgentRunner(InProcess):
    """Plays an ACP agent's scenarios. Making one starts the agent, so that a bad recipe gets one message."""

    takes_declarations = False

    def __init__(self, recipe: Recipe, timeouts: Timeouts) -> None:
        driver = driver_for(recipe, {"sessions", "approvals"})
        first = Confirmer(InProcess(OverAcp(driver, recipe)))
        try:
            seen = probe(first, driver, recipe.name, timeouts, of_an_agent=True)
        except Misuse as problem:
            message = str(problem)
            raise Misuse(message if recipe.name in message[:100] else f"{recipe.name}: {message}") from None
        words = seen.ending_of_a_failure
        disguise: Disguise | None = None if words is None else "words" if words else "silence"
        super().__init__(
            OverAcp(driver_for(recipe, seen.features, wire=seen.wire or DEFAULT), recipe, disguise)
        )
        self.observed = seen
        self.real_because = first.real_because
