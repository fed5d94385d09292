"""Judges one driver: checks its wiring once, then runs contracts and their sweeps."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable
from dataclasses import replace

from .._clock.outside import Lessons, Pace
from .._kernel.parts import Share
from .._kernel.sweep import Step
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Finding, Inconclusive, Misuse, Unsupported, unknown
from .._runtimes.driver import Driver
from .._runtimes.incarnation import Launcher, OnThreads
from .._runtimes.profile import Observed, Profile
from .confirming import Confirmer
from .contract import Contract
from .gaps import deciding, stopping
from .packing import at_step, played_in_parts
from .probe import probe
from .remedies import with_disconnects, with_remedies
from .result import Result, clean, fails_its_own_check, joined
from .runner import InProcess, Played, Runner, ScenarioSpec, Script
from .scripts import Case, Preflight
from .suite import Suite

_GRAVITY = ("passed", "unsupported", "inconclusive", "violated", "error")
"""The verdict of a sweep is the gravest of its steps'."""

_UNSEEN_STORE = (
    "It needs a store that can be made to fail: Postgres or Redis in `upstreams`, or for an `app`, SQLite in "
    "${tmp_path}. A plain turn used none."
)


class Miswired(Misuse):
    """The preflight failed, so no contract of the suite was run."""


class Judge:
    """Given a class or a launcher in place of a runner, it plays the scenarios in this process."""

    def __init__(
        self,
        runtime: type[Driver] | Launcher | Runner,
        timeouts: Timeouts | None = None,
        name: str | None = None,
        edition: int | None = None,
    ) -> None:
        if not isinstance(runtime, Runner):
            runtime = InProcess(runtime if isinstance(runtime, Launcher) else OnThreads(runtime))
        self.runner, self.driver = runtime, runtime.driver
        self._confirmer = Confirmer(runtime)
        self.name = name or self.driver.__name__
        self.timeouts, self.edition = timeouts or Timeouts(), edition
        self.remarks = set(runtime.remarks)
        """What the clock has done to the runtime that its author should know."""
        self._preflights: dict[object, Played] = {}

    @property
    def features(self) -> frozenset[str]:
        """The features by which the driver is judged: those it declares, and those the probe shows."""
        return self._profile(with_streaming=True).features

    def _profile(self, *, with_streaming: bool = False) -> Profile:
        """The probe costs a scenario, so it is played only once something depends on it."""
        declared = Profile(self.driver)
        may_stream = with_streaming and declared.has_turns and "streaming" not in declared.features
        observed = self._observed if declared.needs_a_survey or may_stream else None
        return Profile(self.driver, observed) if isinstance(observed, Observed) else declared

    @functools.cached_property
    def _observed(self) -> Observed | Misuse:
        try:
            return self.runner.observed or probe(self._confirmer, self.driver, self.name, self.timeouts)
        except Misuse as problem:
            return problem

    def _order(
        self, script: Script, pace: Pace, step: Step | Share | None = None, apart: bool = False
    ) -> ScenarioSpec:
        survey = (self.runner.observed or self._profile().observed).survey
        return ScenarioSpec(script, self.name, self.timeouts, pace, step, apart, survey, self.edition)

    def play(
        self, suite: Suite, script: Script, step: Step | Share | None = None, *, apart: bool = False
    ) -> Played:
        """Play a scenario, and again if its verdict needs confirming."""
        preflight = self._preflights.get((suite.preflight, suite.fakes))
        lessons = preflight.outside.lessons if preflight else Lessons()
        new_ids = preflight is not None and preflight.drew
        spec = replace(self._order(script, Pace(lessons), step, apart), new_ids=new_ids)
        played = self._confirmer.confirmed(suite, spec)
        self.remarks |= played.remarks
        # Another kind of runtime may probe any path to see whether the provider is up, and a 404 says so.
        gaps = played.gaps if Profile(self.driver).has_turns else ()
        if gap := deciding(gaps, preflight.gaps if preflight else ()):
            result = script.result(suite, self.name, gap.finding(), None)
            return replace(played, result=result | {"timeline": played.result["timeline"]})
        return played

    def obstacle(
        self, suite: Suite, contract: Contract | None = None, case: str | None = None
    ) -> Finding | None:
        """Why this cannot be judged at all, if it cannot."""
        needs, unless = (contract.needs_of(case), contract.unless) if contract else (frozenset(), frozenset())
        in_question = suite.needs | needs | unless
        profile = self._profile(with_streaming="streaming" in in_question)
        features = profile.features
        missing = (suite.needs | needs) - features
        if "store" in suite.needs | needs and missing <= {"store"} and self._has_an_unseen_store:
            return Unsupported(_UNSEEN_STORE)
        if missing:
            lacks = "The driver does not declare" if self.runner.takes_declarations else "The agent lacks"
            return Unsupported(f"{lacks} {_features(missing)}.")
        if declared := unless & features:
            has = "The driver declares" if self.runner.takes_declarations else "The agent has"
            return Unsupported(f"{has} {_features(declared)}.")
        if profile.needs_a_survey and isinstance(self._observed, Misuse):
            return Miswired(str(self._observed))
        preflight = self._preflight(suite)
        message = preflight.result["message"]
        if preflight.verdict != "passed" and (gap := stopping(preflight.gaps)):
            return gap.finding()
        if preflight.tripped and not preflight.has_started:
            return Miswired(f"The driver's setup did not finish.\n{message}")
        if preflight.tripped and preflight.verdict != "violated":
            return Miswired(f"It did not finish a plain run.\n{message}")
        return Miswired(message) if preflight.verdict == "error" else None

    @property
    def _has_an_unseen_store(self) -> bool:
        """A service's store is found by watching it, so no declaration would help."""
        profile = self._profile()
        is_surveyed = profile.is_service and isinstance(self._observed, Observed)
        return is_surveyed and "durable" in profile.features and not profile.observed.survey.uses_a_store

    def _preflight(self, suite: Suite) -> Played:
        key = (suite.preflight, suite.fakes)
        if key not in self._preflights:
            spec = self._order(Preflight(), Pace(careful=True, learning=True))
            self._preflights[key] = self._confirmer.once(suite, spec)
        return self._preflights[key]

    def judge(
        self,
        suite: Suite,
        contract: Contract,
        case: str | None,
        only: str | None = None,
        *,
        every_step: bool = False,
    ) -> Result:
        """``only`` names the one step of a sweep to run.

        A sweep ends at the first step that fails a check of the contract's own. With ``every_step`` it goes
        on, to find the other checks that fail. A baseline needs those, or its entry for one step would hide
        a worse failure at a later one.
        """
        script = Case(f"{suite.name}.{contract.name}", case)
        if (obstacle := self.obstacle(suite, contract, case)) is not None:
            return script.result(suite, self.name, obstacle, None)
        if (preflight := self._preflight(suite)).tripped:
            return _with_verdict_of(preflight.result, script.result(suite, self.name, None, None))
        self._confirmer.begin_case()
        played, count = self._gravest(suite, script, only, every_step)
        if played.verdict != "passed" and played.logs:
            print(clean(played.logs[-4000:]), file=sys.stderr)  # pytest shows this with the failure
        result = with_remedies(played.result, played.frameworks | preflight.frameworks, self.driver)
        result = with_disconnects(result, self.driver)
        return result | {"scenarios": count}

    def _gravest(self, suite: Suite, script: Case, only: str | None, every_step: bool) -> tuple[Played, int]:
        """The scenario that gives the verdict, with all that any step has broken, and the number played."""
        plain, count = self.play(suite, script), 1

        def play(step: Step | Share) -> Played:
            nonlocal count
            count += 1
            return self.play(
                suite, script, step, apart=plain.apart or (isinstance(step, Step) and step.crashes)
            )

        def instead(problem: Finding) -> Played:
            result = script.result(suite, self.name, problem, None)
            return replace(plain, result=result | {"timeline": plain.result["timeline"]})

        worst: Played | None = None
        scenarios: Iterable[Played] = ()
        goes_on = plain.verdict == "passed" or (plain.verdict == "violated" and not _ends_a_sweep(plain))
        if plain.parts and only is None:
            scenarios = played_in_parts(plain, play, instead)
        elif plain.parts and only and (share := Share.named(only)).first in plain.parts.names:
            worst = at_step(play(share), share)
        elif plain.parts:
            worst = instead(unknown("step", only, plain.parts.names))
        elif plain.steps and goes_on:
            steps = [step for step in plain.steps if only in (None, str(step))]
            worst = plain if steps else instead(unknown("step", only, map(str, plain.steps)))
            scenarios = (at_step(play(step), step) for step in steps)
        elif plain.steps == [] and plain.verdict == "passed":
            worst = instead(Inconclusive("The runtime took no step at which the sweep's fault could fire."))
        for played in scenarios:
            worst = _worse(worst, played) if worst else played
            is_out_of_time = played.tripped and self._confirmer.spent >= self.timeouts.case
            if is_out_of_time or _ends_a_sweep(played, every_step=every_step):
                break
        return worst or plain, count


def _ends_a_sweep(played: Played, *, every_step: bool = False) -> bool:
    """A broken invariant does not, or a fault that shows in every scenario would hide the contract's own."""
    if played.verdict == "error" or (played.tripped and played.verdict != "inconclusive"):
        return True  # each step that trips the watchdog would take the whole allowance
    return not every_step and fails_its_own_check(played.result)


def _worse(earlier: Played, later: Played) -> Played:
    if earlier.verdict == later.verdict == "violated":
        result = joined(earlier.result, later.result)
        return replace(earlier if result["step"] == earlier.result["step"] else later, result=result)
    both = earlier, later
    if {one.verdict for one in both} == {"violated", "inconclusive"}:
        # A `should` that fails no run must not hide a verdict that would.
        violated, undecided = both if earlier.verdict == "violated" else (later, earlier)
        is_mild = violated.result["level"] == "should" and not fails_its_own_check(violated.result)
        return undecided if is_mild else violated
    return max(both, key=lambda one: _GRAVITY.index(one.verdict))


def _with_verdict_of(spun: Result, result: Result) -> Result:
    """A runtime that spins when nothing goes wrong would spin in each contract, for the whole allowance."""
    message = f"{spun['message']}\nThat was in a plain run, before this contract's incident."
    result |= {"verdict": spun["verdict"], "message": message, "timeline": spun["timeline"], "scenarios": 1}
    if "breaches" in spun:
        first = spun["breaches"][0] | {"message": message, "level": result["level"], "rule": result["rule"]}
        result |= {"check": spun["check"], "breaches": [first], "invariants": []}
    return result


def _features(names: frozenset[str] | set[str]) -> str:
    return ("the feature " if len(names) == 1 else "the features ") + ", ".join(map(repr, sorted(names)))
