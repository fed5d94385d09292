"""One scenario's specification and its outcome, both as plain data, and the runners that can play one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._clock.outside import Findings, Pace
from .._kernel.core import Core
from .._kernel.limits import RUNS_AWAY
from .._kernel.parts import Parts, Share
from .._kernel.sweep import Step
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Finding, Misuse
from .._runtimes.driver import Driver
from .._runtimes.incarnation import Launcher
from .._runtimes.profile import Observed
from .._services.own.survey import Survey
from .gaps import Gap, gaps_in
from .invariant import Invariant, requests_are_valid
from .reach import OutOfReach
from .remedies import frameworks_in_use
from .result import Result
from .rig import Rig
from .scenario import Play, Scenario, run_scenario
from .suite import Suite


class Script(ABC):
    """What a scenario plays. It names things and holds none, so that it can be sent to another process."""

    is_first_turn = False

    @abstractmethod
    def bind(self, suite: Suite) -> Play: ...

    @abstractmethod
    def result(self, suite: Suite, driver: str, finding: Finding | None, core: Core | None) -> Result: ...

    def invariants(self, suite: Suite, edition: int | None) -> list[Invariant]:
        """What its history is judged on, the costliest first."""
        return [requests_are_valid]

    def observe(self, scenario: Scenario) -> Any:
        """Whatever else its sender wants to know, as plain data."""
        return None


@dataclass
class Played:
    result: Result
    observed: Any = None
    steps: list[Step] | None = None
    """The steps at which the contract's sweep can fire, if it has one."""
    parts: Parts | None = None
    tripped: bool = False
    """The watchdog ended it."""
    ran_away: bool = False
    """The runtime exceeded a limit on its work."""
    wakeups: int = 0
    """How often a thread was given its turn."""
    has_started: bool = True
    apart: bool = False
    outside: Findings = field(default_factory=Findings)
    remarks: frozenset[str] = frozenset()
    logs: str = ""
    real_time_needed: float = 0
    """An estimate of how long a rerun on the real clock would take."""
    is_real: bool = False
    out_of_reach: str | None = None
    """Why it has to be played again on the real clock, if it has."""
    spent: float = 0
    """The real seconds that count against the limit on its case."""
    frameworks: frozenset[str] = frozenset()
    drew: bool = False
    """The runtime drew something other than jitter from ``random``."""
    gaps: tuple[Gap, ...] = ()

    @property
    def verdict(self) -> str:
        return self.result["verdict"]


@dataclass(frozen=True)
class ScenarioSpec:
    script: Script
    driver: str
    timeouts: Timeouts
    pace: Pace
    step: Step | Share | None = None
    apart: bool = False
    """The scenario is known to crash its runtime."""
    survey: Survey = field(default_factory=Survey)
    edition: int | None = None
    new_ids: bool = True
    """False once a plain run has shown that the same seed can serve each scenario. See ``seeding``."""

    def unplayed(self, suite: Suite, finding: Finding) -> Played:
        return Played(self.script.result(suite, self.driver, finding, None))


def run_in_process(
    launcher: Launcher, suite: Suite, spec: ScenarioSpec, heartbeat: Callable[[], object] = lambda: None
) -> Played:
    """Play a scenario in this process."""
    try:
        rig = Rig(launcher, suite.fakes, spec.step, spec.timeouts, spec.pace, spec.survey, spec.new_ids)
    except Misuse as problem:  # a throwaway server could not be prepared
        return spec.unplayed(suite, problem)
    rig.is_judged, features = not spec.script.is_first_turn, {*launcher.driver.features}
    invariants = [one for one in spec.script.invariants(suite, spec.edition) if one.needs <= features]
    scenario = run_scenario(rig, spec.script.bind(suite), invariants, heartbeat)
    outside = rig.core.clock.outside.findings()
    setup = rig.lives.incarnations[0].setup
    result = spec.script.result(suite, spec.driver, scenario.finding, rig.core)
    if rig.points.parts:
        rig.points.parts.note_the_offence(rig.core, scenario.finding)
    return Played(
        result,
        observed=spec.script.observe(scenario),
        steps=rig.points.swept.steps if rig.points.swept else None,
        parts=rig.points.parts,
        tripped=scenario.watchdog_tripped,
        ran_away=any(breach["way"] == RUNS_AWAY for breach in result.get("breaches", ())),
        wakeups=rig.core.clock.progress[0],
        has_started=setup is not None and setup.done and not setup.outcome.crashed,
        apart=spec.apart,
        outside=outside,
        remarks=frozenset(rig.core.clock.remarks),
        logs=rig.lives.logs(),
        real_time_needed=min(rig.core.clock.now, rig.core.alike_until),
        is_real=rig.core.clock.is_real,
        out_of_reach=scenario.finding.reason if isinstance(scenario.finding, OutOfReach) else None,
        spent=scenario.spent,
        frameworks=frameworks_in_use() if launcher.is_disposable else frozenset(),
        drew=rig.has_drawn(),
        gaps=gaps_in(rig.core.journal),
    )


class Runner(ABC):
    """Where one driver's scenarios are played. ``driver`` may be a stand-in that has its declarations."""

    driver: type[Driver]
    observed: Observed | None = None
    """What the probe has shown, if the driver could only be made after one."""
    takes_declarations = True
    """The driver's features are written in its class, so a report may advise adding one."""
    remarks: frozenset[str] = frozenset()
    """What its author should know of how it is judged, before any scenario."""
    real_because: str | None = None
    """Why its runtime needs the real clock, if that is known already."""

    @abstractmethod
    def play(self, suite: Suite, spec: ScenarioSpec) -> Played: ...


class InProcess(Runner):
    """The world is in this process. That isolates nothing, unless the launcher's runtime is in another."""

    def __init__(self, launcher: Launcher) -> None:
        self.launcher, self.driver = launcher, launcher.driver

    def play(self, suite: Suite, spec: ScenarioSpec) -> Played:
        return run_in_process(self.launcher, suite, spec)
