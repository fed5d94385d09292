"""How late the clock may wake a thread of the tree that polls.

The clock never jumps past a deadline, since some code measures a timeout by counting its own ticks. But each
waking costs a look at every thread, and an hour of one that polls forty times a second would take minutes.
So a poller may wake late, by a small part of the time for which nothing has happened. A scenario that then
does not pass is played again with ``exact`` pollers, and that verdict counts.
"""

from __future__ import annotations

from .page import NANOSECONDS, Timer

POLL, POLLS = NANOSECONDS // 3, 20
"""A thread is a poller once it has had this many waits in a row that were no longer than this."""

TICK, COUNTED = NANOSECONDS // 2, 700 * NANOSECONDS
"""A poller may be an event loop, with other timers that the page does not show. Node's ``fetch`` measures its
timeouts by counting ticks of half a second. So for as long as those can last, no such tick is left out."""


class Pollers:
    def __init__(self, *, exact: bool) -> None:
        self._is_exact = exact
        self._polls: dict[int, int] = {}

    def note_waking(self, thread: int, timer: Timer) -> None:
        self._polls[thread] = self._polls.get(thread, 0) + 1 if timer.span <= POLL else 0

    def patience(self, thread: int, timer: Timer, quiet: int) -> int:
        """How far the clock may go without waking it. Nothing has touched the world for ``quiet``."""
        if timer.span > POLL or self._polls.get(thread, 0) < POLLS:
            return 0
        if quiet >= COUNTED:
            return quiet // 50
        return 0 if self._is_exact else min(quiet // 10, TICK)

    def patience_of_a_server(self, timer: Timer, quiet: int, since_a_query: int) -> int:
        """A database reads the clock at each tick, so its ticks need not all take place."""
        if timer.span > POLL:
            return 0
        return max(since_a_query // 100, 0 if self._is_exact else min(quiet // 10, TICK))
