"""Judges one driver: checks its wiring once, then runs contracts and their sweeps."""

from __future__ import annotations

import sys
from dataclasses import replace

from .._kernel.sweep import Step
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Finding, Inconclusive, Misuse, Unsupported, unknown
from .._runtimes.driver import Driver
from .._runtimes.incarnation import Launcher, OnThreads
from .._runtimes.lives import Runtime
from .contract import Contract
from .result import Result, clean, make_result
from .scenario import Play, Scenario, run_scenario
from .stage import Stage
from .suite import Suite
from .world import World, stage_of

SPINNER_TIMEOUT = 0.3
"""The allowance for a runtime that has spun for the whole allowance on a plain turn already."""


class Miswired(Misuse):
    """The preflight failed, so no contract of the suite was run."""


class Judge:
    def __init__(
        self, runtime: type[Driver] | Launcher, timeouts: Timeouts | None = None, name: str | None = None
    ) -> None:
        self.launcher = runtime if isinstance(runtime, Launcher) else OnThreads(runtime)
        self.driver = self.launcher.driver
        self.name = name or self.driver.__name__
        self.timeouts = timeouts or Timeouts()
        self.miswired: dict[object, Miswired | None] = {}

    @property
    def features(self) -> frozenset[str]:
        """The features by which the driver is judged."""
        return frozenset(self.driver.features)

    def play(self, suite: Suite, play: Play, step: Step | None = None) -> Scenario:
        return run_scenario(Stage(self.launcher, suite.fakes, step, self.timeouts), play)

    def obstacle(self, suite: Suite, contract: Contract | None = None) -> Finding | None:
        """Why this cannot be judged at all, if it cannot."""
        features = self.features
        if missing := (suite.needs | (contract.needs if contract else set())) - features:
            return Unsupported(f"The driver does not declare {_features(missing)}.")
        if contract is not None and (declared := contract.unless & features):
            return Unsupported(f"The driver declares {_features(declared)}.")
        key = (suite.preflight, suite.fakes)
        if key not in self.miswired:
            self.miswired[key] = self._preflight(suite)
        return self.miswired[key]

    def _preflight(self, suite: Suite) -> Miswired | None:
        async def set_up(world: World, runtime: Runtime) -> None:
            await stage_of(world).lives.living().boot().wait()

        scenario = self.play(suite, suite.preflight or set_up)
        if scenario.watchdog_tripped:
            step = min(self.timeouts.step, SPINNER_TIMEOUT)
            started = (setup := scenario.stage.lives.incarnations[0].setup) and not setup.outcome.crashed
            if not started:
                return Miswired(f"The driver's setup did not finish.\n{scenario.finding}")
            if self.launcher.is_remote or scenario.stage.core.clock.is_real:
                return Miswired(f"It did not finish a plain run.\n{scenario.finding}")
            self.timeouts = replace(self.timeouts, step=step)
        return Miswired(str(scenario.finding)) if isinstance(scenario.finding, Misuse) else None

    def judge(self, suite: Suite, contract: Contract, case: str | None, only: str | None = None) -> Result:
        """``only`` names the one step of a sweep to run."""
        finding, scenario, step, count = self.obstacle(suite, contract), None, None, 0
        if finding is None:
            scenario, step, count = self._sweep(suite, contract, case, only)
            finding = scenario.finding
            if finding is not None and (logs := scenario.stage.lives.logs()):
                print(clean(logs[-4000:]), file=sys.stderr)  # pytest shows this with the failure
        return make_result(
            id=f"{suite.name}.{contract.name}",
            case=case,
            driver=self.name,
            level=contract.level,
            edition=contract.edition_of(case),
            notes=contract.notes,
            finding=finding,
            core=scenario.stage.core if scenario else None,
            step=None if step is None else str(step),
            scenarios=count,
        )

    def _sweep(
        self, suite: Suite, contract: Contract, case: str | None, only: str | None
    ) -> tuple[Scenario, Step | None, int]:
        arguments = () if case is None else (contract.cases[case],)

        async def play(world: World, runtime: Runtime) -> None:
            await contract.function(world, runtime, *arguments)

        plain = self.play(suite, play)
        if plain.finding is not None or plain.stage.points.swept is None:
            return plain, None, 1
        known = plain.stage.points.swept.steps
        steps = [step for step in known if only in (None, str(step))]
        if not known:
            plain.finding = Inconclusive("The runtime took no step at which the sweep's fault could strike.")
        elif not steps:
            plain.finding = unknown("step", only, map(str, known))
        worst: tuple[Scenario, Step | None] = (plain, None)
        for count, step in enumerate(steps, 2):
            scenario = self.play(suite, play, step)
            if scenario.finding is not None and not isinstance(scenario.finding, Inconclusive):
                return scenario, step, count
            if scenario.finding is not None and worst[1] is None:  # a later step may yet show a violation
                worst = (scenario, step)
        return *worst, len(steps) + 1


def _features(names: frozenset[str] | set[str]) -> str:
    return ("the feature " if len(names) == 1 else "the features ") + ", ".join(map(repr, sorted(names)))
