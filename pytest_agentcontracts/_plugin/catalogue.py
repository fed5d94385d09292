"""Which suites a run has, and which of them apply to a driver."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType

from .._engine.contract import EDITION, Contract
from .._engine.explore.schedule_run import exploration_of, fault_of
from .._engine.local import local_suite
from .._engine.suite import LOCAL, Suite
from .._kernel.verdicts import Misuse, unknown
from .._runtimes.driver import Driver
from .settings import Settings


class Catalogue:
    def __init__(self, suites: dict[str, Suite], settings: Settings) -> None:
        self.suites, self._settings = suites, settings
        self._selected = [settings.replay.suite] if settings.replay else settings.suites
        for name in self._selected:
            if name not in (*suites, LOCAL):
                raise unknown("suite", name, suites)

    def suites_for(
        self, driver: type[Driver], modules: Sequence[ModuleType], *, only_local: bool = False
    ) -> list[Suite]:
        """All that can judge this driver, selected or not."""
        fitting = [suite for suite in self.suites.values() if suite.judges(driver)]
        local = local_suite(driver, modules, fitting)
        if not fitting and not local.contracts:
            raise Misuse(f"No suite judges {driver.__name__}: derive it from TurnDriver or a suite's driver.")
        self._check_features(local)
        every = [*self.suites.values(), local]
        return [suite.among(every, driver) for suite in ([local] if only_local else [*fitting, local])]

    def _check_features(self, local: Suite) -> None:
        """A contract that needs a mistyped feature would be skipped for ever."""
        known = local.driver.known_features.union(
            *(one.driver.known_features for one in self.suites.values())
        )
        named = {
            name: one.needs.union(one.unless, *one.case_needs.values())
            for name, one in local.contracts.items()
        }
        for name, features in (named | {name: one.needs for name, one in local.invariants.items()}).items():
            if strange := features - known:
                raise unknown(f"feature in {name}:", min(strange), known)

    def is_selected(self, suite: Suite) -> bool:
        return not self._selected or suite.name in self._selected

    def is_held_back(self, name: str, contract: Contract, case: str | None) -> bool:
        """Whether it is newer than the pinned edition. What ``--agent-contract`` names runs anyway.

        A new case of an old contract has to be named with its case.
        """
        pinned, named = self._settings.edition, self._settings.contracts
        if pinned is None or contract.edition_of(case) <= pinned or f"{name}[{case}]" in named:
            return False
        return contract.edition <= pinned or name not in named

    def is_too_costly(self, suite: Suite, title: str) -> bool:
        """What ``--agent-contract`` names runs anyway."""
        names = {title, title.partition("[")[0]}
        return self._settings.is_quick and bool(names & suite.costly) and not self._settings.contracts

    def check_selection(self, drivers: list[type[Driver]]) -> None:
        self._check_edition()
        for wanted in self._settings.contracts:
            self._check_contract(wanted)
        if (replay := self._settings.replay) is not None:
            self._check_explorable(replay.suite)
            for injection in replay.injections:
                fault_of(self.suites[replay.suite], injection)
        kinds = {self.suites[name].driver if name != LOCAL else Driver for name in self._selected}
        if kinds and drivers and not any(issubclass(driver, tuple(kinds)) for driver in drivers):
            names = " or ".join(sorted(kind.__name__ for kind in kinds))
            raise Misuse(f"The selected suites need a {names}, and the runtime has none.")

    def _check_edition(self) -> None:
        contracts = [one for suite in self.suites.values() for one in suite.contracts.values()]
        editions = [edition for one in contracts for edition in (one.edition, *one.case_editions.values())]
        editions += [one.edition for suite in self.suites.values() for one in suite.invariants.values()]
        pinned, newest = self._settings.edition, max([EDITION, *editions])
        if pinned is not None and not 1 <= pinned <= newest:
            advice = (
                "Editions begin at 1." if pinned < 1 else "Upgrade pytest-agentcontracts, or pin that one."
            )
            raise Misuse(f"There is no edition {pinned}: the newest installed is {newest}. {advice}")

    def _check_contract(self, wanted: str) -> None:
        known = {name: one for suite in self.suites.values() for name, one in suite.contracts.items()}
        name, _, case = wanted.removesuffix("]").partition("[")
        if name.endswith(".explore"):
            self._check_explorable(name.removesuffix(".explore"))
            if not self._settings.explore and self._settings.replay is None:
                raise Misuse(f"{name} needs a number of scenarios: add --agent-explore N.")
        elif name.startswith(f"{LOCAL}."):
            return  # not known until the files are collected
        elif name not in known:
            raise unknown("contract", name, known, listed=False)
        elif case and case not in known[name].cases:
            raise unknown(f"case of {name}:", case, known[name].cases)

    def _check_explorable(self, suite: str) -> None:
        if suite not in self.suites:
            raise unknown("suite", suite, self.suites)
        exploration_of(self.suites[suite])
