"""Gathers a run's results, from xdist's workers too, and ends it with the baseline and the reports."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any

import pytest

from .._baseline.review import Review
from .._kernel.secrets import redact, redact_command
from .._kernel.text import clip, plural, printable
from .._kernel.verdicts import Misuse
from .._reports import Tally, describe_driver, write_report
from .._reports.report import Report, describe_run, full_title
from .._reports.terminal import in_full, in_short
from .census import Census, skip_reason
from .folding import Folding
from .guarding import describe, guarding, not_covered
from .items import VerdictItem
from .paths import runtimes_left_out
from .progress import progress_of
from .settings import Settings
from .unfinished import is_idle


class Recorder:
    """``must_judge`` says that the command line asked for contracts, so a run with none fails."""

    def __init__(self, settings: Settings, *, must_judge: bool) -> None:
        self._settings, self._must_judge = settings, must_judge
        self._tally, self._folding = Tally(), Folding()
        self._held_back: set[str] = set()
        self._too_costly: set[str] = set()
        self._on_drivers: set[str] = set()
        self._lost: set[str] = set()
        self._skipped: dict[str, str] = {}
        self._guarding, self._refused = guarding(settings.config), dict[str, str]()
        self._report: Report | None = None
        self._progress = progress_of(settings.config)
        self._census = Census(settings.config, settings.baseline) if settings.baseline else None
        self.helpers = [self._census] if self._census else []
        """The plugins that it relies on."""
        self.unmatched: set[str] = set()
        """The names given to ``--agent-contract`` that no collected item has."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        """Attach to pytest's report all that the end of the run needs, as that may be in another process."""
        report = yield
        if not isinstance(item, VerdictItem):
            return report
        report.sections = [(heading, redact(text)) for heading, text in report.sections]
        if call.when == "call" and item.result is not None:
            report.agent_result = item.result
            report.agent_context = {
                "driver": describe_driver(item.owner.judge, item.owner.driver_id),
                "command": redact_command(item.command(item.result)),
                "subject": item.owner.subject(),
                "remarks": sorted(f"{item.owner.name} {one}." for one in item.owner.judge.remarks),
                "held_back": sorted(item.owner.held_back),
                "too_costly": sorted(item.owner.too_costly),
                "unmatched": sorted(self.unmatched),
            }
            item.result = None
        elif report.failed:
            report.agent_lost = True
        elif report.skipped:
            report.agent_skipped = [item.owner.section, clip(skip_reason(report))]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "agent_lost"):
            self._lost.add(report.nodeid)
        if skipped := getattr(report, "agent_skipped", None):
            self._skipped.setdefault(*skipped)
        if result := getattr(report, "agent_result", None):
            context = vars(report)["agent_context"]
            self._tally.add(result, context["driver"], context["command"])
            self._folding.add(result, context["driver"]["id"], report)
            self._on_drivers.update(context["remarks"])
            self._held_back.update(context["held_back"])
            self._too_costly.update(context["too_costly"])
            self.unmatched.update(context["unmatched"])
            if self._settings.review:
                self._settings.review.add(result, context["subject"])

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._refused |= getattr(node, "workeroutput", {}).get("agent_refused", {})

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        config, settings = session.config, self._settings
        if hasattr(config, "workeroutput"):
            config.workeroutput["agent_refused"] = self._guarding.news()
        if hasattr(config, "workerinput") or is_idle(config.option):
            return
        if exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        report = self._report = self._tally.report(describe_run(settings.level, settings.edition))
        stopped = exitstatus == pytest.ExitCode.INTERRUPTED or session.shouldfail or session.shouldstop
        report.run["interrupted"] = bool(stopped) or not self._progress.is_whole
        report.run["baseline_update"] = settings.baseline_update
        is_green = exitstatus == pytest.ExitCode.OK
        report.problems += self._problems(report, is_green)
        report.remarks += self._remarks(config)
        if settings.review is not None:
            self._settle_baseline(settings.review, report, is_green)
        if self._too_costly:
            count = plural(len(self._too_costly), "costly case")
            report.partial = f"This run was partial: --agent-quick leaves out {count}."
        report.problems = list(map(printable, report.problems))
        report.remarks = list(map(printable, report.remarks))
        report.run["failed"] = bool(report.problems) or exitstatus not in _QUIET_ENDS
        report.run["passed"] = (
            is_green and report.judged and not (report.problems or report.run["interrupted"])
        )
        self._write(report)
        if report.problems and exitstatus in _QUIET_ENDS:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _problems(self, report: Report, is_green: bool) -> Iterator[str]:
        if (report.results or self._must_judge) and is_green:
            if report.run["interrupted"]:
                yield "The run ended before each of its tests had run."
            elif not report.judged:
                yield "No contract was judged: each was unsupported or skipped, or none was selected."
        for name in sorted(self.unmatched):
            yield f"--agent-contract {name} matches nothing in this run."
        if self._lost:
            count = plural(len(self._lost), "contract")
            yield f"{count} failed without a verdict, beginning with {min(self._lost)}. See pytest's output."

    def _remarks(self, config: pytest.Config) -> Iterator[str]:
        yield from sorted(self._on_drivers)
        yield from describe(self._guarding.news() | self._refused)
        if self._report and self._report.results and (notice := not_covered()):
            yield notice
        if left_out := ", ".join(runtimes_left_out(config)):
            yield redact_command(
                f"The agent contracts for {left_out} were left out, as no path given to pytest covers the "
                "adapter. Plain `pytest` runs them."
            )
        newer = [plural(len(self._held_back), "newer case")] if self._held_back else []
        newer += ["the newer invariants"] if self._settings.invariants_left_out() else []
        if newer:
            yield f"--agent-edition {self._settings.edition} leaves out {' and '.join(newer)}."
        for name, reason in sorted(self._skipped.items()):
            yield f"A mark skipped contracts of {name}: {reason}"

    def _settle_baseline(self, review: Review, report: Report, is_green: bool) -> None:
        assert self._census is not None
        review.skipped.update(self._skipped)
        self._census.tell(review)
        report.remarks += review.remarks(is_update=self._settings.baseline_update)
        if not self._settings.baseline_update:
            report.problems += review.problems()
            if is_green and (hidden := [one for one in report.results if report.is_pressing(one)]):
                report.problems.append(
                    f"A mark such as xfail hides {plural(len(hidden), 'failure')} that the baseline does not "
                    f"excuse, beginning with {full_title(hidden[0])}. Remove it, or run: {review.accept}"
                )
            return
        from .._baseline.updating import update_baseline  # only an update needs tomlkit

        path = review.baseline.path
        try:
            report.remarks += update_baseline(path, review.changes())
        except Misuse as problem:
            report.problems.append(f"{problem} It was not updated.")
        except OSError as error:
            report.problems.append(f"The baseline {path} could not be written: {error.strerror}.")

    def _write(self, report: Report) -> None:
        """If a report cannot be written the run fails, so those written before it are written again."""
        unwritten = []
        for path in self._settings.reports:
            try:
                write_report(report, path)
            except OSError as error:
                unwritten.append(path)
                report.problems.append(
                    printable(f"The report {path} could not be written: {error.strerror}.")
                )
                report.run |= {"passed": False, "failed": True}
        for path in self._settings.reports if unwritten else ():
            if path not in unwritten:
                write_report(report, path)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        """Around pytest's own, so that the run's last lines are these."""
        is_verbose = terminalreporter.verbosity > 0
        self._folding.fold(is_verbose=is_verbose)
        yield
        if (report := self._report) is None:
            return
        if report.results or report.problems:
            terminalreporter.section("agent contracts")
        for line in in_full(report) if is_verbose else in_short(report):
            terminalreporter.line(line)
        for problem in report.problems:
            terminalreporter.line(problem, red=True, bold=True)
        if report.partial:
            terminalreporter.line(report.partial, yellow=True)


_QUIET_ENDS = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
