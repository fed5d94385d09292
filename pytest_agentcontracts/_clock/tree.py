"""The part of a scenario that Python's stand-ins do not see: its processes, and its native threads.

The tree *rests* when each of its threads sleeps. The kernel marks a sleeper as runnable before the call that
wakes it returns, so no message between two of them can be missed. Time moves only while the tree rests, and
then at most to the first deadline that the library has published in the page.

The library does not reach every process: a static binary does not load it, and Go does not call it. Such a
process may have a timer that nobody can see. It is then an outside wait, and no hang is blamed on the runtime
while it lives.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from . import internals, preload, subprocesses, system
from .keeper import GRACE
from .managed import THREADS
from .outside import Outside, Wait
from .page import Page, Timer
from .peers import PEERS, Peer, service_at
from .pollers import Pollers
from .processes import Family
from .system import Activity

PROGRAM_GRACE = 10.0
"""As ``GRACE``, for a whole program. Those take seconds to start, and the world should not act meanwhile."""

_PACKAGE = str(Path(__file__).parents[1])

AwaitedSince = Callable[[], float | None]
"""The time of a server's last query, or ``None`` while no client could hear from it."""


class Tree:
    def __init__(self, page: Page, outside: Outside, *, is_real: bool) -> None:
        self.programs: set[int] = set()
        """The processes that are the runtime itself: an agent, or a service's command."""
        self.paused: set[int] = set()
        """Those of them that are stopped, so that their deadlines pass unmet."""
        self.servers: dict[int, AwaitedSince] = {}
        self.adopted: set[int] = set()
        """The children of a runtime in another process, which cannot watch them itself."""
        self.worked = 0.0
        """The processor seconds that it has used since it last rested."""
        self.runner = 0
        """A process that was running at the last look."""
        self._page, self._outside, self._is_real = page, outside, is_real
        self._pollers = Pollers(exact=outside.pace.careful)
        self._families: dict[int, Family] = {}
        self._watched: list[Family] = []
        self._natives: dict[int, Activity] = {}
        self._timers: dict[int, tuple[int, Timer, AwaitedSince | None]] = {}
        self._peers: dict[tuple[int, int], tuple[Peer, int]] = {}
        self._reached: dict[int, tuple[object, bool]] = {}
        self._used = self._counted = 0.0
        self._progress, self._quiet_since = -1, 0
        self._own_children: tuple[object, set[int]] = None, set()

    def open(self) -> None:
        """What the process has by now is the runtime's only if the adapter's import has started it."""
        self._pid, self._first_pid = os.getpid(), system.newest_pid()
        self._older_threads = set(system.threads_of(self._pid))
        self._thread_count = system.thread_count() - internals.python_thread_count()
        self.children = subprocesses.Children(self._outside)

    # Whether it rests

    def is_at_work(self, blocked: Collection[int], busy: Collection[int]) -> bool:
        """Look at each thread. Of Python's own, the ``blocked`` sleep in C, and the ``busy`` run on."""
        marks = {thread: system.thread_time(thread) for thread in self._native_threads()}
        self._watched = self._families_to_watch(unparked=(*blocked, *busy, *marks))
        if not (self._watched or marks or blocked):
            self._natives, self._timers = {}, {}
            return self._note_rest()
        asleep = [self._sleeps(family) for family in self._watched]
        self._natives = {thread: system.sleep_of(self._pid, thread)[0] for thread in marks}
        timers = self._page.timers()
        self._note_timers(timers, (*blocked, *marks))
        if (
            all(asleep)
            and Activity.RUNNING not in self._natives.values()
            and not any(timer.wants_to_run for _, timer, _ in self._timers.values())
            and all(family.has_not_run() for family in self._watched)
            and all(system.thread_time(thread) == mark for thread, mark in marks.items())
        ):
            return self._note_rest()
        used = sum(family.used for family in self._families.values())
        self.worked, self._used = self.worked + max(0, used - self._used), used
        self.runner = next((one.runner[0] for one in self._watched if one.runner), self._pid)
        return True

    def _note_rest(self) -> bool:
        self.worked = self._counted = 0
        self._used = sum(family.used for family in self._families.values())
        if self._progress != (progress := self._outside.progress()):
            self._progress, self._quiet_since = progress, self._page.shared.now
            if self._watched:  # many programs stamp their records by the millisecond, and sort them by that
                self._page.shared.last_wall = max(self._page.shared.last_wall, self._quiet_since) + 10**6
                self._page.sweep()
        return False

    def _sleeps(self, family: Family) -> bool:
        """Where threads cannot be seen, only a program is worth the wait for its processor time to settle."""
        return family.sleeps(self._newest_pid) or not (system.SEES_THREADS or family.root in self.programs)

    def _newest_pid(self) -> int | None:
        """``None`` where it is made up, as in some containers: the keeper's start should have changed it."""
        return None if (newest := system.newest_pid()) == self._first_pid else newest

    def _list_own_children(self, unparked: Iterable[int]) -> set[int]:
        """The last list stands while the machine has started no process, and no thread can have been forking.

        A fork takes its number before its child is listed, so the number alone does not tell.
        """
        newest = self._newest_pid() if self._families or system.has_children() else None
        state = newest and (newest, [system.thread_time(thread) for thread in unparked])
        if state is None or state != self._own_children[0]:
            self._own_children = state, self.children.pids()
        return self._own_children[1]

    def _families_to_watch(self, unparked: Iterable[int]) -> list[Family]:
        roots = set(self.programs)
        if not self._is_real:
            roots |= self._list_own_children(unparked) | self.adopted | self.servers.keys()
        for root in roots - self._families.keys():
            self._families[root] = Family(root)
            self._outside.waited = True
            self._outside.has_program |= root in self.programs
        for root in [root for root, family in self._families.items() if not family.pids]:
            self.children.note_end(root)
            self._used -= self._families.pop(root).used
            for some in (self._own_children[1], self.adopted, self.programs):
                some.discard(root)
        idle = {root for root, awaited_since in self.servers.items() if awaited_since() is None}
        return [family for root, family in self._families.items() if root not in idle | self.paused]

    def _native_threads(self) -> set[int]:
        """Those of this process that do not park on the clock, as gRPC's and those of Rust extensions."""
        if self._is_real or not system.SEES_THREADS:
            return set()
        known = {one.native_id for one in list(THREADS.values()) if one.clock or not preload.IS_LOADED}
        waiting = self._page.timers().keys() - known if self._page.shared.slots_used else set()
        if not waiting and system.thread_count() - internals.python_thread_count() <= self._thread_count:
            return set()
        threads = set(system.threads_of(self._pid)) - known - internals.RAW_THREADS
        return threads if preload.IS_LOADED else threads - self._older_threads

    def _note_timers(self, timers: dict[int, Timer], own: Iterable[int]) -> None:
        self._timers = {thread: (self._pid, timers[thread], None) for thread in own if thread in timers}
        self._outside.waited |= bool(self._timers)
        for family in self._watched:
            for thread in timers.keys() & family.threads.keys():
                self._timers[thread] = (
                    family.threads[thread][0],
                    timers[thread],
                    self.servers.get(family.root),
                )

    def overtime(self) -> float:
        """The processor seconds, since the last call, that count as virtual time. See ``keeper.GRACE``."""
        before, self._counted = self._counted, self.worked
        return max(0, self.worked - max(before, self.grace))

    @property
    def grace(self) -> float:
        return PROGRAM_GRACE if self.programs else GRACE

    # Its deadlines, in microseconds, as of the last look

    def first_deadline(self) -> int | None:
        deadlines = [timer.deadline for _, timer, _ in self._timers.values() if timer.ever_ends]
        return _microseconds(min(deadlines)) if deadlines else None

    def next_due(self) -> int | None:
        """When the first of the runtime's threads has to be woken."""
        now = self._page.shared.now
        due = [
            max(timer.deadline, now + self._pollers.patience(thread, timer, now - self._quiet_since))
            for thread, (_, timer, server) in self._timers.items()
            if server is None and timer.ever_ends
        ]
        return _microseconds(min(due)) if due else None

    def next_due_of_servers(self, of_clients: int | None) -> int | None:
        """A server that is late is never as late as a client's timer, which its answer may have beaten."""
        now, due = self._page.shared.now, []
        for _, timer, awaited_since in self._timers.values():
            if awaited_since is not None and timer.ever_ends:
                since_a_query = now - round((awaited_since() or 0) * 1e9)
                patience = self._pollers.patience_of_a_server(timer, now - self._quiet_since, since_a_query)
                halfway = patience if of_clients is None else (of_clients * 1000 - now) // 2
                due.append(max(timer.deadline, now + min(patience, halfway)))
        return _microseconds(min(due)) if due else None

    def is_due(self) -> bool:
        return any(0 <= timer.deadline <= self._page.shared.now for _, timer, _ in self._timers.values())

    def wake_the_due(self) -> bool:
        """Whether any thread was due. The servers go first, so that a client finds its answer in time."""
        now = self._page.shared.now
        due = {thread: one for thread, one in self._timers.items() if 0 <= one[1].deadline <= now}
        for thread in [thread for thread, one in due.items() if one[2]] or due:
            pid, timer, _ = self._timers.pop(thread)
            self._pollers.note_waking(thread, timer)
            self._page.ring(pid, thread)
        return bool(due)

    # What the library does not show

    def waits(self) -> Iterator[Wait]:
        if self._page.shared.peers_used:
            yield from self._waits_for_servers()
        for family in self._watched:
            if family.root not in self.servers and (unseen := self._unseen_in(family)):
                culprit = max(unseen, key=lambda pid: unseen[pid])
                yield from self.children.wait_for(family.root, culprit, unseen[culprit])
        if self._has_an_unseen_native_timer(self._natives.keys() - self._older_threads):
            yield Wait("a timer of a native thread", "timer")

    def _waits_for_servers(self) -> Iterator[Wait]:
        members = {self._pid, *(pid for family in self._watched for pid in family.pids)}
        for one in self._page.connections():
            if one.process not in members or (one.process == self._pid and one.file in PEERS.by_descriptor):
                continue
            peer, moves = self._peers.get((one.process, one.inode)) or (Peer(service_at(one.address)), 0)
            self._peers[one.process, one.inode] = peer, one.moves
            if one.moves > moves + one.is_owed:
                peer.received()
            if one.moves > moves and one.is_owed:
                peer.sent(bytes(one.request))
            if peer.request is not None or peer.may_say_more():
                yield peer.wait() if peer.request is not None else Wait(peer.name, "more")

    def _unseen_in(self, family: Family) -> dict[int, Activity]:
        """The processes that wait for a timer or for an answer, and have not said so in the page."""
        unseen: dict[int, Activity] = {}
        for thread, (pid, activity) in family.threads.items():
            if activity > unseen.get(pid, Activity.IDLE) and thread not in self._timers:
                unseen[pid] = activity
        return {
            pid: activity
            for pid, activity in unseen.items()
            if activity is Activity.TIMED or not self.reaches(pid)
        }

    def _has_an_unseen_native_timer(self, threads: Iterable[int]) -> bool:
        return any(self._natives[one] is Activity.TIMED and one not in self._timers for one in threads)

    def reaches(self, pid: int) -> bool:
        """Whether a process has loaded the library. One of the harness's own scripts has no timer anyway."""
        program = system.program_of(pid)
        if self._reached.get(pid, (None,))[0] != program:
            is_ours = any(word.startswith(_PACKAGE) for word in system.command_of(pid))
            self._reached[pid] = program, is_ours or self._page.is_mapped_by(pid)
        return self._reached[pid][1]

    def out_of_reach(self) -> list[str]:
        """The names of all that may have a deadline which the page does not show."""
        families = [one for one in self._watched if one.root not in self.servers]
        timed = {
            pid for one in families for pid, how in self._unseen_in(one).items() if how is Activity.TIMED
        }
        pids = [pid for one in families for pid in one.pids if system.is_alive(pid)]
        names = [
            subprocesses.name_of(pid)
            for pid in pids
            if pid in timed or not self.reaches(pid) or system.has_a_real_timer_file(pid)
        ]
        return names + ["a native thread"] * self._has_an_unseen_native_timer(self._natives)

    def caller_at(self, port: int) -> str | None:
        """The name of the process that has a connection from this port, if it is one of the tree's."""
        roots = {*self._families, *self.programs, *self.adopted, *self.children.pids()}
        pids = (pid for root in roots for pid in (root, *system.descendants_of(root)))
        return next((subprocesses.name_of(pid) for pid in pids if port in system.ports_of(pid)), None)


def _microseconds(nanoseconds: int) -> int:
    return -(-nanoseconds // 1000)
