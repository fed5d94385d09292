"""The probe: a runtime's first turns, which show what its driver does not declare. See ``Profile``.

No verdict comes of it. It shows whether the runtime streams, and what its own tools do. A whole agent,
which has no adapter to declare anything, gets the one in ``agent_probe``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._clock.outside import Pace
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse
from .._runtimes.driver import Driver
from .._runtimes.profile import Observed, Profile
from .._services.own.survey import Survey
from . import surveying
from .confirming import Confirmer
from .gaps import stopping
from .runner import ScenarioSpec
from .scenario import Play, Scenario
from .scripts import Preflight
from .suite import LOCAL, Suite

ASKING = ("provider.request", "provider.detour")


def probe(
    confirmer: Confirmer, driver: type[Driver], name: str, timeouts: Timeouts, agents_own: Probe | None = None
) -> Observed:
    """Raises ``Misuse`` if the runtime cannot be judged without what the probe has failed to show."""
    of_an_agent = agents_own is not None
    is_surveyed = Profile(driver).needs_a_survey and not of_an_agent
    spec = ScenarioSpec(
        agents_own or Probe(), name, timeouts, Pace() if of_an_agent else Pace(careful=True, learning=True)
    )
    found: list[Observed] = []
    for _ in range(2 if is_surveyed else 1):  # twice shows which of its tools' results are always the same
        played = confirmer.once(Suite(LOCAL, driver=driver, contracts=[]), spec)
        has_failed = played.verdict == "error" or (is_surveyed and played.verdict != "passed")
        if (is_surveyed or of_an_agent) and (has_failed or played.observed is None):
            if stopping(played.gaps):  # the preflight meets it too, and names it for each case
                return played.observed or Observed()
            raise Misuse(played.result["message"])
        found.append(played.observed or Observed())  # if a plain driver is miswired, its preflight says how
    return replace(found[-1], survey=surveying.agreed(found[0].survey, found[-1].survey))


@dataclass(frozen=True)
class Probe(Preflight):
    def bind(self, suite: Suite) -> Play:
        return surveying.play

    def observe(self, scenario: Scenario) -> Observed | None:
        rig, journal = scenario.rig, scenario.rig.core.journal
        requests = journal.events(ASKING)
        is_surveyed = rig.profile.needs_a_survey and not scenario.finding
        survey = surveying.survey_of(rig) if is_surveyed else Survey()
        # A tool may ask the model for something by itself, and need not stream that.
        rounds = requests[:1] if rig.profile.own_tools else requests
        shown = {
            "streaming": bool(rounds) and all(event.data["request"].stream for event in rounds),
            # A real database behind the proxy is a store on which faults can fire, as ``world.store`` is.
            "store": survey.uses_a_database and "durable" in rig.profile.features,
        }
        return Observed(
            features=frozenset(name for name, has in shown.items() if has),
            survey=survey,
            wire=requests[0].data["wire"] if requests else None,
        )
