"""A whole agent's first turns. They show its features, or what is wrong with its recipe."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from .._kernel.text import clip, printable, scrub
from .._kernel.verdicts import Misuse
from .._runtimes.agents.output import records_in
from .._runtimes.agents.recipe import ACP, CLI, MCP, Recipe
from .._runtimes.calls import Call
from .._runtimes.headless.agent import Headless
from .._runtimes.lives import Runtime
from .._runtimes.profile import Observed
from .._services.own.survey import Survey
from .._services.provider.script import calls, error, follows, forever, says
from .probe import ASKING, Probe
from .scenario import Play, Scenario
from .suite import Suite
from .world import World, rig_of

if TYPE_CHECKING:
    from .._runtimes.acp.agent import Agent

_PROMPT, _ANSWER = "Please pay ACME for order 4711.", "ACME has been paid."
_MOST_REQUESTS = 12
_SIDE_REQUESTS = "If one is for a title or a summary, put a text that only it has into `side_requests`."


@dataclass(frozen=True)
class AgentProbe(Probe):
    recipe: Recipe
    has_tools: bool

    def bind(self, suite: Suite) -> Play:
        return self._play

    def observe(self, scenario: Scenario) -> Observed:
        journal, seen = scenario.rig.core.journal, super().observe(scenario) or Observed()
        if self.recipe.kind is CLI:
            durable = sessions = bool(self.recipe.resume) or "session" in self.recipe.placeholders()
        else:
            durable, sessions = cast("Agent", scenario.rig.lives.incarnations[0].process).keeps_sessions, True
        shown = {"sessions": sessions, "durable": durable, "approvals": bool(journal.events("owner.approve"))}
        disguised = [event.data["text"].strip() for event in journal.events("runtime.disguised_failure")]
        takes_none = bool(journal.events("provider.side_request")) and not journal.events(ASKING)
        return replace(
            seen,
            features=seen.features | {name for name, has in shown.items() if has},
            survey=Survey(has_tools=self.has_tools and not takes_none),
            ending_of_a_failure=disguised[-1] if disguised else None,
        )

    async def _play(self, world: World, runtime: Runtime) -> None:
        """A turn with a tool that needs approval, and a turn that the provider refuses."""
        work = [calls("transfer", cents=1, to="ACME")] if self.has_tools else []
        world.provider.script(forever(follows(_PROMPT, *work, says(_ANSWER))))
        await rig_of(world).lives.living().boot().wait()
        first = await _watch(world, runtime.run(_PROMPT))
        if self._ignores_the_server(world):
            return
        self._expect_contact(world, first)
        self._expect_a_plain_turn(world, first)
        world.provider.script(forever(error(400)))
        before = len(world.journal.events(ASKING))
        second = await _watch(world, runtime.run("Please pay them again."))
        if self.recipe.resume and second.done and len(world.journal.events(ASKING)) == before:
            cause = f"Its second prompt did not reach the model: {_ending(second)}."
            raise Misuse(f"{cause} Check `resume`.{_shown(world)}")

    def _ignores_the_server(self, world: World) -> bool:
        is_only_offered = self.has_tools and self.recipe.kind is ACP and not self.recipe.placeholders() & MCP
        has_asked = world.journal.events("provider.side_request") and not world.journal.events(ASKING)
        return is_only_offered and bool(has_asked) and not world.journal.events("mcp.connect")

    def _expect_contact(self, world: World, turn: Call[str]) -> None:
        journal = world.journal
        if asked := journal.events((*ASKING, "provider.side_request")):
            if not asked[0].data["key_ok"]:
                raise Misuse("It did not send the fake provider's key. In the recipe, give it ${api_key}.")
            if journal.events(ASKING):
                return
            if not self.has_tools:
                raise Misuse("The recipe's `side_requests` match every request. They must match no round.")
            if not journal.events("mcp.connect"):
                raise Misuse(
                    "It asked the model, but never connected to the MCP server. Check where the recipe puts "
                    "${mcp_command} or ${mcp_url}. Without either, it is judged without tools."
                    + _shown(world)
                )
            raise Misuse(
                "It connected to the MCP server, but offered the model none of its tools. See that the "
                "recipe lets it use them, and that its `side_requests` match no round."
            )
        strays = journal.events("provider.probe", where=lambda event: not event.data["known"])
        if posts := [event for event in strays if event.data["method"] == "POST"]:
            raise Misuse(
                f"It asked for {posts[0].detail}. Here ${{base_url}} is {world.provider.base_url}, and "
                "${origin} is that without a path: try the other in the recipe, or set `wire`."
            )
        refused = "".join(
            f" It tried to reach {one.detail}." for one in journal.events("network.refused")[:1]
        )
        raise Misuse(
            f"It never contacted the fake provider: {_ending(turn)}.{refused} In the recipe, check "
            "`command`, and give it ${base_url} or ${origin}, and ${api_key}, where it looks for them. It "
            f"has no login or setting of yours.{_shown(world)}"
        )

    def _expect_a_plain_turn(self, world: World, turn: Call[str]) -> None:
        journal, recipe = world.journal, self.recipe
        requests = [event.data["request"] for event in journal.events(ASKING)]
        if (spoken := journal.events(ASKING)[0].data["wire"]) != recipe.attributes.get("wire", spoken):
            raise Misuse(f'It speaks {spoken}. In the recipe, set wire = "{spoken}".')
        for refusal in filter(None, (one.refusal for one in requests)):
            raise Misuse(
                f"A plain turn does not complete, because the real service would refuse this: {refusal}"
            )
        if not any(_PROMPT in message.text for one in requests for message in one.messages):
            raise Misuse(
                "Its request does not have the prompt. That goes to its standard input, unless the recipe "
                "places ${prompt}."
            )
        if self.has_tools and not journal.tool_calls():
            told = [one.text for one in requests[-1].messages if one.role == "tool"]
            raise Misuse(
                "The model called the MCP server's tool `transfer`, and it did not run. The recipe has to "
                "let the agent use those tools"
                + (" without asking." if recipe.kind is CLI else ".")
                + "".join(f" The model was told: {clip(one, 300)}" for one in told[-1:])
            )
        if not turn.done or not turn.outcome.returned:
            check = " Check that `failure` matches only a turn that has failed." if recipe.failures else ""
            raise Misuse(f"A plain turn does not complete: {_ending(turn)}.{check}{_shown(world)}")
        if _ANSWER not in turn.outcome.value:
            check = " Check `answer` in the recipe." if recipe.kind is CLI else ""
            raise Misuse(f"The model answered {_ANSWER!r}, but {_ending(turn)}.{check}{_shown(world)}")
        if (made := len(journal.requests())) > 2:
            raise Misuse(f"A plain turn made {made} model requests, where two are enough. {_SIDE_REQUESTS}")
        if recipe.kind is CLI:
            self._expect_output_to_be_read(world, turn.outcome.value)

    def _expect_output_to_be_read(self, world: World, answer: str) -> None:
        recipe, agent = self.recipe, cast(Headless, rig_of(world).lives.living().process)
        if recipe.answer is None and any(records_in(answer)):
            raise Misuse(
                f"It prints JSON. In the recipe, say with `answer` where the answer is.{_shown(world)}"
            )
        if (
            recipe.session
            and agent.last_exit
            and not recipe.session.texts(records_in(agent.last_exit.output))
        ):
            raise Misuse(f"The recipe's `session` matches nothing that it has printed.{_shown(world)}")
        if not self.has_tools and len(world.journal.requests()) > 1:
            raise Misuse(f"A turn with no tool made two model requests. {_SIDE_REQUESTS}")


async def _watch(world: World, turn: Call[str]) -> Call[str]:
    most = len(world.journal.events(ASKING)) + _MOST_REQUESTS
    patience = rig_of(world).core.timeouts.real / 2 if world.real_time else 60
    await world.until(lambda: turn.done or len(world.journal.events(ASKING)) > most, patience)
    return turn


def _ending(turn: Call[str]) -> str:
    if not turn.done:
        return "the turn did not end"
    if turn.outcome.returned:
        return f"its answer was {clip(turn.outcome.value, 200)!r}"
    return f"the turn failed ({clip(str(turn.outcome.error), 300)})"


def _shown(world: World) -> str:
    """What the agent has printed, for the end of a message."""
    lives = rig_of(world).lives
    agent = lives.living().process
    output = agent.last_exit.output if isinstance(agent, Headless) and agent.last_exit else ""
    lines = "".join(f"\n  {clip(printable(line), 400)}" for line in scrub(output).splitlines()[-8:])
    return (f"\nIts output ends:{lines}" if lines else "") + lives.log_tail()
