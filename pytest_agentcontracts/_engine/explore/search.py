"""One run of Hypothesis: it generates schedules until one fails in a new way, and then shrinks that."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from unittest import SkipTest

import hypothesis
from hypothesis import Phase
from hypothesis.database import DirectoryBasedExampleDatabase

from ..suite import Suite
from .schedule import Schedule
from .schedule_run import exploration_of
from .strategies import schedules
from .trials import Trial, Trials
from .variety import Variety

DRAWS = 5
"""About how many schedules are drawn for each that is played. Hypothesis targets after half of its draws."""

SHRINK_BUDGET = 400
"""The most scenarios that shrinking one failure may take."""

RUNAWAY_COST = 140
"""What a scenario that runs away counts as, since it takes as long."""


class _Failed(Exception):
    pass


class _Enough(BaseException):
    """Ends a run of Hypothesis, which takes any ``Exception`` for a failure."""


class _Failures(DirectoryBasedExampleDatabase):
    def save(self, key: bytes, value: bytes) -> None:
        """Hypothesis also saves the schedule at which it was stopped, which has not been played."""
        if not isinstance(sys.exception(), _Enough):
            super().save(key, value)


@dataclass
class Search:
    """``folder`` keeps each failure, for Hypothesis to try first in a later run."""

    suite: Suite
    trials: Trials
    budget: int
    folder: Path | None
    shrinks: bool = True
    tried: list[Trial] = field(default_factory=list)
    failures: dict[str, Trial] = field(default_factory=dict)
    unrepeatable: set[str] = field(default_factory=set)
    _steps: Counter[str] = field(default_factory=Counter)
    _shrinking: str | None = None
    _patience: int = 0

    @property
    def is_over(self) -> bool:
        has_run_away = self.tried and (self.tried[-1].is_exhausting or self.tried[-1].played.ran_away)
        return bool(has_run_away) or len(self.tried) >= self.budget

    def recall(self) -> None:
        """Try the stored failures. Only once: Hypothesis deletes one that does not fail anew."""
        if self.folder:
            self._run("", [Phase.reuse], lambda _: True)

    def generate(self, seed: str) -> None:
        self._run(seed, [Phase.generate, Phase.target], Variety().admits)

    def _run(self, seed: str, phases: list[Phase], admits: Callable[[Schedule], bool]) -> None:
        @hypothesis.settings(
            max_examples=max(10, DRAWS * (self.budget - len(self.tried))),
            database=_Failures(self.folder) if self.folder else None,
            derandomize=False,
            deadline=None,
            phases=[*phases, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.seed(seed)
        @hypothesis.given(schedules(self.suite.name, exploration_of(self.suite)))
        def survives(schedule: Schedule) -> None:
            if self._shrink(schedule) if self._shrinking else self._try(schedule, admits):
                raise _Failed

        self._shrinking = None
        with contextlib.suppress(_Failed, _Enough, SkipTest):
            survives()  # which Hypothesis skips if there is nothing to recall

    def _try(self, schedule: Schedule, admits: Callable[[Schedule], bool]) -> bool:
        if self.is_over:
            raise _Enough
        if self.trials.known(schedule) or not admits(schedule):
            return False
        self.tried.append(trial := self.trials.play(schedule))
        self._steps.update(trial.seen.steps)
        hypothesis.target(sum(1 / self._steps[one] for one in trial.seen.steps), label="steps seldom seen")
        if trial.failure is None or trial.failure in self.failures:
            return False
        self._shrinking, self.failures[trial.failure] = trial.failure, trial
        self._patience = SHRINK_BUDGET if self.shrinks and not trial.is_exhausting else 0
        if self._patience and not repeats(self.trials, trial):
            self.unrepeatable.add(trial.failure)
            self._patience = 0
        return True

    def _shrink(self, schedule: Schedule) -> bool:
        if self._patience <= 0:
            raise _Enough
        if (trial := self.trials.known(schedule)) is None:
            trial = self.trials.play(schedule)
            self._patience -= (
                SHRINK_BUDGET if trial.is_exhausting else 1 + RUNAWAY_COST * trial.played.ran_away
            )
        if trial.failure is None or trial.failure != self._shrinking:
            return False
        self.failures[trial.failure] = trial
        return True


def repeats(trials: Trials, trial: Trial) -> bool:
    return all(trials.play(trial.seen.schedule).failure == trial.failure for _ in range(2))
