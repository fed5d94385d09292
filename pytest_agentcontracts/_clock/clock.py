"""A clock that jumps to the next timer when, and only when, nothing else can happen.

An early jump would fire a runtime's own timeouts, and accuse it falsely. So each thread of a scenario is
either *busy* or *parked*, and whoever wakes a parked thread marks it busy, before the operating system has
scheduled it. An event loop is just a thread that parks until its next timer.

Threads also take turns: a woken one waits until the running one parks. That makes a threaded runtime's
timeline repeatable.

A thread may also go to sleep inside C code, without parking. The *keeper*, a thread of the clock's own,
notices that, and the sleeper loses its turn and counts as *blocked*. Native code and child processes read
this clock's time from its ``page``, and publish their deadlines there. Before each jump the clock checks that
the blocked threads still sleep, that the ``tree`` of processes rests, and that the runtime waits for nothing
``outside`` the scenario.
"""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from . import preload
from .blocked import Sleep
from .file_times import FileTimes
from .keeper import Keeper
from .managed import MUTEX, THREADS, ManagedThread, Owner, Watch, as_harness, current, real_monotonic
from .outside import CAREFUL_STANDSTILL, STANDSTILL, Outside, Pace, Wait
from .page import Page
from .tree import Tree

MICROSECONDS = 1_000_000
LULL = MICROSECONDS // 4
"""The virtual time for which a lone poller may run on before the clock looks around again. See ``naps``."""
_DAY, _MOST_LEAD, _NEVER = 86_400, 10**8, 10**20


class Clock:
    """The time and the turns of one scenario."""

    is_real = False

    # Where scenarios share a process, the monotonic clock of each starts a day after the last one ended, so
    # that a cooldown kept at module level has expired. It starts over before floats lose their microseconds.
    _lead = 0

    def __init__(self, pace: Pace | None = None, page: str | None = None) -> None:
        self.outside, self.page = Outside(pace), Page(page)
        self.tree, self.file_times = Tree(self.page, self.outside, is_real=self.is_real), FileTimes(self.page)
        self.outside.sources.append(self.tree.waits)
        self.outside.sources.append(lambda: (one.wait for one in self.blocked.values() if one.wait))
        self.on_tick: Callable[[], None] = lambda: None
        self.before_jump: Callable[[float], object] = lambda seconds: None
        self.slack: Callable[[], float] = lambda: 0
        """The seconds by which the runtime's timers may be late, so that an idle poller wakes less often."""
        self.is_in_a_lull: Callable[[], bool] = lambda: False
        """Whether the runtime has been silent for so long that it probably hangs."""
        self.remote_work: Callable[[], float] = lambda: 0
        """The processor seconds that the runtime has used in another process since it was last idle."""
        self.remote_out_of_reach: list[str] = []
        """As ``out_of_reach``, by the word of a runtime in another process."""
        self.is_in_flight: Callable[[], bool] = lambda: False
        """Whether a request has arrived in part. The kernel may be holding back the rest."""
        self.remarks: set[str] = set()
        self.watches: list[Watch] = []
        self.busy: set[ManagedThread] = set()
        self.blocked: dict[ManagedThread, Sleep] = {}
        self.members: set[ManagedThread] = set()
        self._paused: dict[Owner, list[ManagedThread]] = {}
        """For each paused incarnation, the threads that have been woken meanwhile."""
        self._origin = int(real_monotonic()) + 1 + Clock._lead
        self._micros = self._last_reading = self._readings = 0
        self._turn: ManagedThread | None = None
        self._turns = 0
        self._ready: deque[ManagedThread] = deque()
        self._timers: list[tuple[int, int, ManagedThread]] = []
        self._serial = itertools.count()
        self._dispatching = self._tree_works = False
        self._first: ManagedThread | None = None
        self._idle_moments = 0
        self._stall: tuple[float, int] | None = None  # the real and the virtual time at which it began
        self._looked = real_monotonic()
        self._lull_ends = 0
        self._last_nap: object = None
        self.keeper = Keeper(self)

    @property
    def now(self) -> float:
        """Seconds since the scenario began."""
        return self._micros / MICROSECONDS

    def monotonic(self) -> float:
        return self._origin + self._micros / MICROSECONDS

    def read(self) -> float:
        """The monotonic time, for the runtime's own code.

        A real clock moves between any two readings, and some loops need that in order to end: the one in
        ``multiprocessing`` polls until its deadline has *passed*. So once a thread has read this clock many
        times in one turn, each reading is a microsecond later than the last. No timer notices.
        """
        self._readings += 1
        self._last_reading = max(self._micros, self._last_reading + (self._readings > 20))
        return self._origin + self._last_reading / MICROSECONDS

    def remark(self, text: str) -> None:
        """Tell the user, at the end of the run, of something that the clock has done to the runtime."""
        self.remarks.add(text)

    def variables(self, environment: Mapping[str, str | None]) -> dict[str, str]:
        """What to add to a program's environment, so that it lives by this clock."""
        with as_harness():  # the library may have to be built
            return {} if self.is_real else preload.variables(environment, self.page.path)

    def out_of_reach(self) -> list[str]:
        """The names of all in the scenario that may have a deadline which this clock cannot see."""
        native = [one.wait.what for one in list(self.blocked.values()) if one.wait]
        return sorted({*self.tree.out_of_reach(), *native, *self.remote_out_of_reach})

    def open(self, date: int) -> None:
        """Make members of the calling thread, and of those that the adapter's import has started.

        At time zero the wall clock shows ``date``.
        """
        if not self.page.is_borrowed:
            self.page.shared.origin, self.page.shared.date = self._origin * 10**9, date * 10**9
        preload.keep_real_time(True)  # this thread is the harness's, and waits only through the stand-ins
        if not self.is_real:
            preload.join(self.page.path, self._origin * 10**9)
        self.tree.open()
        with MUTEX:
            self._first = self._turn = current()
            self.enlist(self._first)
            for thread in list(THREADS.values()):
                if thread.from_import and thread.clock is None and not thread.outsider:
                    self.enlist(thread)
                    thread.wake()
                    thread.on_enlist()
        self.keeper.start()

    def close(self) -> None:
        """Send every thread back to real time."""
        self.keeper.stop()
        self.page.close()
        with MUTEX:
            Clock._lead = (Clock._lead + int(self.now) + _DAY) % _MOST_LEAD
            for thread in self.members:
                thread.clock = None
                if thread.asleep:
                    thread.resume()
            for collection in (
                self.members,
                self._ready,
                self._timers,
                self.busy,
                self.blocked,
                self.watches,
            ):
                collection.clear()

    # What threads tell the clock. The caller holds the mutex, unless the method takes it.

    def enlist(self, thread: ManagedThread) -> None:
        with MUTEX:
            if thread.clock is None:
                thread.clock = self
                self.members.add(thread)
                if not thread.asleep:
                    self.busy.add(thread)

    def leave(self, thread: ManagedThread) -> None:
        with MUTEX:
            thread.clock = None
            self.members.discard(thread)
            self.parked(thread, None)

    def parked(self, thread: ManagedThread, timeout: float | None) -> None:
        self.busy.discard(thread)
        self.blocked.pop(thread, None)
        thread.timer = None
        if timeout is not None and timeout < 1e12:
            thread.timer = next(self._serial)
            due = self._micros + max(1, round(timeout * MICROSECONDS))
            heapq.heappush(self._timers, (due, thread.timer, thread))
        if self._turn is thread:
            self._turn = None
        self.dispatch()

    def naps(self, thread: ManagedThread, timeout: float) -> bool:
        """Let a poller's wait pass without parking it, if nothing else can happen meanwhile.

        A loop that polls may be counting its polls, so each has to take place before it is said to hang:
        720,000 at 10 ms. Looking for outside waits and due watches costs ten times as much as the poll. So in
        a lull that is left out for a few polls in a row. Any other wait, an event, a new child or a
        request to a peer brings it back at once.
        """
        if not timeout * MICROSECONDS <= self._lull_ends - self._micros:
            return False
        step = max(1, round(timeout * MICROSECONDS))
        last, self._last_nap = self._last_nap, (thread, step, self.outside.progress(), self.outside.asked)
        if last != self._last_nap or self._turn is not thread or self._ready or len(self.busy) > 1:
            return False
        if (other := self.next_due()) is not None and other <= self._micros + step:
            return False
        self._move_to(self._micros + step)
        self._turns, self._idle_moments, self._readings = self._turns + 1, self._idle_moments + 1, 0
        return True

    def make_ready(self, thread: ManagedThread) -> None:
        thread.timer = None
        if thread.owner in self._paused and thread is not self._first:
            self._paused[thread.owner].append(thread)
            self.keeper.hurry()  # if this was the clock's own doing, no other thread is there to go on
        elif thread not in self._ready:
            self._ready.append(thread)
        self.dispatch()

    def pause(self, owner: Owner) -> None:
        """Give the owner's threads no turn until ``resume``, while time goes on."""
        with MUTEX:
            self._paused.setdefault(owner, [])

    def resume(self, owner: Owner) -> None:
        with MUTEX:
            for thread in self._paused.pop(owner, ()):
                thread.wake()

    def run(self, thread: ManagedThread) -> None:
        if thread in self._ready:
            self._ready.remove(thread)
        self.busy.add(thread)
        self._turn, self._turns, self._readings = thread, self._turns + 1, 0
        thread.resume()

    @contextmanager
    def undivided(self) -> Iterator[None]:
        """No other thread gets a turn until the block ends or parks, so none sees its work half done."""
        thread = current()
        with MUTEX:
            thread.undivided += 1
            if self.blocked.pop(thread, None):
                self.busy.add(thread)
            if self._turn is None and thread in self.busy:
                self._turn = thread
        try:
            yield
        finally:
            thread.undivided -= 1

    def spend(self, seconds: float) -> None:
        """Time passes while the calling thread keeps its turn. What falls due meanwhile is met afterwards."""
        with MUTEX:
            self._move_to(self._micros + round(seconds * MICROSECONDS))

    # What the keeper and the watchdog ask and tell it

    @property
    def progress(self) -> tuple[int, int]:
        """How many turns have begun, and how often no thread was busy."""
        return self._turns, self._idle_moments

    @property
    def stalled_for(self) -> float | None:
        """The real seconds for which time has waited for the outside, if it does."""
        return None if self._stall is None else real_monotonic() - self._stall[0]

    @property
    def is_deadlocked(self) -> bool:
        """Whether nothing that the clock can see will ever happen again."""
        with MUTEX:
            is_alive = self.busy or self._ready or self._stall or self._tree_works
            return not is_alive and self.next_due() is None and self.tree.first_deadline() is None

    def next_due(self) -> int | None:
        timers = self._timers
        while timers and timers[0][2].timer != timers[0][1]:
            heapq.heappop(timers)
        return timers[0][0] if timers else None

    def end_turn(self, thread: ManagedThread, sleep: Sleep | None = None) -> None:
        """A busy thread has computed for too long, or, with ``sleep``, is blocked."""
        if thread in self.busy and not thread.undivided:
            if sleep is not None:
                self.busy.remove(thread)
                self.blocked[thread] = sleep
            if self._turn is thread:
                self._turn = None

    def dispatch(self, allowance: float = 0) -> None:
        """Give the turn to the next thread. While some are busy, time moves by the allowance at most."""
        if self._turn is not None or self._dispatching:
            return
        self._dispatching = True
        try:
            if not self._ready:
                self._find_work(allowance)
            if self._ready:
                self.run(self._ready[0])
        finally:
            self._dispatching = False

    def _find_work(self, allowance: float) -> None:
        # The order matters. A child that has just answered is no longer at work, so its answer has to be
        # found by what is checked after it: the threads that it has woken, and then the watches.
        worked, self._tree_works = self._tree_works, not self.busy and self._is_tree_at_work()
        waits = [] if self.busy or self._tree_works or self.is_real else self.outside.look()
        for thread, sleep in list(self.blocked.items()):
            if not sleep.lasts(thread):
                del self.blocked[thread]
                self.busy.add(thread)
                self.keeper.hurry()
        self._check_watches(last=False)
        if self._ready:
            self._tree_works = False
        elif self._tree_works:
            if not worked:
                self.keeper.hurry()
            self._go_on_meanwhile(allowance + self.tree.overtime())
        elif self.busy:
            self._go_on_meanwhile(allowance, anyway=self.is_real)
        elif self.tree.wake_the_due():
            self._idle_moments += 1
            self.keeper.hurry()
        else:
            self._idle_moments += 1
            self._let_time_pass(waits)

    def _is_tree_at_work(self) -> bool:
        blocked, busy = ([one.native_id for one in threads] for threads in (self.blocked, self.busy))
        is_at_work = self.tree.is_at_work(blocked, busy)
        return is_at_work or (self.is_real and bool(self.tree.programs) and self.is_in_flight())

    def _go_on_meanwhile(self, allowance: float, *, anyway: bool = False) -> None:
        """Something computes. Time moves only by the part of its work that counts as time."""
        if allowance or anyway:
            self._check_watches(last=True)
            self._advance(self._micros + round(allowance * MICROSECONDS))
            if allowance and self.busy:
                self._is_tree_at_work()  # to learn the deadlines, which are not looked at while a thread runs
            self.tree.wake_the_due()

    def _let_time_pass(self, waits: list[Wait]) -> None:
        now, before = real_monotonic(), self._looked
        self._looked = now
        is_lull = not (waits or self.blocked or self.is_real) and self.is_in_a_lull()
        self._lull_ends = min(self._micros + LULL, self.tree.first_deadline() or _NEVER) if is_lull else 0
        if not self.outside.holds_time(waits, now - before):
            self._stall = None
            self._check_watches(last=True)
            self._advance(None)
            return
        if self._stall is None:
            self._stall = now, self._micros
            self.keeper.hurry()
        stalled = now - self._stall[0]
        only_lingers = all(wait.kind == "more" for wait in self.outside.current)
        if not only_lingers and stalled > (CAREFUL_STANDSTILL if self.outside.pace.careful else STANDSTILL):
            self._check_watches(last=True)
            self._advance(self._stall[1] + round(stalled * MICROSECONDS))

    def _check_watches(self, *, last: bool) -> None:
        for watch in [watch for watch in self.watches if watch.last == last]:
            if self._ready:
                return
            try:
                due = watch.holds()
            except Exception:  # the waiter evaluates it again, and gets the error itself
                due = True
            if due:
                self.watches.remove(watch)
                watch.notify()

    def _advance(self, limit: int | None) -> None:
        """Fire the next timer, if it is not after the limit. Otherwise move to the limit."""
        if self._ready:
            return
        due = self.next_due()
        if limit is not None:
            self._move_to(min(limit, _NEVER if due is None else due))
        elif (due is None or due > self._micros) and self._jump(due):
            return
        if due is not None and due <= self._micros:
            self.make_ready(heapq.heappop(self._timers)[2])

    def _jump(self, due: int | None) -> bool:
        """Move to the first deadline of all. True if something has to come before Python's next timer."""
        first = min((one for one in (due, self.tree.next_due()) if one is not None), default=None)
        target = _NEVER if first is None else self._coalesced(first)
        if (target := min(target, self.tree.next_due_of_servers(first) or _NEVER)) == _NEVER:
            return True
        self.before_jump((target - self._micros) / MICROSECONDS)
        if self._ready:
            return True
        self._move_to(target)
        # A runtime in another process has to hear of the new time before its children act on it.
        if is_due := self.tree.is_due() if self.tree.adopted else self.tree.wake_the_due():
            self.keeper.hurry()
        return is_due

    def _move_to(self, micros: int) -> None:
        if micros > self._micros:
            self.file_times.note_jump(micros * 1000, self.outside.progress())
            self._micros = micros
            self.page.shared.now = max(self.page.shared.now, micros * 1000)

    def _coalesced(self, due: int) -> int:
        """The contract's own timer is never late, so all is caught up by the time that it acts."""
        if not (slack := self.slack()):
            return due
        own = [at for at, serial, thread in self._timers if thread is self._first and thread.timer == serial]
        return max(due, min(self._micros + round(slack * MICROSECONDS), *own)) if own else due
