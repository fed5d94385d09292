"""What the clock has to know of a child: its outside waits, and its processor time."""

from __future__ import annotations

from typing import get_args

from ..._clock import system
from ..._clock.clock import Clock
from ..._clock.managed import real_monotonic
from ..._clock.outside import Kind, Wait
from .pipe import Message, Pipe


class Activity:
    def __init__(self, clock: Clock, pipe: Pipe) -> None:
        self._clock, self._pipe = clock, pipe
        self._waits: list[Wait] = []
        self._asked = self._heard = real_monotonic()
        self._in_turn = False
        self._used_before: float | None = None
        self._has_ended = False
        self._pids: list[int] = []
        self._marks: object = None
        clock.outside.sources.append(self._outside_waits)
        of_the_others = clock.remote_work
        clock.remote_work = lambda: of_the_others() + self._work()

    def begin_turn(self) -> None:
        self._marks = self._marks_of_children()
        if not self._in_turn:
            self._in_turn, self._asked, self._used_before = True, real_monotonic(), None

    def end_turn(self, idle: Message) -> None:
        waits = [Wait(str(one["what"]), one["kind"]) for one in idle.get("waits") or ()]
        if strange := {wait.kind for wait in waits} - {*get_args(Kind)}:
            raise ValueError(f"a wait cannot be of the kind {strange.pop()!r}")
        for wait in self._waits:
            if wait not in waits and wait.kind != "more":
                self._clock.outside.note_end(wait.what)
        self._waits, self._in_turn, self._heard = waits, False, real_monotonic()
        owing = {int(one["pid"]): bool(one["owes"]) for one in idle.get("children") or ()}
        self._pids = list(owing)  # one that has just ended is news too
        for pid in filter(system.is_alive, owing):
            self._clock.tree.adopted.add(pid)
            self._clock.tree.children.hear(pid, owes=owing[pid])
        self._clock.remote_out_of_reach = list(map(str, idle.get("unreached") or ()))
        self._clock.outside.waited |= bool(idle.get("watches"))
        self._clock.remarks.update(map(str, idle.get("remarks") or ()))

    def end(self) -> None:
        self._has_ended, self._clock.remote_out_of_reach = True, []

    def is_stale(self) -> bool:
        """Whether the child has to be asked again if it is idle.

        One of its children may have said something, or be about to. Or time stands still for a wait that may
        have ended.
        """
        if self._pids and not self._clock.is_real and self._marks_of_children() != self._marks:
            return True
        stalled = self._clock.stalled_for
        return stalled is not None and real_monotonic() - self._heard > min(0.02, max(0.0005, stalled / 4))

    def _outside_waits(self) -> list[Wait]:
        return [] if self._has_ended else self._waits

    def _marks_of_children(self) -> object:
        mark = system.process_mark if system.SEES_THREADS else system.is_alive
        pids = [one for pid in self._pids for one in (pid, *system.descendants_of(pid))]
        return self._clock.now, [(one, mark(one)) for one in pids]

    def _work(self) -> float:
        """Most turns are over in a moment, and only a longer one is worth measuring."""
        if self._has_ended or not self._in_turn or real_monotonic() - self._asked < 0.05:
            return 0
        used = sum(map(system.processor_time, self._driver_processes()))
        self._used_before = used if self._used_before is None else self._used_before
        return used - self._used_before

    def _driver_processes(self) -> list[int]:
        """A command may be a wrapper, or may fork, so the driver can be in any process of its tree."""
        return [self._pipe.pid, *system.descendants_of(self._pipe.pid)]
