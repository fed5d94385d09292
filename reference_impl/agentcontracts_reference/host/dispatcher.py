"""The host's side of the engine: it submits prompts, and tells each one what became of it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from ..messages import Image
from .background import Background
from .custody import Custody
from .ports import Engine, Event, Report
from .prompt import Phase, Prompt, Trigger
from .run import Run

_log = logging.getLogger(__name__)


@dataclass
class _Submission:
    prompt: Prompt
    custody: Custody
    handed_over: asyncio.Event = field(default_factory=asyncio.Event)
    deadline: asyncio.TimerHandle | None = None
    run: Run | None = None


class Dispatcher:
    """Lives as long as the process, because proof may come after a prompt's session has stopped."""

    def __init__(
        self, engine: Engine, background: Background, publish: Callable[[Event], None], deadline: float
    ) -> None:
        self._engine = engine
        self._background = background
        self._publish = publish
        self._deadline = deadline
        self._submissions: dict[str, _Submission] = {}
        self._run: Run | None = None

    def submit(
        self, prompt: Prompt, session: str, text: str, images: Sequence[Image], custody: Custody
    ) -> None:
        submission = self._submissions[prompt.id] = _Submission(prompt, custody)
        self._restart_deadline(submission)
        self._background.spawn(self._hand_over(submission, session, text, images))

    def withdraw(self, prompt: Prompt, code: str) -> None:
        """End a prompt that has not started, and ask the engine not to start it."""
        if prompt.fire(Trigger.WITHDRAW, code):
            self._signal(self._submissions[prompt.id])

    def abort_run(self) -> bool:
        """False if there is no run."""
        if self._run is None:
            return False
        self._run.abort()
        return True

    async def end_run(self, grace: float) -> None:
        if run := self._run:
            run.abort()
            with suppress(TimeoutError):
                await asyncio.wait_for(run.ended.wait(), grace)

    async def follow_engine(self) -> NoReturn:
        while True:
            report = await self._engine.next_report()
            if report.message:
                _log.info("The engine reported %s: %s", report.kind, report.message)
            known = [self._submissions[name] for name in report.submissions if name in self._submissions]
            if report.kind == "run_started":
                self._run = Run(report.run, self._engine, self._background)
            for submission in known:
                self._tell_submission(report, submission)
            if self._run is not None and self._run.handle == report.run:
                self._tell_run(report, self._run, known)
            self._forget_finished()

    def _tell_submission(self, report: Report, submission: _Submission) -> None:
        """The prompt learns what to tell its client, and the custody what is known of the bytes."""
        prompt, custody = submission.prompt, submission.custody
        match report.kind:
            case "accepted":
                self._advance(submission, Trigger.ACCEPT)
            case "queued":
                custody.adopted()
                self._advance(submission, Trigger.QUEUE)
            case "promoted":
                custody.adopted()
                self._advance(submission, Trigger.PROMOTE)
            case "removed":
                prompt.fire(Trigger.WITHDRAW, "removed")
                custody.declined()
            case "never_started":
                prompt.fire(Trigger.REJECT, report.code or "engine_error")
                custody.declined()
            case "returned":
                custody.submission_returned()
            case "failed":
                prompt.fire(Trigger.REJECT, report.code or "engine_error")
                custody.submission_failed()

    def _tell_run(self, report: Report, run: Run, submissions: list[_Submission]) -> None:
        match report.kind:
            case "run_started" | "joined":
                wanted = any(not submission.prompt.is_over for submission in submissions)
                for submission in submissions:
                    self._start(submission, run)
                if report.kind == "run_started" and submissions and not wanted:
                    run.abort_between_tools()
            case "tool_started":
                run.tool_started()
                self._publish(Event("tool", text=report.tool))
            case "tool_ended":
                run.tool_ended()
            case "run_ended":
                self._run = None
                run.end(report)
                for submission in self._submissions.values():
                    if submission.prompt.phase is Phase.QUEUED:
                        self._restart_deadline(submission)

    def _advance(self, submission: _Submission, trigger: Trigger) -> None:
        if submission.prompt.fire(trigger):
            self._restart_deadline(submission)

    def _start(self, submission: _Submission, run: Run) -> None:
        overdue = submission.prompt.phase is Phase.OVERDUE
        submission.run = run
        run.adopt(submission.prompt, submission.custody)
        if overdue:
            run.abort_between_tools()
        else:
            self._restart_deadline(submission)

    def _restart_deadline(self, submission: _Submission) -> None:
        if submission.deadline:
            submission.deadline.cancel()
        submission.deadline = asyncio.get_running_loop().call_later(self._deadline, self._expire, submission)

    def _expire(self, submission: _Submission) -> None:
        prompt = submission.prompt
        if prompt.phase is Phase.QUEUED and self._run is not None:
            return  # waiting for its turn is no fault; the run's end restarts the deadline
        if prompt.phase is Phase.RUNNING and submission.run is not None:
            submission.run.abort_between_tools()
        elif prompt.fire(Trigger.EXPIRE, "deadline"):
            self._signal(submission)

    async def _hand_over(
        self, submission: _Submission, session: str, text: str, images: Sequence[Image]
    ) -> None:
        try:
            await self._engine.submit(submission.prompt.id, session, text, images)
        except Exception:
            _log.warning("The engine did not take %s.", submission.prompt.id, exc_info=True)
            self._tell_submission(Report("failed"), submission)
        finally:
            submission.handed_over.set()

    def _signal(self, submission: _Submission) -> None:
        async def signal() -> None:
            await submission.handed_over.wait()  # or the signal could overtake the submission
            submission.custody.signalled()
            await self._engine.signal(submission.prompt.id)

        self._background.spawn(signal())

    def _forget_finished(self) -> None:
        for name, submission in list(self._submissions.items()):
            if submission.prompt.is_over and submission.custody.closed:
                del self._submissions[name]
                if submission.deadline:
                    submission.deadline.cancel()
