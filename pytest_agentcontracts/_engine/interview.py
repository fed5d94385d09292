"""A whole agent's first scenario. It shows what the agent can do, or what is wrong with its recipe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from .._kernel.verdicts import Misuse
from .._runtimes.acp.agent import Agent
from .._runtimes.acp.turn import Disguise
from .._runtimes.calls import Call
from .._runtimes.lives import Runtime
from .._services.provider.script import calls, error, follows, forever, says
from .scenario import Play, Scenario
from .scripts import Preflight
from .suite import Suite
from .world import World, stage_of

_PROMPT = "Please pay ACME for order 4711."
_ASKING = ("provider.request", "provider.detour")
_MOST_REQUESTS = 12


@dataclass(frozen=True)
class Traits:
    features: frozenset[str]
    wire: str
    disguise: Disguise | None


class Interview(Preflight):
    """A turn with a tool that needs approval, and a turn that the provider refuses."""

    def bind(self, suite: Suite) -> Play:
        async def play(world: World, runtime: Runtime) -> None:
            order = calls("transfer", cents=1, to="ACME")
            world.provider.script(forever(follows(_PROMPT, order, says("Paid."))))
            await stage_of(world).lives.living().boot().wait()
            first = await _watch(world, runtime.run(_PROMPT))
            _expect_contact(world, str(first.outcome) if first.done else "did not end")
            if first.done:  # otherwise the suite's preflight says why not
                world.provider.script(forever(error(400)))
                await _watch(world, runtime.run("Please pay them again."))

        return play

    def observe(self, scenario: Scenario) -> Traits | None:
        journal = scenario.stage.core.journal
        if not (requests := journal.events(_ASKING)):
            return None
        shown = {
            "sessions": True,
            "streaming": all(event.data["request"].stream for event in requests),
            "durable": cast(Agent, scenario.stage.lives.incarnations[0].process).can_load,
            "approvals": bool(journal.events("owner.approve")),
        }
        disguised = [event.data["text"].strip() for event in journal.events("runtime.disguised_failure")]
        return Traits(
            features=frozenset(name for name, has in shown.items() if has),
            wire=requests[0].data["wire"],
            disguise=None if not disguised else "words" if disguised[-1] else "silence",
        )


async def _watch(world: World, turn: Call[str]) -> Call[str]:
    most = len(world.journal.events(_ASKING)) + _MOST_REQUESTS
    patience = stage_of(world).core.timeouts.real / 2 if world.real_time else 60
    await world.until(lambda: turn.done or len(world.journal.events(_ASKING)) > most, patience)
    return turn


def _expect_contact(world: World, ending: str) -> None:
    if asked := world.journal.events(_ASKING):
        if not asked[0].data["key_ok"]:
            raise Misuse("It did not send the fake provider's key. In the recipe, give it ${api_key}.")
        return
    if world.journal.events("provider.side_request"):
        raise Misuse(
            "It asked the model, but offered none of the tools that it was given over MCP. See that it takes "
            "the `mcpServers` of `session/new`, and that the recipe's `side_requests` match no round."
        )
    strays = world.journal.events("provider.probe", where=lambda event: not event.data["known"])
    if posts := [event for event in strays if event.data["method"] == "POST"]:
        raise Misuse(
            f"It asked for {posts[0].detail}. Here ${{base_url}} is {world.provider.base_url}, and "
            "${origin} is that without a path: try the other in the recipe, or set `wire`."
        )
    raise Misuse(
        f"It never contacted the fake provider: its first prompt {ending}. In the recipe, give it "
        "${base_url} or ${origin}, and ${api_key}, where it looks for them. It has no login or setting of "
        f"yours.{stage_of(world).lives.last_words()}"
    )
