"""A fault at each step in turn. The first run is clean, and only notes which steps there are."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .core import Core
from .event import Event, Fault
from .faults import Rule
from .journal import Pattern, Where, matches


@dataclass(frozen=True)
class Step:
    """The ``nth`` passage through a point within a sweep, and which of its faults fires there."""

    point: str
    nth: int
    fault: int
    label: str
    crashes: bool = False

    def __str__(self) -> str:
        return f"{self.point}#{self.nth}:{self.label}"


class Sweep:
    """What ``with world.sweep(...) as step`` gives: the fault of this run, if it has one.

    The contract first runs with no fault, which finds the steps. It then runs once for each fault at each
    step. ``fired`` tells the runs apart, and ``release()`` lets a step go on that ``hold`` has stopped::

        with world.sweep(crash(), on="store.*") as step:
            await attempt(runtime.run("Hi"))
        if step.fired:
            await world.restart()
    """

    def __init__(
        self,
        core: Core,
        faults: Sequence[Fault],
        *,
        on: Pattern,
        where: Where | None,
        times: int | None,
        step: Step | None,
    ) -> None:
        self.steps: list[Step] = []
        self._labels, self._on, self._where = _labels(faults), on, where
        self._faults, self._changes_nothing = faults, core.changes_nothing
        self._passed: Counter[str] = Counter()
        self._open = True
        self._step = step
        self.rule = None if step is None else Rule(core, on, faults[step.fault], times=times, where=self._due)

    @property
    def fired(self) -> Event | None:
        """Where the fault struck; ``None`` until then, and in the clean run."""
        return self.rule.fired[0] if self.rule and self.rule.fired else None

    def release(self) -> None:
        """Let a held step go on."""
        if self.rule is not None:
            self.rule.release()

    def observe(self, event: Event) -> None:
        if self._open and self._counts(event):
            self._passed[event.point] += 1
            self.steps += [
                Step(event.point, self._passed[event.point], index, label, fault.kind == "crash")
                for index, (fault, label) in enumerate(zip(self._faults, self._labels, strict=True))
                if not self._repeats_another(fault, event)
            ]

    def _repeats_another(self, fault: Fault, event: Event) -> bool:
        """A crash after an operation that changes nothing leaves what a crash before it does."""
        is_alike = fault.kind == "crash" and fault.after and event.point in self._changes_nothing
        return is_alike and replace(fault, after=False) in self._faults

    def close(self) -> None:
        self._open = False
        if self.rule is not None:
            self.rule.lift()

    def _counts(self, event: Event) -> bool:
        return matches(event.point, self._on) and (self._where is None or bool(self._where(event)))

    def _due(self, event: Event) -> bool:
        if self._step is None or not self._counts(event):
            return False
        return bool(self.fired) or (event.point, self._passed[event.point]) == (
            self._step.point,
            self._step.nth,
        )


def _labels(faults: Sequence[Fault]) -> list[str]:
    words = [re.sub(r"\W+", "-", str(fault)).strip("-") for fault in faults]
    return [f"{word}-{number}" if words.count(word) > 1 else word for number, word in enumerate(words, 1)]
