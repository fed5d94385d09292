"""Contracts as ordinary pytest items: one for each driver, contract and case."""

from __future__ import annotations

import functools
import hashlib
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import pytest

from .._baseline.review import Subject, orphans
from .._baseline.section import Bound, is_bound
from .._engine.configurations import marks_of
from .._engine.contract import Contract
from .._engine.explore.explorer import Explorer, shard_sizes
from .._engine.judge import Judge
from .._engine.loading import split_spec
from .._engine.result import Result, incident_note, redacted
from .._engine.suite import Suite
from .._kernel.secrets import redact_command
from .._kernel.verdicts import Finding, Level, Misuse
from .._reports.unjudged import hint
from .._runtimes.driver import Driver, constants, kind_of, validate
from .catalogue import Catalogue
from .paths import file_selected_by
from .settings import Settings


class Run(Protocol):
    """What collectors and items need of the run that they belong to."""

    settings: Settings

    @property
    def catalogue(self) -> Catalogue: ...

    def decide(self, item: VerdictItem, result: Result) -> None:
        """Pass, fail or skip the item, as the gate has it for this result."""


class DriverCollector(pytest.Collector):
    """``selector`` is the part of a command line that picks this driver.

    ``local`` has the files whose own contracts judge it.
    """

    def __init__(
        self,
        *,
        run: Run,
        judge: Judge,
        selector: list[str],
        local: Sequence[ModuleType],
        only_local: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.run, self.judge, self.selector = run, judge, selector
        self._local, self._only_local = local, only_local
        self._orphans: dict[str, str | None] = {}
        self.held_back: set[str] = set()
        self.too_costly: set[str] = set()
        for mark in marks_of(judge.driver):
            self.own_markers.append(mark)
            self.keywords[mark.name] = True

    @property
    def section(self) -> str:
        """The driver's name in a baseline. It must be the same whatever else the run collects."""
        return self.name if isinstance(self.parent, pytest.Session) else place_of(self)

    @property
    def _runtime_options(self) -> list[str]:
        """The options that name the runtime. There are none for a driver in a test file."""
        return self.selector if isinstance(self.parent, pytest.Session) else self.selector[1:]

    @functools.cached_property
    def source(self) -> str | None:
        """Where the driver is defined, as a baseline records it."""
        options, baseline = self._runtime_options, self.run.settings.baseline
        file = file_selected_by(self.config, options) if options else self.path
        if file is not None and baseline is not None:
            return Path(os.path.relpath(file, baseline.path.parent)).as_posix()
        return split_spec(options[1])[0] if options[:1] == ["--agent-runtime"] else None

    @property
    def is_whole_source_run(self) -> bool:
        """Whether the run asked for every driver of this one's adapter, and not for some by their names."""
        if (options := self._runtime_options)[:1] != ["--agent-runtime"]:
            return bool(options)
        own = file_selected_by(self.config, options) or split_spec(options[1])[0]
        whole = [["--agent-runtime", spec] for spec in self.run.settings.runtimes if not split_spec(spec)[1]]
        return any(own == (file_selected_by(self.config, one) or one[1]) for one in whole)

    def subject(self) -> Subject | None:
        if self.run.settings.baseline is None:
            return None
        driver = self.judge.driver
        defaults = _bounds(kind_of(driver))
        return Subject(
            section=self.section,
            source=self.source,
            features=sorted(self.judge.features),
            bounds={name: bound for name, bound in _bounds(driver).items() if bound != defaults.get(name)},
            default_bounds=defaults,
            orphans=self._orphans,
        )

    @property
    def driver_id(self) -> str:
        """Its id in reports. A test file's contracts count for the runtime that they judge."""
        return self.name if self._only_local else self.section

    def collect(self) -> Iterator[pytest.Item]:
        try:
            validate(self.judge.driver)
            suites = self.run.catalogue.suites_for(
                self.judge.driver, self._local, only_local=self._only_local
            )
        except Misuse as problem:
            raise self.CollectError(str(problem)) from None
        if baseline := self.run.settings.baseline:
            titles = [title for suite in suites for title, _, _ in _cases(suite)]
            self._orphans = orphans(baseline.section(self.section), titles)
        for suite in filter(self.run.catalogue.is_selected, suites):
            if self.run.settings.replay is None:
                yield from self._contracts(suite)
            if suite.exploration is not None:
                yield from self._explorations(suite)

    def _contracts(self, suite: Suite) -> Iterator[pytest.Item]:
        for title, contract, case in _cases(suite):
            if self.run.catalogue.is_held_back(f"{suite.name}.{contract.name}", contract, case):
                self.held_back.add(title)
            elif self.run.catalogue.is_too_costly(suite, title):
                self.too_costly.add(title)
            else:
                yield ContractItem.from_parent(
                    self, name=title, suite=suite, level=contract.level, contract=contract, case=case
                )

    def _explorations(self, suite: Suite) -> Iterator[pytest.Item]:
        settings = self.run.settings
        if settings.replay is not None:
            sizes = [1] if settings.replay.suite == suite.name else []
        else:
            sizes = shard_sizes(settings.explore) if settings.explore else []
        for shard, size in enumerate(sizes, 1):
            name = f"{suite.name}.explore" + (f"[{shard}-of-{len(sizes)}]" if len(sizes) > 1 else "")
            yield ExploreItem.from_parent(self, name=name, suite=suite, level="must", shard=shard, size=size)


def place_of(collector: pytest.Collector) -> str:
    """Its file, relative to pytest's rootdir, and the classes that lead to it."""
    file = Path(os.path.relpath(collector.path, collector.config.rootpath)).as_posix()
    return "::".join([file, *collector.nodeid.split("::")[1:]])


def _bounds(driver: type[Driver]) -> dict[str, Bound]:
    numbers = {name: value for name, value in constants(driver).items() if is_bound(value)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in numbers.items()}


def _cases(suite: Suite) -> Iterator[tuple[str, Contract, str | None]]:
    for name, contract in suite.contracts.items():
        if not contract.cases:
            yield name, contract, None
        for case in contract.cases:
            yield f"{name}[{case}]", contract, case


class VerdictItem(pytest.Item):
    """An item whose outcome is a verdict on a driver."""

    def __init__(self, *, suite: Suite, level: Level, **kwargs: Any) -> None:
        # Given as text, the id is split as pytest's cache splits it, which --lf relies on.
        super().__init__(nodeid=f"{kwargs['parent'].nodeid}::{kwargs['name']}", **kwargs)
        assert isinstance(self.parent, DriverCollector)
        self.owner, self.suite = self.parent, suite
        self.result: Result | None = None
        self.add_marker("agent_contract")
        self.add_marker(f"agent_{level}")

    def judge(self) -> Result:
        raise NotImplementedError

    def obstacle(self) -> Finding | None:
        return self.owner.judge.obstacle(self.suite)

    def runtest(self) -> None:
        result = self.result = redacted(self.judge())
        self.user_properties += [("level", result["level"]), ("verdict", result["verdict"])]
        self.owner.run.decide(self, result)

    def command(self, result: Result) -> str:
        """The command that runs just this case."""
        step = ["--agent-step", result["step"]] if result["step"] else []
        level = ["--agent-level", "should"] if result["level"] == "should" else []  # or it would not fail
        return self._command_with("--agent-contract", self.name, *step, *level)

    def _command_with(self, *options: str) -> str:
        return shlex.join(["pytest", *self.owner.selector, *options, *self.owner.run.settings.timing_options])

    def note(self, result: Result) -> str:
        return incident_note(result, redact_command(self.command(result)))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        is_a_verdict = isinstance(excinfo.value, pytest.fail.Exception) and not excinfo.value.pytrace
        if is_a_verdict or isinstance(excinfo.value, pytest.xfail.Exception):  # a traceback is slow to make
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.name} on {self.owner.name}"


class ContractItem(VerdictItem):
    def __init__(self, *, contract: Contract, case: str | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.contract, self.case = contract, case

    def obstacle(self) -> Finding | None:
        return self.owner.judge.obstacle(self.suite, self.contract, self.case)

    def judge(self) -> Result:
        judge, settings = self.owner.judge, self.owner.run.settings
        result = judge.judge(
            self.suite, self.contract, self.case, settings.step, every_step=bool(settings.baseline)
        )
        missing = (self.suite.needs | self.contract.needs_of(self.case)) - judge.features
        can_declare = judge.runner.takes_declarations and not self.contract.unless & judge.features
        if result["verdict"] == "unsupported" and can_declare and (line := hint(judge.driver, missing)):
            result["declaration"] = line
        return result


class ExploreItem(VerdictItem):
    def __init__(self, *, shard: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._shard, self._size = shard, size

    def judge(self) -> Result:
        settings, explorer = self.owner.run.settings, Explorer(self.owner.judge, self.suite)
        if settings.replay is not None:
            return explorer.replay(settings.replay)
        result = explorer.explore(self._size, f"{settings.seed}/{self._shard}", self._folder())
        if "exploration" in result:
            result["exploration"]["seed"] = settings.seed
        return result

    def _folder(self) -> Path | None:
        """Where Hypothesis keeps this item's failures. A run that is to be repeated has no memory."""
        if self.owner.run.settings.has_a_seed or not hasattr(self.config, "cache"):
            return None
        return (
            self.config.cache.mkdir("agentcontracts") / hashlib.sha256(self.nodeid.encode()).hexdigest()[:16]
        )

    def command(self, result: Result) -> str:
        settings = self.owner.run.settings
        token = settings.replay.token() if settings.replay else result.get("exploration", {}).get("token")
        if token:
            return self._command_with("--agent-replay", token)
        drawn = ["--agent-explore", str(settings.explore), "--agent-seed", str(settings.seed)]
        return self._command_with("--agent-contract", self.name, *drawn)


class NoRuntime(pytest.Item):
    """Stands for a test file's contracts when there is nothing for them to judge."""

    def runtest(self) -> None:
        pytest.skip("the contracts in this file need a runtime: name one with --agent-runtime")
