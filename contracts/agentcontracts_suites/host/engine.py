"""An agent engine that does nothing until a contract moves it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pytest_agentcontracts import Context, Fake, operation

from .vocabulary import Ending, Image, Report, ReportKind

NO_MODEL = "No model is selected. Set one in /srv/engine/private/models.toml."


class EngineError(Exception):
    """A call to the engine failed. That does not say whether the engine acted on it."""


@dataclass(eq=False)
class Run:
    handle: str | None
    tools: list[str] = field(default_factory=list)
    aborted: bool = False
    ended: bool = False
    settled: bool = False
    quarantined: bool = False


@dataclass(eq=False)
class Submission:
    id: str
    text: str
    images: tuple[Image, ...]
    incarnation: int
    signalled: bool = False
    adopted: bool = False
    will_not_start: bool = False
    over: bool = False
    run: Run | None = None

    @property
    def in_use(self) -> bool:
        """Whether the engine may still read the images. A host has to work this out from the reports."""
        if self.run is not None:
            return not self.run.settled
        return not (self.over and self.will_not_start)


class Engine(Fake):
    """The engine: `self.world.engine` in an adapter, and `world[Engine]` in a contract.

    The host calls the operations. A contract calls the other methods, its *moves*, to make the engine act.

    All that the engine says comes through `next_report`, in order. Each move waits until the host has done
    what it can at that instant, so the order of a contract's lines is the order that the host sees.
    """

    name = "engine"
    errors = (EngineError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.submissions: list[Submission] = []
        self._runs: dict[str, Run] = {}
        self._reports: defaultdict[int, list[Report]] = defaultdict(list)

    @operation
    async def submit(self, submission: str, text: str, images: tuple[Image, ...]) -> None:
        """Begin a submission, under an id of the host's choosing. `returned` or `failed` reports its end."""
        self.submissions.append(Submission(submission, text, tuple(images), self.caller))

    @operation
    async def signal(self, submission: str) -> None:
        """Fire the submission's cancel signal."""
        for candidate in self.submissions:
            if (candidate.id, candidate.incarnation) == (submission, self.caller):
                candidate.signalled = True

    @operation
    async def abort(self, run: str) -> None:
        self._find(run).aborted = True

    @operation
    async def proof(self, run: str) -> bool:
        """Wait until the run and all its tools have stopped. False if it is quarantined."""
        found = self._find(run)
        await self.world.until(lambda: found.settled or found.quarantined)
        return found.settled

    @operation(point=False)
    async def next_report(self, seen: int) -> Report:
        """Wait for the report that follows the `seen` that this incarnation has read."""
        reports = self._reports[self.caller]
        await self.world.until(lambda: len(reports) > seen)
        return reports[seen]

    def failure(self, point: str) -> Exception:
        return EngineError(f"{point} failed")

    def given(self, text: str) -> list[Submission]:
        return [submission for submission in self.submissions if text in submission.text]

    async def accept(self, submission: Submission) -> None:
        await self._report("accepted", submission)

    async def queue(self, submission: Submission) -> None:
        """Accept it, behind a run."""
        submission.adopted = True
        await self._report("queued", submission)

    async def promote(self, submission: Submission) -> None:
        """Take it from the queue for a run of its own. A signal now comes too late."""
        submission.adopted = True
        await self._report("promoted", submission)

    async def remove(self, submission: Submission) -> None:
        submission.will_not_start = True
        await self._report("removed", submission)

    async def refuse(self, submission: Submission, code: str | None = "no_model") -> None:
        """Report that the submission never started, in the one form that proves it."""
        submission.will_not_start = True
        await self._report("never_started", submission, code=code, message=NO_MODEL)

    async def let_return(self, submission: Submission) -> None:
        submission.over = True
        submission.will_not_start |= submission.signalled and not submission.adopted
        await self._report("returned", submission)

    async def let_fail(self, submission: Submission, code: str | None = None) -> None:
        """End the submission with an error. It is worded like a refusal, but does not prove one."""
        submission.over = True
        await self._report("failed", submission, code=code, message=NO_MODEL)

    async def start(self, *submissions: Submission, handle: bool = True) -> Run:
        """Start a run. With no submission it is one of the engine's own, such as a compaction."""
        run = Run(f"run-{len(self._runs) + 1}" if handle else None)
        if run.handle is not None:
            self._runs[run.handle] = run
        for submission in submissions:
            submission.run = run
        await self._report("run_started", *submissions, run=run.handle)
        return run

    async def join(self, run: Run, submission: Submission) -> None:
        submission.run = run
        await self._report("joined", submission, run=run.handle)

    async def start_tool(self, run: Run, tool: str = "shell") -> None:
        run.tools.append(tool)
        await self._report("tool_started", run=run.handle, tool=tool)

    async def end_tool(self, run: Run) -> None:
        await self._report("tool_ended", run=run.handle, tool=run.tools.pop())

    async def end(self, run: Run, outcome: Ending = "succeeded", code: str | None = None) -> None:
        """Report the run's end. Its tools, if any, go on."""
        run.ended = True
        consumed = [submission for submission in self.submissions if submission.run is run]
        message = NO_MODEL if outcome == "failed" else ""
        await self._report(
            "run_ended", *consumed, run=run.handle, outcome=outcome, code=code, message=message
        )

    async def prove(self, run: Run) -> None:
        while run.tools:
            await self.end_tool(run)
        run.settled = True
        self.note("settled", str(run.handle), run=run.handle)
        await self.world.settle()

    async def quarantine(self, run: Run) -> None:
        run.quarantined = True
        self.note("quarantined", str(run.handle), run=run.handle)
        await self.world.settle()

    async def complete(self, run: Run, outcome: Ending = "succeeded", code: str | None = None) -> None:
        """End the run normally: end its tools, report its end, and give the proof."""
        while run.tools:
            await self.end_tool(run)
        await self.end(run, outcome, code)
        await self.prove(run)

    def _find(self, run: str) -> Run:
        if run not in self._runs:
            raise EngineError(f"There is no run {run!r}.")
        return self._runs[run]

    async def _report(self, kind: ReportKind, *submissions: Submission, **facts: Any) -> None:
        report = Report(kind, tuple(submission.id for submission in submissions), **facts)
        self._reports[self.world.incarnation].append(report)
        texts = [submission.text for submission in submissions]
        words = [report.run, report.tool, report.outcome, report.code, *map(repr, texts)]
        self.note(kind, " ".join(filter(None, words)), report=report, texts=texts)
        await self.world.settle()
