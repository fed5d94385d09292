"""One pytest run's contracts: which drivers and contracts are collected."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from .._clock.patching import environment
from .._engine import registry
from .._engine.configurations import configurations
from .._engine.contract import Contract
from .._engine.isolation.isolated import Isolated
from .._engine.judge import Judge
from .._engine.result import Result
from .._engine.runner import Runner
from .._kernel.verdicts import Misuse
from .._runtimes.agents import recipe
from .._runtimes.driver import Driver, is_driver, kind_of
from .._runtimes.incarnation import Launcher
from .._wires.registry import sdk_variables
from .catalogue import Catalogue
from .gate import Gate
from .guarding import guarding
from .items import DriverCollector, NoRuntime, VerdictItem
from .options import folder_for, names_a_runtime, value
from .paths import file_selected_by, is_left_out
from .recorder import Recorder
from .settings import Settings
from .workers import Workers

_ASKING = ("agent_suite", "agent_baseline", "agent_baseline_update", "agent_explore", "agent_replay")
"""With one of these on the command line, other tests that pass do not make a run pass."""


@contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except Misuse as problem:
        raise pytest.UsageError(str(problem)) from None
    except OSError as error:  # a path that the system will not even look up
        raise pytest.UsageError(
            f"{error.filename}: {error.strerror}." if error.filename else str(error)
        ) from None


def _waive_coverage_threshold(config: pytest.Config) -> None:
    """A project's threshold is meant for its whole test suite, of which a run of contracts has nothing."""
    is_asked_for = any(str(word).startswith("--cov-fail-under") for word in config.invocation_params.args)
    if (plugin := config.pluginmanager.get_plugin("_cov")) is not None and not is_asked_for:
        plugin.options.cov_fail_under = config.option.cov_fail_under = 0


@dataclass(frozen=True)
class _Named:
    """A driver that an option names, the options that pick just it, and the files of its own contracts."""

    judge: Judge
    selector: list[str]
    local: Sequence[ModuleType] = ()
    source: tuple[tuple[str, Path], str] | None = None
    """The adapter and the driver's name in it, unless it comes from a command."""
    origin: object = None


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        with usage_errors():
            self.settings = Settings(config)
        self.gate = Gate(self.settings)
        must_judge = self._contracts_only or any(map(config.getoption, _ASKING))
        self.recorder = Recorder(self.settings, must_judge=must_judge)
        self._named: list[_Named] = []

    @functools.cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(registry.suites(self.config.hook), self.settings)

    def decide(self, item: VerdictItem, result: Result) -> None:
        self.gate.decide(item, result)

    def load(self) -> None:
        """Have the adapters imported now, so that a bad one gets one message, also under xdist."""
        folder = folder_for(self.config, "agent_runtime")
        if self.settings.runtimes or self.settings.command or any(self.settings.agents.values()):
            guarding(self.config).warn()
        with usage_errors():
            for spec in self.settings.runtimes:
                self._add_adapter((spec, folder))
            if self.settings.command or self.config.getoption("agent_command") is not None:
                self._add_command(self.settings.command)
            for kind in recipe.KINDS:
                if self.settings.agents[kind.name] or self.config.getoption(kind.option) is not None:
                    self._add_agent(self.settings.agents[kind.name], kind)
            self.catalogue.check_selection([one.judge.driver for one in self._named])

    @functools.cached_property
    def _workers(self) -> Workers:
        return Workers(self.config, self.settings.timeouts)

    def _judge(self, runtime: Launcher | Runner, name: str | None = None) -> Judge:
        return Judge(runtime, self.settings.timeouts, name, self.settings.edition)

    def _add_adapter(self, adapter: tuple[str, Path]) -> None:
        template, suites = self._workers.template(adapter), self.catalogue.suites.values()
        source, drivers = template.describe()
        if (file := adapter[1] / source).is_file():
            source = os.path.relpath(file, self.config.invocation_params.dir)
        for key, described in drivers.items():
            namesake = next((one for one in self._named if one.judge.name == described.name), None)
            if namesake is None:
                judge = self._judge(Isolated(described.stand_in(suites), template, [key]))
                selector = ["--agent-runtime", f"{source}:{key}"]
                self._named.append(
                    _Named(judge, selector, [described.module()], (adapter, key), described.origin)
                )
            elif namesake.origin != described.origin:
                raise Misuse(f"Two drivers are named {described.name}. Reports go by that name: rename one.")

    def _judge_for(self, named: _Named, test_file: ModuleType) -> Judge:
        """A test file's contracts need workers that have imported both that file and the adapter."""
        if named.source is None:
            return named.judge
        template = self._workers.template(named.source[0], test_file)
        return self._judge(Isolated(named.judge.driver, template, [named.source[1]]))

    def _add_command(self, line: str) -> None:
        from .._runtimes.child.command import Command

        command = Command(line, folder_for(self.config, "agent_command"), self.settings.timeouts)
        self.config.add_cleanup(command.close)
        launchers = command.launchers(suite.driver for suite in self.catalogue.suites.values())
        for launcher in launchers:
            which = ["-k", launcher.driver.__name__] if len(launchers) > 1 else []
            self._named.append(_Named(self._judge(launcher), ["--agent-command", line, *which]))

    def _add_agent(self, spec: str, kind: recipe.Kind) -> None:
        from .._engine.agents import AgentRunner, timeouts_for

        if os.name != "posix":
            raise Misuse(f"{kind.option} needs Linux or macOS. On Windows, use WSL.")
        agent = recipe.load(spec, folder_for(self.config, f"agent_{kind.name}"), kind)
        if value(self.config, "agent_real_limit"):
            agent = replace(agent, real_limit=None)
        timeouts = timeouts_for(agent, self.settings.timeouts)
        (judge := self._judge(AgentRunner(agent, timeouts))).timeouts = timeouts
        self._named.append(_Named(judge, [kind.option, spec]))

    def collect_class(self, parent: pytest.Module | pytest.Class, name: str, driver: type[Driver]) -> Any:
        is_base = kind_of(driver) is driver or (inspect.isabstract(driver) and driver.__subclasses__())
        if not parent.classnamefilter(name) or is_base or not getattr(driver, "__test__", True):
            return []
        guarding(self.config).warn()
        try:
            return [
                self._collector(parent, name + ending, one) for ending, one in configurations(driver).items()
            ]
        except Misuse as problem:
            raise parent.CollectError(str(problem)) from None

    def _collector(
        self, parent: pytest.Module | pytest.Class, name: str, driver: type[Driver]
    ) -> DriverCollector:
        path = os.path.relpath(parent.path, self.config.invocation_params.dir)
        selector = ["::".join([path, *parent.nodeid.split("::")[1:], name])]
        key = [*(one.name for one in parent.listchain() if isinstance(one, pytest.Class)), name]
        runner = Isolated(driver, self._workers.template(test_file=parent.module), key)
        judge = self._judge(runner, name)
        return DriverCollector.from_parent(
            parent, name=name, run=self, judge=judge, selector=selector, local=[parent.module]
        )

    def collect_contract(self, parent: pytest.Module | pytest.Class, contract: Contract) -> Any:
        """In a file with no driver class of its own, contracts judge the runtime that the run names."""
        members = vars(parent.module)
        has_driver = any(is_driver(one) and parent.classnamefilter(name) for name, one in members.items())
        if has_driver or contract is not next(
            (one for one in members.values() if isinstance(one, Contract)), None
        ):
            return []
        if not self._named:
            return NoRuntime.from_parent(parent, name="contracts")
        path = os.path.relpath(parent.path, self.config.invocation_params.dir)
        return [
            DriverCollector.from_parent(
                parent,
                name=named.judge.name,
                run=self,
                judge=self._judge_for(named, parent.module),
                selector=[path, *named.selector],
                local=[parent.module],
                only_local=True,
            )
            for named in self._named
            if file_selected_by(self.config, named.selector) != parent.path  # which judges it anyway
        ]

    @property
    def _contracts_only(self) -> bool:
        """A runtime in the ini file joins the project's tests; one on the command line replaces them."""
        asked = names_a_runtime(self.config)
        return asked and self.config.args_source != pytest.Config.ArgsSource.ARGS

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, Any, Any]:
        if self._contracts_only:
            self.config.args = []
            _waive_coverage_threshold(self.config)
        with environment(sdk_variables() if self.settings.env else {}):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            report.result += [
                DriverCollector.from_parent(
                    collector,
                    name=named.judge.name,
                    nodeid=named.judge.name,
                    run=self,
                    judge=named.judge,
                    selector=named.selector,
                    local=named.local,
                )
                for named in self._named
                if not is_left_out(self.config, file_selected_by(self.config, named.selector))
            ]
        return report

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if not (wanted := set(self.settings.contracts)):
            return
        matches = {item: wanted & {item.name, item.name.partition("[")[0]} for item in items}
        self.config.hook.pytest_deselected(items=[item for item in items if not matches[item]])
        items[:] = [item for item in items if matches[item]]
        if not self.config.getoption("lf", False):  # which does not collect the files that passed
            self.recorder.unmatched = wanted.difference(*matches.values())
