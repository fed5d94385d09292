"""Knows whether a run was whole: every collected item ran to its end, and no worker died.

pytest's exit status does not tell. A second Ctrl-C can arrive before pytest has noted the first, and
``pytest.exit(returncode=0)`` ends a run anywhere. Both leave the status at 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pytest


def progress_of(config: pytest.Config) -> Progress:
    """It counts from when it is first asked for."""
    if (progress := config.pluginmanager.get_plugin("agentcontracts-progress")) is None:
        config.pluginmanager.register(progress := Progress(), "agentcontracts-progress")
    assert isinstance(progress, Progress)
    return progress


class Progress:
    def __init__(self) -> None:
        self._collected: set[str] | None = None
        self._finished: set[str] = set()
        self.dead_workers = 0

    @property
    def is_whole(self) -> bool:
        return self._collected is not None and self._collected <= self._finished and not self.dead_workers

    def expect(self, ids: Sequence[str]) -> None:
        self._collected = {*(self._collected or ()), *ids}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.expect([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.expect(ids)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            self._finished.add(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: Any) -> None:
        self.dead_workers += bool(error)
