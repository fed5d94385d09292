"""The probe: a runtime's first turns, which show what its driver does not declare. See ``Profile``.

No verdict comes of it. It shows whether the runtime streams, what its own tools do, and for a whole agent,
which has no adapter to declare anything, all of its features or what is wrong with its recipe.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from .._clock.outside import Pace
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse
from .._runtimes.calls import Call
from .._runtimes.driver import Driver
from .._runtimes.lives import Runtime
from .._runtimes.profile import Observed, Profile
from .._services.own.survey import Survey
from .._services.provider.script import calls, error, follows, forever, says
from . import surveying
from .confirming import Confirmer
from .gaps import stopping
from .runner import ScenarioSpec
from .scenario import Play, Scenario
from .scripts import Preflight
from .suite import LOCAL, Suite
from .world import World, rig_of

if TYPE_CHECKING:
    from .._runtimes.acp.agent import Agent

_PROMPT = "Please pay ACME for order 4711."
_ASKING = ("provider.request", "provider.detour")
_MOST_REQUESTS = 12


def probe(
    confirmer: Confirmer, driver: type[Driver], name: str, timeouts: Timeouts, *, of_an_agent: bool = False
) -> Observed:
    """Raises ``Misuse`` if the runtime cannot be judged without what the probe has failed to show."""
    is_surveyed = Profile(driver).needs_a_survey and not of_an_agent
    spec = ScenarioSpec(
        Probe(of_an_agent), name, timeouts, Pace() if of_an_agent else Pace(careful=True, learning=True)
    )
    found: list[Observed] = []
    for _ in range(2 if is_surveyed else 1):  # twice shows which of its tools' results are always the same
        played = confirmer.once(Suite(LOCAL, driver=driver, contracts=[]), spec)
        has_failed = played.verdict == "error" or (is_surveyed and played.verdict != "passed")
        if (is_surveyed or of_an_agent) and (has_failed or played.observed is None):
            if stopping(played.gaps):  # the preflight meets it too, and names it for each case
                return Observed()
            raise Misuse(played.result["message"])
        found.append(played.observed or Observed())  # if a plain driver is miswired, its preflight says how
    return replace(found[-1], survey=surveying.agreed(found[0].survey, found[-1].survey))


@dataclass(frozen=True)
class Probe(Preflight):
    of_an_agent: bool

    def bind(self, suite: Suite) -> Play:
        return _play_an_agent if self.of_an_agent else surveying.play

    def observe(self, scenario: Scenario) -> Observed | None:
        rig, journal = scenario.rig, scenario.rig.core.journal
        requests = journal.events(_ASKING)
        if self.of_an_agent and not requests:
            return None
        is_surveyed = rig.profile.needs_a_survey and not self.of_an_agent and not scenario.finding
        survey = surveying.survey_of(rig) if is_surveyed else Survey()
        # A tool may ask the model for something by itself, and need not stream that.
        rounds = requests[:1] if rig.profile.own_tools else requests
        shown = {
            "streaming": bool(rounds) and all(event.data["request"].stream for event in rounds),
            # A real database behind the proxy is a store on which faults can fire, as ``world.store`` is.
            "store": survey.uses_a_database and "durable" in rig.profile.features,
        }
        if self.of_an_agent:
            agent = cast("Agent", rig.lives.incarnations[0].process)
            shown |= {
                "sessions": True,
                "durable": agent.can_load,
                "approvals": bool(journal.events("owner.approve")),
            }
        disguised = [event.data["text"].strip() for event in journal.events("runtime.disguised_failure")]
        return Observed(
            features=frozenset(name for name, has in shown.items() if has),
            survey=survey,
            wire=requests[0].data["wire"] if requests else None,
            ending_of_a_failure=disguised[-1] if disguised else None,
        )


async def _play_an_agent(world: World, runtime: Runtime) -> None:
    """A turn with a tool that needs approval, and a turn that the provider refuses."""
    spec = calls("transfer", cents=1, to="ACME")
    world.provider.script(forever(follows(_PROMPT, spec, says("Paid."))))
    await rig_of(world).lives.living().boot().wait()
    first = await _watch(world, runtime.run(_PROMPT))
    _expect_contact(world, str(first.outcome) if first.done else "did not end")
    if first.done:  # otherwise the suite's preflight says why not
        world.provider.script(forever(error(400)))
        await _watch(world, runtime.run("Please pay them again."))


async def _watch(world: World, turn: Call[str]) -> Call[str]:
    most = len(world.journal.events(_ASKING)) + _MOST_REQUESTS
    patience = rig_of(world).core.timeouts.real / 2 if world.real_time else 60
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
        f"yours.{rig_of(world).lives.log_tail()}"
    )
