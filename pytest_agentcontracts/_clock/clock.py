"""A clock that jumps to the next timer when, and only when, no thread can run.

An early jump would fire a runtime's own timeouts and accuse it falsely. So each thread of a
scenario is a *strand* that is either busy or parked, and a parked strand is marked busy by whoever
wakes it, before the operating system has scheduled it. An event loop is just a thread that parks
until its next timer.

Strands also take turns: a woken one waits until the running one parks. That makes a threaded
runtime's timeline repeatable. A strand that blocks where the clock cannot see it (in C, on a
socket) goes *adrift*: the others stop waiting for their turn, and time passes at its real pace.
"""

from __future__ import annotations

import heapq
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .strands import MUTEX, STRANDS, TICK, Strand, current, real_monotonic

PATIENCE = 0.5
"""Real seconds that a computing strand keeps its turn. A blocked one loses it once two ticks find it so."""

GRACE = 2.0
"""Real seconds without an idle moment before virtual time starts to follow real time."""

MICROSECONDS = 1_000_000


@dataclass(eq=False)
class Watch:
    """A condition that the clock checks whenever everything is idle, before it lets time pass."""

    holds: Callable[[], object]
    notify: Callable[[], None]
    last: bool = False  # the contract's own: it looks only when the runtime has nothing left to do


class Clock:
    """The time and the turns of one scenario."""

    is_real = False

    # Each scenario starts a day after the last one ended, so that whatever a runtime keeps at module
    # level (a cooldown, a circuit breaker) has expired, and never lies in the future.
    _lead = 0

    def __init__(self) -> None:
        self.lead = Clock._lead
        self.on_tick: Callable[[], None] = lambda: None
        self.watches: list[Watch] = []
        self.busy: set[Strand] = set()
        self.idle_at = self._ticked = self._turn_began = self._imported = real_monotonic()
        self._origin = int(real_monotonic()) + 1 + self.lead
        self._micros = 0
        self._cpu = time.process_time()
        self._members: set[Strand] = set()
        self._turn: Strand | None = None
        self._spot: object = None
        self._ready: deque[Strand] = deque()
        self._timers: list[tuple[int, int, Strand]] = []
        self._serial = itertools.count()
        self._dispatching = False

    @property
    def now(self) -> float:
        """Seconds since the scenario began."""
        return self._micros / MICROSECONDS

    def monotonic(self) -> float:
        return self._origin + self._micros / MICROSECONDS

    def open(self) -> None:
        """Make the calling thread the first strand."""
        with MUTEX:
            self.enlist(current())
            self._turn = current()
            for strand in list(STRANDS.values()):
                if strand.resident and strand.asleep:
                    strand.owner = None
                    self.enlist(strand)
                    strand.wake()

    def close(self) -> None:
        """Send every strand back to real time."""
        with MUTEX:
            Clock._lead += int(self.now) + 86_400
            self.on_tick = lambda: None  # a parked thread keeps its clock, but must not keep the world
            for strand in self._members:
                strand.clock = None
                dormant = strand.resident or strand.timer is None
                if strand.asleep and (strand in self._ready or strand.last_words or not dormant):
                    strand.resume()
            for collection in (self._members, self._ready, self._timers, self.busy, self.watches):
                collection.clear()

    def enlist(self, strand: Strand) -> None:
        with MUTEX:
            if strand.clock is None:
                strand.clock = self
                self._members.add(strand)
                if not strand.asleep:
                    self.busy.add(strand)

    def leave(self, strand: Strand) -> None:
        with MUTEX:
            strand.clock = None
            self._members.discard(strand)
            self.parked(strand, None)

    def parked(self, strand: Strand, timeout: float | None) -> None:
        self.busy.discard(strand)
        strand.timer = None
        if timeout is not None and timeout < 1e12:
            strand.timer = next(self._serial)
            due = self._micros + max(1, round(timeout * MICROSECONDS))
            heapq.heappush(self._timers, (due, strand.timer, strand))
        if self._turn is strand:
            self._turn = None
        self._dispatch()

    def make_ready(self, strand: Strand) -> None:
        strand.timer = None
        if strand not in self._ready:
            self._ready.append(strand)
        self._dispatch()

    def run(self, strand: Strand) -> None:
        if strand in self._ready:
            self._ready.remove(strand)
        self.busy.add(strand)
        self._turn, self._turn_began = strand, real_monotonic()
        strand.resume()

    @contextmanager
    def undivided(self) -> Iterator[None]:
        """No other strand gets a turn until the block ends or parks, so none sees its work half done."""
        strand = current()
        with MUTEX:
            strand.undivided += 1
            if self._turn is None and strand in self.busy:
                self._turn = strand
        try:
            yield
        finally:
            strand.undivided -= 1

    def has_timer_besides(self, strand: Strand) -> bool:
        return any(other.timer is not None for other in self._members if other is not strand)

    def has_stray_timer(self) -> bool:
        """Whether a thread that the scenario started is going to wake up by itself."""
        return any(
            strand.timer is not None and not (strand.resident or strand.pinned) for strand in self._members
        )

    def _dispatch(self, allowance: int = 0) -> None:
        """Give the turn to the next strand. With strands adrift, time moves by the allowance at most."""
        if self._turn is not None or self._dispatching:
            return
        self._dispatching = True
        try:
            if not self._ready:
                self._check_watches()
            if not self._ready and not self.busy:
                self.idle_at = real_monotonic()
                self._advance(None)
            elif not self._ready and allowance:
                self._advance(self._micros + allowance)
            if self._ready:
                self.run(self._ready[0])
        finally:
            self._dispatching = False

    def _check_watches(self) -> None:
        for watch in sorted(self.watches, key=lambda watch: watch.last):
            try:
                due = watch.holds()
            except Exception:  # the waiter evaluates it again, and gets the error itself
                due = True
            if due:
                self.watches.remove(watch)
                watch.notify()
                if self._ready:
                    return

    def _advance(self, limit: int | None) -> None:
        timers = self._timers
        while timers and timers[0][2].timer != timers[0][1]:
            heapq.heappop(timers)
        if timers and (limit is None or timers[0][0] <= limit):
            due, _, strand = heapq.heappop(timers)
            self._micros = max(self._micros, due)
            self.make_ready(strand)
        elif limit is not None:
            self._micros = limit

    def tick(self) -> None:
        """Fall back on real time for strands that neither park nor finish."""
        with MUTEX:
            now, cpu = real_monotonic(), time.process_time()
            elapsed = now - self._ticked
            if elapsed < TICK:
                return
            computing = cpu - self._cpu > elapsed / 10
            self._ticked, self._cpu = now, cpu
            if self._turn is not None and self._is_adrift(self._turn, now - self._turn_began, computing):
                self._turn = None
            if self.busy:
                self._note_liveness(now)
            overdue = self.is_real or now - max(self.idle_at, self._imported) > GRACE
            self._dispatch(round(min(elapsed, 10 * TICK) * MICROSECONDS) if overdue else 0)
        self.on_tick()

    def _is_adrift(self, strand: Strand, held: float, computing: bool) -> bool:
        """One that a loaded machine starves uses no processor either, but it does not stay on one spot."""
        frame, before = strand.frame(), self._spot
        self._spot = frame and (strand, frame.f_code, frame.f_lasti)
        working = computing or strand.serves or self._spot != before
        return not strand.undivided and held > (PATIENCE if working else TICK)

    def _note_liveness(self, now: float) -> None:
        if now - self.idle_at < PATIENCE:
            return
        for strand in list(self.busy):
            if strand.ident and strand.frame() is None:  # older than the scenario, and it has ended
                self.leave(strand)
            elif strand.is_importing():
                self._imported = now

    @property
    def imported_at(self) -> float:
        """The real time at which a strand was last seen inside an import."""
        return self._imported


def park_watching(strand: Strand, clock: Clock, watch: Watch, timeout: float | None) -> None:
    with MUTEX:
        clock.watches.append(watch)
    try:
        strand.park(timeout)
    finally:
        with MUTEX:
            if watch in clock.watches:
                clock.watches.remove(watch)
