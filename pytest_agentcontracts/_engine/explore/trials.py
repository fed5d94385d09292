"""Plays schedules against one driver, each only once."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ..judge import Judge
from ..runner import Played
from ..suite import Suite
from .schedule import Injection, Schedule
from .schedule_run import Observation, Scheduled, fault_of

_RESTLESS = 50_000
"""A runtime that has woken this often in one scenario has polled through hours, which takes seconds."""


@dataclass
class Trial:
    played: Played
    seen: Observation

    @property
    def failure(self) -> str | None:
        """What was broken. Shrinking keeps that the same."""
        return self.seen.failure

    @property
    def is_exhausting(self) -> bool:
        """It failed, and took too long to be played again and again."""
        return self.played.tripped or (self.failure is not None and self.played.wakeups > _RESTLESS)


class Trials:
    def __init__(self, judge: Judge, suite: Suite) -> None:
        self._judge, self._suite = judge, suite
        self._by_faults: dict[tuple[Injection, ...], list[Trial]] = defaultdict(list)

    def play(self, schedule: Schedule) -> Trial:
        crashes = any(fault_of(self._suite, one).kind == "crash" for one in schedule.injections)
        played = self._judge.play(self._suite, Scheduled(schedule), apart=crashes)
        if played.observed is None:
            return Trial(played, Observation(schedule, "error" if played.verdict == "error" else None))
        self._by_faults[schedule.injections].append(trial := Trial(played, played.observed))
        return trial

    def known(self, schedule: Schedule) -> Trial | None:
        """An earlier one that had the same faults, and made the choices that these numbers lead to."""
        return next((one for one in self._by_faults[schedule.injections] if one.seen.follows(schedule)), None)
