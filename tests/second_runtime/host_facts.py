"""What the second host knows of its engine. Reports only add facts; coroutines wait for those they need."""

import asyncio
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Ending:
    state: str
    code: str | None = None


@dataclass(eq=False)
class Run:
    handle: str | None
    jobs: list = field(default_factory=list)
    tools: int = 0
    reports: int = 0
    ending: Ending | None = None
    overdue: bool = False
    aborted: bool = False
    proof: bool | None = None

    @property
    def unwanted(self):
        return bool(self.jobs) and all(job.early_end for job in self.jobs)


@dataclass(eq=False)
class Job:
    id: str
    reference: str | None = None
    uploads: list = field(default_factory=list)
    shown: Ending = Ending("accepted")
    has_receipt: bool = False
    refusal: Exception | None = None
    closed: bool = False

    submitted: bool = False
    admitted: bool = False
    waiting: bool = False
    adopted: bool = False
    declined: bool = False
    signalled: bool = False
    returned_after_signal: bool = False
    submission_over: bool = False
    run: Run | None = None
    early_end: Ending | None = None

    def end_early(self, state, code):
        """The first cause stands, and none counts once a run has the prompt."""
        if not self.run and not self.early_end:
            self.early_end = Ending(state, code)

    @property
    def unread(self):
        """Whether it is proven that nothing reads this prompt's images."""
        if self.run:
            return self.run.proof is True
        return (self.declined and self.submission_over) or (self.returned_after_signal and not self.adopted)

    def learn(self, report):
        match report.kind:
            case "accepted":
                self.admitted = True
            case "queued" | "promoted":
                self.admitted = self.adopted = True
                self.waiting = report.kind == "queued"
            case "removed":
                self.declined = True
                self.end_early("cancelled", "removed")
            case "never_started":
                self.declined = True
                self.end_early("failed", report.code or "engine_refused")
            case "failed":
                self.submission_over = True
                self.end_early("failed", report.code or "engine_failed")
            case "returned":
                self.submission_over = True
                self.returned_after_signal = self.signalled
                if not self.admitted:
                    self.end_early("failed", "not_accepted")


class Facts:
    def __init__(self):
        self.jobs = {}
        self.runs = {}
        self.news = asyncio.Event()

    @property
    def live_runs(self):
        return [run for run in self.runs.values() if not run.ending]

    def changed(self):
        self.news.set()
        self.news = asyncio.Event()

    async def until(self, condition, timeout=None):
        try:
            async with asyncio.timeout(timeout):
                while not condition():
                    await self.news.wait()
        except TimeoutError:
            pass
        return bool(condition())

    def learn(self, report):
        """Take a report in, and give the run that it began, if any."""
        jobs = [self.jobs[name] for name in report.submissions if name in self.jobs]
        begun = None
        if report.kind == "run_started" or (report.kind == "joined" and report.run not in self.runs):
            begun = self.runs[report.run] = Run(report.run)
        if report.kind in ("run_started", "joined", "tool_started", "tool_ended", "run_ended"):
            if report.run in self.runs:
                self._learn_of_run(self.runs[report.run], report, jobs)
        else:
            for job in jobs:
                job.learn(report)
        self.changed()
        return begun

    def _learn_of_run(self, run, report, jobs):
        run.reports += 1
        match report.kind:
            case "run_started" | "joined":
                run.jobs += jobs
                for job in jobs:
                    job.run, job.admitted = run, True
            case "tool_started":
                run.tools += 1
            case "tool_ended":
                run.tools -= 1
            case "run_ended":
                code = (report.code or "run_failed") if report.outcome == "failed" else None
                run.ending = run.ending or Ending(report.outcome, code)
