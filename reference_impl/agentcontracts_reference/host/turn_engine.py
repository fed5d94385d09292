"""The runtime's own turn loop, as the host's engine."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ..agent import Agent
from ..errors import ProviderError, RoundLimitReached
from ..messages import Image, Json
from ..tools import Tool
from .ports import Report

_CODES = {ProviderError: "provider_error", RoundLimitReached: "round_limit", OSError: "storage_error"}


@dataclass(frozen=True)
class _Job:
    session: str
    text: str
    images: Sequence[Image]


class TurnEngine:
    """Runs one turn at a time, and queues the rest. A run's handle is its submission's id.

    `make_agent` gets `tools` wrapped so that they report their start and end::

        TurnEngine(lambda tools: Agent(provider, store, tools), my_tools)
    """

    proves_settlement = True

    def __init__(self, make_agent: Callable[[list[Tool]], Agent], tools: Iterable[Tool] = ()) -> None:
        self.agent = make_agent([self._watched(tool) for tool in tools])
        self._reports: asyncio.Queue[Report] = asyncio.Queue()
        self._queue: dict[str, _Job] = {}
        self._run: str | None = None
        self._turn: asyncio.Task[str] | None = None

    async def submit(self, submission: str, session: str, text: str, images: Sequence[Image]) -> None:
        job = _Job(session, text, images)
        if self._run is None:
            self._report(Report("accepted", (submission,)))
            self._start(submission, job)
        else:
            self._queue[submission] = job
            self._report(Report("queued", (submission,)))
        self._report(Report("returned", (submission,)))

    async def signal(self, submission: str) -> None:
        if self._queue.pop(submission, None):
            self._report(Report("removed", (submission,)))

    async def abort(self, run: str) -> None:
        if self._turn and self._run == run:
            self._turn.cancel()

    async def settled(self, run: str) -> bool:
        """No tool outlives `Agent.run`, so the end of the turn's task is the proof."""
        if self._turn and self._run == run:
            await asyncio.wait([self._turn])
        return True

    async def next_report(self) -> Report:
        return await self._reports.get()

    def _start(self, submission: str, job: _Job) -> None:
        self._run = submission
        self._report(Report("run_started", (submission,), run=submission))
        self._turn = asyncio.create_task(self.agent.run(job.text, session=job.session, images=job.images))
        self._turn.add_done_callback(self._finish)

    def _finish(self, turn: asyncio.Task[str]) -> None:
        self._report(_ending(self._run, turn))
        self._run = self._turn = None
        if self._queue:
            submission = next(iter(self._queue))
            self._report(Report("promoted", (submission,)))
            self._start(submission, self._queue.pop(submission))

    def _watched(self, tool: Tool) -> Tool:
        async def run(arguments: Json) -> object:
            self._report(Report("tool_started", run=self._run, tool=tool.name))
            try:
                return await tool.run(arguments)
            finally:
                self._report(Report("tool_ended", run=self._run, tool=tool.name))

        return replace(tool, run=run)

    def _report(self, report: Report) -> None:
        self._reports.put_nowait(report)


def _ending(run: str | None, turn: asyncio.Task[str]) -> Report:
    if turn.cancelled():
        return Report("run_ended", run=run, outcome="cancelled")
    if error := turn.exception():
        code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), None)
        return Report("run_ended", run=run, outcome="failed", code=code, message=str(error))
    return Report("run_ended", run=run, outcome="succeeded", answer=turn.result())
