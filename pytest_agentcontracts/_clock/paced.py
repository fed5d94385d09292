"""Clocks that do not choose their own pace: one keeps to real time, and one to another process's clock."""

from __future__ import annotations

from .clock import MICROSECONDS, Clock
from .managed import MUTEX, current, real_monotonic
from .outside import Wait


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
    """A child process's clock. It moves when the harness says, and leaves outside waits to the harness."""

    def __init__(self) -> None:
        super().__init__()
        self._leader = current()
        self._leader.is_harness = True
        self._leader.undivided += 1  # nothing runs while it waits for the harness
        self._settled: list[Wait] | None = None
        self.is_computing = False
        """The last ``settle`` returned although a thread is still busy."""

    def move_to(self, seconds: float) -> None:
        self._micros = max(self._micros, round(seconds * MICROSECONDS))

    def next_timer(self) -> float | None:
        with MUTEX:
            return None if (due := self.next_due()) is None else due / MICROSECONDS

    def settle(self) -> list[Wait]:
        """Let the runtime run until it is idle, or has computed for long. Returns its outside waits."""
        self._settled = None
        while self._settled is None:
            self._leader.park(None)
        return self._settled

    def give_way(self) -> None:
        """End this ``settle`` now. The calling thread is the first to run in the next.

        The harness may crash this process at the end of a call. So it has to hear of that before any other
        work gets done, or a write in the background would always be in time.
        """
        thread = current()
        with self.undivided():
            with MUTEX:
                if self._turn is not thread or not self._leader.asleep:
                    return
                self._settled, self.is_computing = [], True
                self._ready.extendleft((thread, self._leader))
            while thread in self._ready:
                thread.park(None)

    def _let_time_pass(self, waits: list[Wait]) -> None:
        self._check_watches(last=True)
        self._advance(self._micros, waits)

    def _advance(self, limit: int | None, waits: list[Wait] | None = None) -> None:
        super()._advance(self._micros)
        if not self._ready and self._leader.asleep:
            self._settled, self.is_computing = waits or [], bool(self.busy)
            self.make_ready(self._leader)
