"""The clock where it does not choose its own pace: it keeps to real time, or to another process's clock."""

from __future__ import annotations

from .clock import MICROSECONDS, Clock
from .managed import MUTEX, current, real_monotonic
from .outside import Pace, Wait


class RealClock(Clock):
    """Never jumps. It is for a program that the library does not reach.

    The world still acts only while that program rests. So a contract never sees work half done, and a request
    that was already on its way is never taken for one that was started after a cancel.
    """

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

    def _move_to(self, micros: int) -> None:
        pass

    def _advance(self, limit: int | None) -> None:
        super()._advance(self._micros)


class Follower(Clock):
    """A child process's clock. It moves when the harness says, and leaves outside waits to the harness.

    It shares the harness's ``page``, but watches its own tree: a process may look only at its descendants.
    """

    def __init__(self, pace: Pace, page: str | None) -> None:
        super().__init__(pace, page)
        self._leader = current()
        self._leader.is_harness = True
        self._leader.undivided += 1  # nothing runs while it waits for the harness
        self._settled: list[Wait] | None = None
        self.is_computing = False
        """The last ``settle`` returned although a thread is still busy."""

    def move_to(self, seconds: float) -> None:
        self._move_to(round(seconds * MICROSECONDS))

    def next_timer(self) -> float | None:
        with MUTEX:
            due = [one for one in (self.next_due(), self.tree.next_due()) if one is not None]
            return min(due) / MICROSECONDS if due else None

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
            self._settled, self.is_computing = waits or [], waits is None
            self.make_ready(self._leader)
