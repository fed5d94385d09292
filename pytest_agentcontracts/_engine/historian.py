"""Journals what a history needs and no point records: the runtime's logs, and what it was given."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._kernel.core import Core
from .._kernel.logs import Printed
from .._runtimes.lives import Lives
from .history import History


class Historian:
    """``terms`` gives the facts of the event ``Terms``. A contract may change them as it goes."""

    def __init__(self, core: Core, lives: Lives, terms: Callable[[], dict[str, object]]) -> None:
        self._core, self._lives, self._terms = core, lives, terms
        self._printed = Printed()
        self._noted: set[str] = set()
        self.records: list[str] = []
        """The log records of a runtime in this process. One in another writes them to its standard error."""
        core.background |= {"runtime.log", "scenario.terms"}

    def begin_again_to_read_output(self) -> None:
        """The files behind standard output and error have been emptied."""
        self._printed = Printed()

    def history(self) -> History:
        core = self._core
        written = [*self.records, *self._printed.text().splitlines(), *self._lives.logs().splitlines()]
        if lines := [line for line in dict.fromkeys(written) if line not in self._noted]:
            self._noted.update(lines)
            core.record("runtime.log", "", {"lines": lines}, quiet=True)
        core.record(
            "scenario.terms", "", {**self._terms(), "epoch": time.time() - core.clock.now}, quiet=True
        )
        history = History(list(core.journal))
        history.points_asked_for = core.journal.points_asked_for  # so that a mistyped one is found
        return history
