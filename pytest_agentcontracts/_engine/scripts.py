"""The scripts that a judge orders: a contract's case, a suite's preflight, and a look at a first turn."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

from .._kernel.core import Core
from .._kernel.verdicts import Finding, Misuse
from .._runtimes.lives import Runtime
from .contract import Notes
from .invariant import Invariant, requests_are_valid
from .result import Result, make_result
from .runner import Script
from .scenario import Play
from .suite import Suite
from .world import World, rig_of


@dataclass(frozen=True)
class Case(Script):
    id: str
    case: str | None

    def bind(self, suite: Suite) -> Play:
        contract = suite.contracts[self.id]
        arguments = () if self.case is None else (contract.cases[self.case],)
        if sys.flags.optimize and not contract.function.__module__.startswith("agentcontracts_suites."):
            return _refuse_without_asserts
        return lambda world, runtime: contract.function(world, runtime, *arguments)

    def invariants(self, suite: Suite, edition: int | None) -> list[Invariant]:
        contract, valid = suite.contracts[self.id], requests_are_valid
        if edition is not None and edition < 3:  # then a refused request has the level of its contract
            valid = replace(valid, level=contract.level)
        return [one for one in (*suite.invariants_of(edition), valid) if one.name not in contract.waives]

    def result(self, suite: Suite, driver: str, finding: Finding | None, core: Core | None) -> Result:
        contract = suite.contracts[self.id]
        return make_result(
            id=self.id,
            case=self.case,
            driver=driver,
            level=contract.level,
            edition=contract.edition_of(self.case),
            notes=contract.notes,
            finding=finding,
            core=core,
        )


async def _refuse_without_asserts(world: World, runtime: Runtime) -> None:
    """A worker never optimizes. But for a command or a whole agent, the contract runs in pytest's process."""
    raise Misuse("Python strips this contract's `assert` statements. Run it without -O and PYTHONOPTIMIZE.")


class Preflight(Script):
    """Checks the adapter's wiring.

    Then the runtime is left idle, which shows what it does in the background.
    """

    is_first_turn = True

    def bind(self, suite: Suite) -> Play:
        async def play(world: World, runtime: Runtime) -> None:
            if suite.preflight is None:
                await rig_of(world).lives.living().boot().wait()
            else:
                await suite.preflight(world, runtime)
            if not world.real_time:
                await world.sleep(3)

        return play

    def result(self, suite: Suite, driver: str, finding: Finding | None, core: Core | None) -> Result:
        notes = Notes("The runtime can do a plain run.")
        return make_result(
            id=suite.name,
            case=None,
            driver=driver,
            level="must",
            edition=1,
            notes=notes,
            finding=finding,
            core=core,
        )
