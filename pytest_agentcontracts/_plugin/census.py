"""Notes which drivers a run collects, in order to find those that the baseline lists and that are gone.

A driver that is merely not in the run is no fault: one job may judge one adapter, or one class of it. A
driver is gone only if the run looked at the place where it was defined, and did not find it there.
"""

from __future__ import annotations

import os
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any, TypedDict

import pytest

from .._baseline.reading import Baseline
from .._baseline.review import Review
from .items import DriverCollector, place_of
from .options import names_a_runtime
from .paths import covers


class Collected(TypedDict):
    """Plain data: under xdist only the workers collect, and they send this to the controller."""

    drivers: dict[str, str | None]  # the source of each driver, by its name in a baseline
    whole_sources: list[str]  # the adapters of which every driver was asked for
    members: dict[str, list[str]]  # what each test file and test class holds
    skipped: dict[str, str]  # the test files that skipped themselves at import, with their reasons


class Census:
    def __init__(self, config: pytest.Config, baseline: Baseline) -> None:
        self._config, self._baseline = config, baseline
        self._found = Collected(drivers={}, whole_sources=[], members={}, skipped={})

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(collector, DriverCollector):
            self._found["drivers"][collector.section] = collector.source
            if collector.source and collector.is_whole_source_run:
                self._found["whole_sources"].append(collector.source)
        elif isinstance(collector, pytest.Module | pytest.Class):
            if report.skipped:
                self._found["skipped"][place_of(collector)] = skip_reason(report)
            elif report.passed and not self._config.getoption("lf", False):  # --lf collects only a part
                self._found["members"][place_of(collector)] = [node.name for node in report.result]
        return report

    def pytest_collection_finish(self) -> None:
        getattr(self._config, "workeroutput", {})["agent_census"] = self._found

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._found = getattr(node, "workeroutput", {}).get("agent_census", self._found)

    def tell(self, review: Review) -> None:
        for name in self._baseline.drivers.keys() - self._found["drivers"].keys():
            file = name.partition("::")[0]
            if file in self._found["skipped"] and self._is_in_a_test_file(name):
                review.skipped[name] = self._found["skipped"][file]
            elif self._is_gone(name):
                review.gone[name] = self._baseline.section(name).source or file

    def _is_in_a_test_file(self, name: str) -> bool:
        """``file::Name`` may also stand for that file's contracts, run against the runtime ``Name``."""
        file, *classes = name.split("::")
        if source := self._baseline.section(name).source:
            return bool(classes) and self._path(source) == Path(
                os.path.normpath(self._config.rootpath / file)
            )
        return bool(classes) and classes[-1] not in {*self._baseline.drivers, *self._found["drivers"]}

    def _is_gone(self, name: str) -> bool:
        source, parts = self._baseline.section(name).source, name.split("::")
        if self._is_in_a_test_file(name):
            if source and not self._path(source).exists():
                return covers(self._config, self._path(source))
            members = self._found["members"]
            return any(part not in members.get("::".join(parts[:n]), [part]) for n, part in enumerate(parts))
        if source is None or parts[-1] in self._found["drivers"]:
            return False
        if source in self._found["whole_sources"]:
            return True
        path = self._path(source)
        if source in self._found["drivers"].values():  # another class of its file was selected
            return path.is_file() and not re.search(
                rf"\b{re.escape(parts[-1])}\b".encode(), path.read_bytes()
            )
        is_the_configured_gate = bool(self._found["drivers"]) and not names_a_runtime(self._config)
        return is_the_configured_gate and source.endswith(".py") and not path.exists()

    def _path(self, source: str) -> Path:
        return Path(os.path.normpath(self._baseline.path.parent / source))


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(report, "wasxfail", "")
    return str(reason).removeprefix("Skipped: ")
