"""Gathers a run's results, from xdist's workers too, and ends it with the baseline and the reports."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

import pytest

from .._baseline.review import Review
from .._kernel.secrets import redact, redact_command
from .._kernel.text import plural, printable
from .._kernel.verdicts import Misuse
from .._reports import Tally, describe_driver, write_report
from .._reports.report import Report, describe_run
from .._reports.terminal import summarise
from .items import VerdictItem
from .settings import Settings


class Recorder:
    """``must_judge`` says that the command line asked for contracts, so a run with none fails."""

    def __init__(self, settings: Settings, *, must_judge: bool) -> None:
        self._settings, self._must_judge = settings, must_judge
        self._tally = Tally()
        self._review = Review(settings.baseline) if settings.baseline else None
        self._held_back: set[str] = set()
        self._lost: set[str] = set()
        self._report: Report | None = None
        self.unmatched: set[str] = set()
        """The names given to ``--agent-contract`` that no collected item has."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, VerdictItem):
            report.sections = [(heading, redact(text)) for heading, text in report.sections]
        if isinstance(item, VerdictItem) and call.when == "call" and item.result is not None:
            report.agent_result = item.result
            report.agent_context = {
                "driver": describe_driver(item.owner.judge, item.owner.driver_id),
                "command": redact_command(item.command(item.result)),
                "subject": item.owner.subject,
                "held_back": sorted(item.owner.held_back),
                "unmatched": sorted(self.unmatched),
            }
            item.result = None
        elif isinstance(item, VerdictItem) and report.failed:
            report.agent_lost = True
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "agent_lost"):
            self._lost.add(report.nodeid)
        if result := getattr(report, "agent_result", None):
            context = vars(report)["agent_context"]
            self._tally.add(result, context["driver"], context["command"])
            self._held_back.update(context["held_back"])
            self.unmatched.update(context["unmatched"])
            if self._review:
                self._review.add(result, context["subject"])

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        config, settings = session.config, self._settings
        is_idle = config.option.collectonly or config.option.setuponly
        if hasattr(config, "workerinput") or is_idle or exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        report = self._report = self._tally.report(describe_run(settings.level, settings.edition))
        stopped = exitstatus == pytest.ExitCode.INTERRUPTED or session.shouldfail or session.shouldstop
        report.run |= {"baseline_update": settings.baseline_update, "interrupted": bool(stopped)}
        report.problems += map(printable, self._problems(report, exitstatus))
        if self._held_back:
            count = plural(len(self._held_back), "newer case")
            report.remarks.append(f"--agent-edition {settings.edition} leaves out {count}.")
        self._settle_baseline(report)
        report.run["passed"] = exitstatus == pytest.ExitCode.OK and not report.problems
        self._write(report)
        if report.problems and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _problems(self, report: Report, exitstatus: int) -> Iterator[str]:
        if (report.results or self._must_judge) and not report.judged and exitstatus == pytest.ExitCode.OK:
            yield "No contract was judged: each was unsupported, or none was selected."
        for name in sorted(self.unmatched):
            yield f"--agent-contract {name} matches nothing in this run."
        if self._lost:
            count = plural(len(self._lost), "contract")
            yield f"{count} failed without a verdict, beginning with {min(self._lost)}. See pytest's output."

    def _settle_baseline(self, report: Report) -> None:
        if self._review is None or self._settings.baseline is None:
            return
        if not self._settings.baseline_update:
            report.problems += map(printable, self._review.problems())
            report.remarks += map(printable, self._review.remarks())
            return
        from .._baseline.updating import update_baseline  # only an update needs tomlkit

        path = self._settings.baseline.path
        try:
            report.remarks += map(printable, update_baseline(path, self._review.changes))
        except Misuse as problem:
            report.problems.append(f"{problem} It was not updated.")
        except OSError as error:
            report.problems.append(f"The baseline {path} could not be written: {error.strerror}.")

    def _write(self, report: Report) -> None:
        for path in self._settings.reports:
            try:
                write_report(report, path)
            except OSError as error:
                report.problems.append(f"The report {path} could not be written: {error.strerror}.")
                report.run["passed"] = False

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if (report := self._report) and (report.results or report.problems):
            terminalreporter.section("agent contracts")
            for line in summarise(report):
                terminalreporter.line(line)
            for problem in report.problems:
                terminalreporter.line(problem, red=True, bold=True)
