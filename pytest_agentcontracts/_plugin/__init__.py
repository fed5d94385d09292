"""The hooks that pytest calls. Until a runtime is named or a driver is found, they import nothing more."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import pytest

from .. import _hookspecs
from .options import add_options, is_asked_for

if TYPE_CHECKING:
    from .run import Run

_RUN = pytest.StashKey["Run"]()


def run_of(config: pytest.Config) -> Run:
    if _RUN not in config.stash:
        from .run import Run

        config.stash[_RUN] = Run(config)
        config.pluginmanager.register(config.stash[_RUN], "agentcontracts-run")
    return config.stash[_RUN]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(_hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "agent_contract: a contract of pytest-agentcontracts")
    config.addinivalue_line("markers", "agent_must: a contract at the level must")
    config.addinivalue_line("markers", "agent_should: a contract at the level should")
    if config.pluginmanager.hasplugin("xdist") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_LateStart(config))


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if is_asked_for(session.config):
        run_of(session.config).load()


def pytest_pycollect_makeitem(collector: pytest.Module | pytest.Class, name: str, obj: object) -> object:
    drivers = sys.modules.get("pytest_agentcontracts._driver")  # no driver can exist until it is imported
    if drivers is None or not (isinstance(obj, type) and issubclass(obj, drivers.Driver)):
        return None
    return run_of(collector.config).collect_class(collector, name, obj)


class _LateStart:
    """xdist's controller collects nothing, so a worker's report may be its first news of a driver."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "agent_result") and _RUN not in self._config.stash:
            run_of(self._config).pytest_runtest_logreport(report)
