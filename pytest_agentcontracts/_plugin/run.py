"""One pytest run's contracts: which drivers and contracts are collected."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from .._clock.patching import environment
from .._engine import registry
from .._engine.contract import Contract
from .._engine.judge import Judge
from .._engine.loading import Adapter, keep_apart, load_adapter
from .._kernel.verdicts import Misuse
from .._runtimes.driver import Driver, is_driver, kind_of
from .._wires.registry import sdk_variables
from .catalogue import Catalogue
from .gate import Gate
from .items import DriverCollector, NoRuntime
from .options import folder_for, names_a_runtime
from .paths import file_selected_by, is_left_out
from .recorder import Recorder
from .settings import Settings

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


@dataclass(frozen=True)
class _Named:
    """A driver that an option names, the options that pick just it, and the files of its own contracts."""

    judge: Judge
    selector: list[str]
    local: Sequence[ModuleType] = ()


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

    def load(self) -> None:
        """Import the adapters now, so that a bad one gets one message, also under xdist."""
        folder = folder_for(self.config, "agent_runtime")
        with usage_errors():
            specs, hook = self.settings.runtimes, self.config.hook
            adapters = [load_adapter(spec, registry.runtimes(hook), folder) for spec in specs]
            keep_apart(adapters)
            for adapter in adapters:
                self._add_adapter(adapter, folder)
            if self.settings.command or self.config.getoption("agent_command") is not None:
                self._add_command(self.settings.command)
            self.catalogue.check_selection([one.judge.driver for one in self._named])

    def _add(self, driver: type[Driver], selector: list[str], local: Sequence[ModuleType] = ()) -> None:
        namesake = next((one.judge.driver for one in self._named if one.judge.name == driver.__name__), None)
        if namesake is None:
            self._named.append(_Named(Judge(driver, self.settings.timeouts), selector, local))
        elif namesake is not driver:
            raise Misuse(f"Two drivers are named {driver.__name__}. Reports go by that name: rename one.")

    def _add_adapter(self, adapter: Adapter, folder: Path) -> None:
        source = adapter.source
        if (folder / source).is_file():
            source = os.path.relpath(folder / source, self.config.invocation_params.dir)
        for name, driver in adapter.drivers.items():
            local = [one for one in (adapter.module, sys.modules.get(driver.__module__)) if one]
            self._add(driver, ["--agent-runtime", f"{source}:{name}"], local)

    def _add_command(self, line: str) -> None:
        from .._runtimes.child.command import Command

        command = Command(line, folder_for(self.config, "agent_command"), self.settings.timeouts)
        self.config.add_cleanup(command.close)
        launchers = command.launchers(suite.driver for suite in self.catalogue.suites.values())
        for launcher in launchers:
            which = ["-k", launcher.driver.__name__] if len(launchers) > 1 else []
            self._named.append(
                _Named(Judge(launcher, self.settings.timeouts), ["--agent-command", line, *which])
            )

    def collect_class(self, parent: pytest.Module | pytest.Class, name: str, driver: type[Driver]) -> Any:
        is_base = kind_of(driver) is driver or (inspect.isabstract(driver) and driver.__subclasses__())
        if not parent.classnamefilter(name) or is_base or not getattr(driver, "__test__", True):
            return []
        path = os.path.relpath(parent.path, self.config.invocation_params.dir)
        selector = ["::".join([path, *parent.nodeid.split("::")[1:], name])]
        judge = Judge(driver, self.settings.timeouts, name)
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
                judge=named.judge,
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
