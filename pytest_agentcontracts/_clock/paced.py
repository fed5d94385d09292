"""Clocks that do not choose their own pace: one keeps to real time, and one to another process's clock."""

from __future__ import annotations

from .clock import MICROSECONDS, Clock
from .strands import MUTEX, Strand, real_monotonic


class RealClock(Clock):
    """Never jumps. For runtimes whose waits cannot be seen."""

    is_real = True

    def __init__(self) -> None:
        self._began = real_monotonic()
        super().__init__()

    @property
    def _micros(self) -> int:
        return round((real_monotonic() - self._began) * MICROSECONDS)

    @_micros.setter
    def _micros(self, value: int) -> None:
        pass

    def _advance(self, limit: int | None) -> None:
        super()._advance(self._micros)


class Follower(Clock):
    """A child process's clock. It moves when the harness says, and tells ``leader`` when all is idle."""

    def __init__(self, leader: Strand) -> None:
        super().__init__()
        self._leader = leader
        self.is_idle = False

    def move_to(self, seconds: float) -> None:
        self._micros = max(self._micros, round(seconds * MICROSECONDS))

    def next_timer(self) -> float | None:
        with MUTEX:
            due = [due for due, serial, strand in self._timers if strand.timer == serial]
        return min(due) / MICROSECONDS if due else None

    def _advance(self, limit: int | None) -> None:
        super()._advance(self._micros)
        if not self._ready and self._leader.asleep:
            self.is_idle = True
            self.make_ready(self._leader)
