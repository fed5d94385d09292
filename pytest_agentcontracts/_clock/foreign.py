"""Clocks for a foreign program: one that is not ours to patch, and can only be watched from outside.

Its time cannot be stopped, so these clocks run at the real pace while it works. But the world acts only
while the program rests. So a contract never sees work half done, and a request that was already on its way is
never taken for one that was started after a cancel.
"""

from __future__ import annotations

from collections.abc import Callable

from . import system
from .clock import MICROSECONDS
from .managed import real_monotonic
from .outside import Wait
from .paced import RealClock
from .preload import NANOSECONDS, Page, Timer
from .system import Activity

PATIENCE, REAL_PATIENCE = 10.0, 60.0
"""The processor seconds, and the real ones, for which the world waits for a program that does not rest."""

POLL, POLLS = NANOSECONDS // 10, 20
"""A thread is a poller once it has had this many waits in a row that were no longer than this."""

TICK, COUNTED = 0.5, 700
"""A poller may be an event loop, with other timers that the page does not show. Node's ``fetch`` measures its
timeouts by counting ticks of half a second. So for as long as those can last, no such tick is left out."""

QUIET = 0.05
"""Where threads cannot be seen, a program rests once it has used no processor time for this long."""


class ForeignClock(RealClock):
    """Real time. ``roots`` are the processes that, with their descendants, make up the program."""

    # A program also rests between the steps of its own scheduler, on timers of a few milliseconds. If a reset
    # raced those, it would drop the text before it in one run, and show it in the next.
    reaction = 0.25

    def __init__(self) -> None:
        super().__init__()
        self.roots: set[int] = set()
        self.is_in_flight: Callable[[], bool] = lambda: False
        """Whether a request has arrived in part. The kernel may be holding back the rest."""
        self._marks: dict[int, float] = {}
        self._threads: dict[int, tuple[int, Activity]] = {}
        self._sleeps = False
        self._runner: tuple[int, int] | None = None
        """The process and thread that were running at the last look."""
        self._rested_at = self._changed_at = real_monotonic()
        self._worked = 0.0
        """The processor seconds that it has used since it last rested."""

    def _find_work(self, allowance: float) -> None:
        # The program is looked at first. Whatever it wrote before it slept is then found by the watches.
        self._sleeps = not self.busy and self._look()
        self.outside.sources.clear()  # they are about runtimes in this process
        super()._find_work(allowance)

    def _look(self) -> bool:
        """Whether every thread of the program sleeps."""
        # A start takes seconds, and walking the tree at each look would cost a fifth as much again.
        if self._runner and system.sleep_of(*self._runner)[0] is Activity.RUNNING:
            self._count_work(list(self._marks))
            return False
        pids = [one for root in tuple(self.roots) for one in (root, *system.descendants_of(root))]
        if not system.SEES_THREADS:
            before, self._marks = self._marks, {pid: system.processor_time(pid) for pid in pids}
            self._changed_at = self._changed_at if before == self._marks else real_monotonic()
            return real_monotonic() - self._changed_at > QUIET
        self._count_work(pids)
        self._threads, self._runner = {}, None
        for pid in pids:
            for thread in system.threads_of(pid):
                if (activity := system.sleep_of(pid, thread)[0]) is Activity.RUNNING:
                    self._runner = pid, thread
                    return False
                self._threads[thread] = pid, activity
        return self._has_not_run()  # or it may have woken a thread that we had seen asleep

    def _count_work(self, pids: list[int]) -> None:
        before, self._marks = self._marks, {pid: system.process_mark(pid) or 0 for pid in pids}
        self._worked += sum(mark - before.get(pid, mark) for pid, mark in self._marks.items()) / NANOSECONDS

    def _has_not_run(self) -> bool:
        return all((system.process_mark(pid) or 0) == mark for pid, mark in self._marks.items())

    def _let_time_pass(self, waits: list[Wait]) -> None:
        if rests := self._sleeps and not self.is_in_flight():
            self._rested_at, self._worked = real_monotonic(), 0
        patience = REAL_PATIENCE if system.SEES_THREADS else PATIENCE
        if not rests and self._worked < PATIENCE and real_monotonic() - self._rested_at < patience:
            return
        self._check_watches(last=True)
        self._advance(None)
        if rests and not self._ready:
            self._while_all_rest()

    def _while_all_rest(self) -> None:
        pass


class SkippingClock(ForeignClock):
    """Real time, less the waits: while all rest, it skips to the next deadline of the world or the program.

    It never skips past a deadline, since some libraries measure a timeout by counting their own ticks. Nor
    does it skip while the program has a timer that the page does not show, which would then be late.

    There is one exception, unless the clock is ``exact``. An hour of a thread that polls forty times a second
    would take minutes. So a poller may wake late, by a small part of the time for which nothing has happened.
    Between turns so may any timer, as on the virtual clock.
    """

    is_real = False

    def __init__(self, page: Page, *, exact: bool = False) -> None:
        self.page, self._is_exact = page, exact
        super().__init__()
        self.unseen_for = 0.0
        """The real seconds for which nothing could be skipped, because a timer or a process was unseen."""
        self.untimed: Callable[[int], bool] = lambda pid: False
        """Whether a process is known to have no use for a clock."""
        self._known: set[int] = set()
        self._unseen_at: float | None = None
        self._polls: dict[int, int] = {}
        self._progress, self._quiet_since = -1, 0.0
        self._files_read_at, self._misses_a_file = 0.0, False

    @property
    def _micros(self) -> int:
        return round((real_monotonic() - self._began) * MICROSECONDS) + self.page.offset // 1000

    @_micros.setter
    def _micros(self, value: int) -> None:
        pass

    @property
    def skipped(self) -> float:
        return self.page.offset / NANOSECONDS

    def close(self) -> None:
        super().close()
        self.page.close()

    def _while_all_rest(self) -> None:
        waits = self._waits()
        if self._ring(waits) or not self._sees_everything(waits) or not self._has_not_run():
            return
        spans = [self._allowed_by(thread, timer) for thread, timer in waits.items()]
        if (due := self.next_due()) is not None:
            spans.append((due - self._micros) * 1000)
        if spans and min(spans) < 10**8 * NANOSECONDS:
            self.page.skip(max(0, min(spans)))
            if not self._ring(self._waits()):
                self._advance(None)
            self.keeper.hurry()

    def _allowed_by(self, thread: int, timer: Timer) -> int:
        """How far the clock may skip as far as this thread goes."""
        if self._progress != (progress := self.outside.progress()):
            self._progress, self._quiet_since = progress, self.now
        if timer.span > POLL:
            self._polls.pop(thread, None)
        if self._is_exact:
            return timer.left
        if between_turns := self.slack():
            return max(timer.left, round(between_turns * NANOSECONDS))
        if self._polls.get(thread, 0) < POLLS:
            return timer.left
        quiet = self.now - self._quiet_since
        slack = min(quiet / 10, TICK) if quiet < COUNTED else quiet / 50
        return max(timer.left, round(slack * NANOSECONDS))

    def _waits(self) -> dict[int, Timer]:
        waits = self.page.waits()
        for thread in waits.keys() - self._threads.keys():
            del waits[thread]
            if system.thread_name(thread, thread) == "":
                self.page.forget(thread)
        return waits

    def _ring(self, waits: dict[int, Timer]) -> bool:
        due = [thread for thread, timer in waits.items() if timer.left <= 0]
        for thread in due:
            self._polls[thread] = self._polls.get(thread, 0) + 1
            self.page.ring(self._threads[thread][0], thread)
        return bool(due)

    def _sees_everything(self, waits: dict[int, Timer]) -> bool:
        for pid in self._marks.keys() - self._known:
            if self.page.is_mapped_by(pid) or self.untimed(pid) or not system.is_alive(pid):
                self._known.add(pid)
        sees = self._known.issuperset(self._marks) and all(
            thread in waits or activity is not Activity.TIMED
            for thread, (_, activity) in self._threads.items()
        )
        if (now := real_monotonic()) - self._files_read_at > 0.1:  # which is too slow to do at each skip
            self._files_read_at = now
            self._misses_a_file = any(map(self.page.misses_a_timer_file_of, self._marks))
        sees = sees and not self._misses_a_file
        self.unseen_for += 0 if sees or self._unseen_at is None else now - self._unseen_at
        self._unseen_at = None if sees else now
        return sees
