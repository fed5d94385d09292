"""What stands between a contract's calls and the process that runs the driver."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from ..._http.background import services
from ..._kernel.core import CALLER, Life
from ..._kernel.event import Event
from ..._kernel.journal import Journal
from ..._kernel.text import describe_error
from ..._kernel.verdicts import Misuse
from ..calls import Call, Job, Outcome
from ..process import Process

ASKING = ("provider.request", "provider.detour")


class Served(Protocol):
    """The incarnation, as its client sees it."""

    @property
    def process(self) -> Process: ...

    def finish(self, job: Job, outcome: Outcome[Any]) -> None: ...


class Client:
    """It passes each job on as it is. A subclass plays some as several jobs of its own, its *legs*."""

    def __init__(self, life: Life, served: Served) -> None:
        self._life, self._served, self._core = life, served, life.core
        self._legs: dict[Job, Callable[[Outcome[Any]], object] | None] = {}
        self._tasks: dict[object, asyncio.Task[None] | None] = {}

    def start(self, job: Job) -> None:
        self._served.process.start(job)

    def interrupt(self, job: Job) -> None:
        """Cancel the task that works on the job."""
        self._served.process.interrupt(job)

    def cancelled(self, job: Job, told: Call[Any] | None) -> None:
        """The user has stopped this job. ``told`` is the call of the driver's own ``cancel``, if any."""

    def describe(self, job: Job) -> str | None:
        """The call's words in a timeline, if its arguments would not do."""
        return None

    def takes(self, job: Job, outcome: Outcome[Any]) -> bool:
        """Whether the job that has ended is a leg. A process may report one again, and is then not heard."""
        if job not in self._legs:
            return False
        then, self._legs[job] = self._legs[job], None
        if then is not None:
            then(outcome)
        return True

    def close(self) -> None:
        """The incarnation is dead."""
        for key in list(self._tasks):
            self._stop(key)

    def _start_leg(self, leg: Job, then: Callable[[Outcome[Any]], object]) -> None:
        self._legs[leg] = then
        self._served.process.start(leg)

    def _spawn(self, key: object, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Do the work on the harness's own loop, on the incarnation's behalf."""

        async def perform() -> None:
            CALLER.set(self._life)
            try:
                await work()
            except Exception as error:
                self._core.abort(Misuse(f"The harness's client raised {describe_error(error)}"), cause=error)

        def begin() -> None:
            if key in self._tasks and not self._life.dead:
                self._tasks[key] = services().spawn(perform())

        self._tasks[key] = None
        services().soon(self._core.clock, begin)

    def _stop(self, key: object) -> None:
        if (task := self._tasks.pop(key, None)) is not None and not task.done():
            services().soon(self._core.clock, task.cancel)


def letters(text: str) -> str:
    """What is left of a text however it is wrapped, escaped or marked up."""
    return "".join(filter(str.isalnum, text))


def cue_of(prompt: str) -> str:
    """The part by which a prompt is known in a request."""
    return letters(prompt[:60])


def has_reached_the_model(journal: Journal, prompt: str, after: Event | None) -> bool:
    return any(
        cue_of(prompt) in letters(message.text)
        for event in journal.events(ASKING, after=after)
        for message in event.data["request"].messages
    )
