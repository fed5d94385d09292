"""A whole agent, whose first session shows what it can do."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace

from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse
from .._runtimes.agents.launcher import ByRecipe, driver_for
from .._runtimes.agents.program import Program
from .._runtimes.agents.recipe import CLI, EXTRA, MCP, Recipe
from .._runtimes.agents.turn import Disguise
from .._runtimes.headless.agent import Headless
from .._runtimes.profile import Observed
from .._wires import DEFAULT
from .agent_probe import AgentProbe
from .confirming import Confirmer
from .probe import probe
from .runner import InProcess, Played, ScenarioSpec
from .suite import Suite

_WITHOUT_TOOLS = (
    "was judged without tools. If it can take them from an MCP server, put ${mcp_command} into its "
    "configuration in the recipe"
)

_RECIPES_WORDS = {
    r"\b([Tt]he) driver('s `?max_| declares)": r"\1 recipe\2",
    r"\b([Tt]he) driver speaks": r"\1 agent speaks",
    r"\bfor a driver with\b": "for an agent with",
    r"the event loop of an async driver": "an event loop that the harness can see",
    r"^run\(\)": "The turn",
    r"(?<= )run\(\)": "the turn",
    r" Pass its events on in the turn\.": "",
}


def for_a_recipe(text: str) -> str:
    """Contracts speak of a driver and its methods, which a recipe's user has never seen."""
    for pattern, words in _RECIPES_WORDS.items():
        text = re.sub(pattern, words, text)
    return text


def timeouts_for(recipe: Recipe, timeouts: Timeouts) -> Timeouts:
    if not recipe.real_limit:
        return timeouts
    return replace(timeouts, real=recipe.real_limit, case=max(timeouts.case, 4 * recipe.real_limit))


class AgentRunner(InProcess):
    """Plays a whole agent's scenarios. Making one starts the agent, so that a bad recipe gets one message."""

    takes_declarations = False

    def __init__(self, recipe: Recipe, timeouts: Timeouts) -> None:
        self._recipe, self._timeouts, self._program = recipe, timeouts, _program_for(recipe)
        has_tools = recipe.kind is not CLI or bool(recipe.placeholders() & MCP)
        seen = self._probe(has_tools=has_tools)
        if has_tools and not seen.survey.has_tools:  # it has ignored the server that ACP gave it
            seen = self._probe(has_tools=(has_tools := False))
        words = seen.ending_of_a_failure
        disguise: Disguise | None = None if words is None else "words" if words else "silence"
        features = seen.features | {"mcp"} if has_tools else seen.features
        driver = driver_for(recipe, features, wire=seen.wire or DEFAULT)
        super().__init__(ByRecipe(driver, recipe, self._program, disguise))
        self.observed = seen
        if not has_tools:
            self.remarks = frozenset({_WITHOUT_TOOLS})

    def play(self, suite: Suite, spec: ScenarioSpec) -> Played:
        played = super().play(suite, spec)
        for holder in (played.result, *played.result.get("breaches", ())):
            holder["message"], holder["rule"] = map(for_a_recipe, (holder["message"], holder["rule"]))
        return played

    def _probe(self, *, has_tools: bool) -> Observed:
        recipe, script = self._recipe, AgentProbe(self._recipe, has_tools)
        driver = driver_for(recipe, {"sessions", "approvals", *(["mcp"] if has_tools else [])})
        first = Confirmer(InProcess(ByRecipe(driver, recipe, self._program)))
        try:
            seen = probe(first, driver, recipe.name, self._timeouts, script)
        except Misuse as problem:
            message = str(problem)
            raise Misuse(message if recipe.name in message[:100] else f"{recipe.name}: {message}") from None
        self.real_because = first.real_because
        return seen


def _program_for(recipe: Recipe) -> type[Program]:
    if recipe.kind is CLI:
        return Headless
    try:
        from .._runtimes.acp.agent import Agent
    except ImportError as error:
        raise Misuse(
            f"--agent-acp needs the extra `acp` ({error}). Install the project with it, or run: "
            f"pip install {shlex.join(EXTRA)}"
        ) from None
    return Agent
