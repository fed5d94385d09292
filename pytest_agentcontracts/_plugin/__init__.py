"""The hooks that pytest calls. Until a runtime is named or a driver is found, they import nothing more."""

from __future__ import annotations

import contextlib
import inspect
import re
import sys
from argparse import Namespace
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .._engine import hookspecs
from .options import RUNTIME_KEYS, add_options, is_asked_for, refuse_misspelt_keys
from .unfinished import replace_old_reports

if TYPE_CHECKING:
    from .._engine.world import World
    from .run import Run

_RUN = pytest.StashKey["Run"]()
_DRIVER_CLASS = re.compile(rb"^class \w+\([^)]*(Driver|Service)\b", re.MULTILINE)


def run_of(config: pytest.Config) -> Run:
    if _RUN not in config.stash:
        from .pulse import pulse_for
        from .run import Run

        run = config.stash[_RUN] = Run(config)
        for helper in (*run.recorder.helpers, *pulse_for(config)):
            config.pluginmanager.register(helper)
        for name, plugin in {"run": run, "gate": run.gate, "recorder": run.recorder}.items():
            config.pluginmanager.register(plugin, f"agentcontracts-{name}")
    return config.stash[_RUN]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_plugin_registered(plugin: object, manager: pytest.PytestPluginManager) -> None:
    if inspect.getattr_static(plugin, "pytest_agent_wires", None):
        from .._wires.registry import register

        config: Any = manager.get_plugin("pytestconfig")
        config.add_cleanup(register(plugin))


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    replace_old_reports(early_config, early_config.known_args_namespace)
    if _runs_contracts_alone(early_config.known_args_namespace):
        from .guarding import guarding

        guarding(early_config).cover_this_process()


def _runs_contracts_alone(options: Namespace) -> bool:
    """A project's ordinary tests keep the network, and so does the ``conftest.py`` that they need."""
    names_a_runtime = any(getattr(options, key, None) is not None for key in RUNTIME_KEYS)
    return bool(getattr(options, "agent_contract", None)) or (names_a_runtime and not options.file_or_dir)


def pytest_configure(config: pytest.Config) -> None:
    replace_old_reports(
        config, config.option
    )  # if conftest.py loads this plugin, the hook above came too early
    refuse_misspelt_keys(config)
    config.addinivalue_line("markers", "agent_contract: a contract of pytest-agentcontracts")
    config.addinivalue_line("markers", "agent_must: a contract at the level must")
    config.addinivalue_line("markers", "agent_should: a contract at the level should")
    config.addinivalue_line("markers", "agent_wire(name): the wire of agent_world.provider.base_url")
    if config.pluginmanager.hasplugin("xdist") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_LateStart(config))


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if is_asked_for(session.config):
        run_of(session.config).load()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    """A test file with a driver is an adapter, and pytest imports it here before any scenario does."""
    with contextlib.ExitStack() as stack:
        if isinstance(collector, pytest.Module) and _derives_a_driver(collector.path):
            from .guarding import guarding

            stack.enter_context(guarding(collector.config).covering_an_import())
        return (yield)


def _derives_a_driver(file: Path) -> bool:
    """It has to be known before the file is run. One that this misses is guarded in a scenario's process."""
    with contextlib.suppress(OSError):
        source = file.read_bytes()
        return b"pytest_agentcontracts" in source and bool(_DRIVER_CLASS.search(source))
    return False


def pytest_pycollect_makeitem(collector: pytest.Module | pytest.Class, name: str, obj: Any) -> object:
    drivers = sys.modules.get(
        "pytest_agentcontracts._runtimes.driver"
    )  # no driver can exist until it is imported
    if drivers is not None and isinstance(obj, type) and issubclass(obj, drivers.Driver):
        return run_of(collector.config).collect_class(collector, name, obj)
    contracts = sys.modules.get("pytest_agentcontracts._engine.contract")
    if contracts is not None and type(obj) is contracts.Contract:
        return run_of(collector.config).collect_contract(collector, obj)
    return None


@pytest.fixture
def agent_world(request: pytest.FixtureRequest) -> Iterator[World]:
    """The scripted provider, tools, store, journal and virtual clock, for this test and all that it calls."""
    from .fixture import world_for

    yield from world_for(request)


class _LateStart:
    """Starts the run on xdist's controller, which may first hear of a driver from a worker's report."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        from .progress import progress_of

        progress_of(self._config)  # it has to hear of the whole run

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "agent_result") and _RUN not in self._config.stash:
            run_of(self._config).recorder.pytest_runtest_logreport(report)
