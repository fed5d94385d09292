"""The two ends of the line between an incarnation and whatever runs its driver."""

from __future__ import annotations

from typing import Any, Protocol

from .._kernel.text import printable, scrub
from .calls import Job, Outcome
from .view import RuntimeWorld


def log_tail(logs: str) -> str:
    """The end of a process's error output, to be appended to a message."""
    lines = [f"\n  {printable(line)}" for line in scrub(logs[-4000:]).splitlines()[-12:]]
    return "".join(["\nIts error output ends:", *lines]) if lines else ""


class Host(Protocol):
    """The incarnation, as the process that runs its driver sees it."""

    dead: bool

    def view(self) -> RuntimeWorld: ...

    def finish(self, job: Job, outcome: Outcome[Any]) -> None:
        """A job has ended. Any later report of the same job is ignored."""


class Process(Protocol):
    """Runs one incarnation's driver, and reports the end of each job to its host."""

    def start(self, job: Job) -> None: ...

    def interrupt(self, job: Job) -> None:
        """Cancel the job's task."""

    def translate(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    def logs(self) -> str: ...

    def kill(self) -> None:
        """The incarnation is dead: stop its work."""

    def is_busy(self) -> bool: ...

    def close(self) -> None:
        """The scenario is over."""
