"""One process with all its descendants, and whether each of their threads sleeps."""

from __future__ import annotations

from collections.abc import Callable

from . import system
from .managed import real_monotonic
from .system import Activity

QUIET = 0.05
"""Where threads cannot be seen, processes rest once they have used no processor time for this long."""


class Family:
    """A descendant stays in it even when its parent has ended."""

    def __init__(self, root: int) -> None:
        self.root = root
        self.threads: dict[int, tuple[int, Activity]] = {}
        """For each thread, its process and how it sleeps, as of the last look that found them all asleep."""
        self.runner: tuple[int, int] | None = None
        """The process and the thread that were running at the last look."""
        self.used = 0.0
        """The processor seconds that it has used, as far as has been seen."""
        self._marks: dict[int, float] = {root: 0}
        self._members: dict[int, int] = {}
        self._looked_at: int | None = None
        self._rested_at: int | None = None
        self._changed_at = real_monotonic()

    @property
    def pids(self) -> list[int]:
        return list(self._marks)

    def sleeps(self, newest_pid: Callable[[], int | None] = lambda: None) -> bool:
        """Whether each thread was seen asleep. That proves rest only if ``has_not_run`` holds afterwards.

        Listing the threads costs more than looking at them. So it is left out while the machine's
        ``newest_pid`` is what it was when they last rested. That is asked after the processes are marked, so
        a fork shows in it, or else in ``has_not_run``.
        """
        if not system.SEES_THREADS:
            return self._is_quiet()
        self._count_work()
        if self.runner is not None and system.sleep_of(*self.runner)[0] is Activity.RUNNING:
            return False
        self._looked_at = newest_pid()
        if self._looked_at is None or self._looked_at != self._rested_at:
            self._list()
        self.runner = self._rested_at = None
        found: dict[int, tuple[int, Activity]] = {}
        for thread, pid in self._members.items():
            activity, kind = system.sleep_of(pid, thread)
            if activity is Activity.RUNNING:
                self.runner = pid, thread
                return False
            if kind != system.ENDED:  # one that was killed in a wait has left its deadline in the page
                found[thread] = pid, activity
        self.threads = found
        return True

    def has_not_run(self) -> bool:
        """One that has run during the look may have woken or started another that the look had passed."""
        if system.SEES_THREADS and any(system.process_mark(pid) != at for pid, at in self._marks.items()):
            return False
        self._rested_at = self._looked_at
        return True

    def _count_work(self) -> None:
        now = {pid: mark for pid in self._marks if (mark := system.process_mark(pid)) is not None}
        self.used += sum(mark - self._marks[pid] for pid, mark in now.items()) / 1e9
        self._marks = dict(now)

    def _list(self) -> None:
        self._members, pending = {}, list(self._marks)
        while pending:
            threads = system.threads_of(pid := pending.pop())
            self._members |= dict.fromkeys(threads, pid)
            for child in system.children_of(pid, threads):
                if child not in self._marks and (mark := system.process_mark(child)) is not None:
                    self._marks[child] = mark
                    pending.append(child)

    def _is_quiet(self) -> bool:
        alive = filter(system.is_alive, (self.root, *system.descendants_of(self.root)))
        before, self._marks = self._marks, {pid: system.processor_time(pid) for pid in alive}
        self.used += sum(max(0, used - before.get(pid, 0)) for pid, used in self._marks.items())
        self._changed_at = self._changed_at if before == self._marks else real_monotonic()
        self.threads = {pid: (pid, Activity.TIMED) for pid in self._marks}  # any of them may wake by itself
        return real_monotonic() - self._changed_at > QUIET
