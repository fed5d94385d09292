"""Keeps the budget for schedules that differ.

Hypothesis follows each new example with several variations of it, and begins with tiny ones. That suits a
test that costs no more than its draw. A scenario costs far more, and most such variations play alike.
"""

from __future__ import annotations

from collections import deque

from .schedule import Schedule
from .schedule_run import without_final_zeros

ONE_IN = 8
"""Of this many variations in a row, one is played."""


class Variety:
    def __init__(self) -> None:
        self._latest: deque[set[object]] = deque(maxlen=ONE_IN)
        self._passed_over = 0

    def admits(self, schedule: Schedule) -> bool:
        """A variation shares half of its faults and runs of choices with one of the latest schedules."""
        numbers = without_final_zeros(schedule.choices)
        pieces: set[object] = {*zip(numbers, numbers[1:], numbers[2:], strict=False), *schedule.injections}
        is_variation = any(2 * len(pieces & other) >= len(pieces) for other in self._latest)
        self._passed_over = (self._passed_over + 1) % ONE_IN if is_variation else 0
        if not self._passed_over:
            self._latest.append(pieces)
        return not self._passed_over
