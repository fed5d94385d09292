"""The two ends of the line between an incarnation and whatever runs its driver."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any, Protocol

from .._kernel.text import clip, printable, scrub
from .calls import Job, Outcome
from .view import RuntimeWorld

LOG_TAIL = 16_000
"""How many bytes of an error output are looked at."""

_FRAME = re.compile(r"\s+at \S")


def log_tail(logs: str) -> str:
    """The end of a process's error output, to be appended to a message.

    Python ends a traceback with the cause. Node and Java begin with it, so their frames are left out, all but
    the first of each stack.
    """
    lines = [line for line in scrub(logs[-LOG_TAIL:]).splitlines() if line.strip()]
    kept = [
        line for before, line in pairwise(["", *lines]) if not (_FRAME.match(before) and _FRAME.match(line))
    ]
    shown = [f"\n  {clip(printable(line), 400)}" for line in kept[-24:]]
    return "".join(["\nIts error output ends:", *shown]) if shown else ""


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
