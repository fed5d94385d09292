"""Threads that sleep inside C code, where no stand-in can park them: on a pipe, a semaphore or a library."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from . import internals, system
from .managed import THREADS, ManagedThread
from .outside import Wait
from .system import Activity

_PACKAGE = str(Path(__file__).parents[1])
_STANDARD = str(Path(os.__file__).parent)

STILLNESS = 0.04
"""Real seconds without a move after which a thread is taken to sleep, where that cannot be seen for sure."""


def place(frame: FrameType | None, depth: int = 3) -> str:
    """The innermost functions on a stack that are neither the harness's nor the standard library's."""
    files = ((one.f_code, one.f_code.co_filename) for one in internals.stack(frame))
    own = [
        f"{Path(file).name}:{code.co_name}"
        for code, file in files
        if "site-packages" in file.removeprefix(_STANDARD) or not file.startswith((_STANDARD, "<frozen"))
        if not file.startswith(_PACKAGE)
    ]
    return ", called by ".join(own[:depth]) or "the standard library"


def mark_of(thread: ManagedThread) -> object:
    """A value that stays the same for as long as the thread does not run."""
    if system.SEES_THREADS:
        return system.thread_time(thread.native_id)
    frame = thread.frame()
    return frame and (frame.f_code, frame.f_lasti, time.process_time() // STILLNESS)


@dataclass(frozen=True)
class Sleep:
    mark: object
    wait: Wait | None
    """``None`` if only another thread or process can wake it, which the clock will then notice."""

    @classmethod
    def of(cls, thread: ManagedThread, mark: object, still_for: float) -> Sleep | None:
        """How a thread sleeps that has not run for ``still_for`` seconds, if it does."""
        activity, is_sure = Activity.TIMED, False
        if system.SEES_THREADS:
            activity, call = system.sleep_of(os.getpid(), thread.native_id)
            is_sure = (activity, call) != (Activity.TIMED, "futex")  # so is a wait for the interpreter's lock
        if activity is Activity.RUNNING or not (is_sure or still_for > STILLNESS) or mark_of(thread) != mark:
            return None
        what = f"native code under {place(thread.frame())}"
        kinds = {Activity.TIMED: Wait(what, "timer"), Activity.EXPECTING: Wait(what, "answer")}
        return cls(mark, kinds.get(activity))

    def lasts(self, thread: ManagedThread) -> bool:
        """The kernel marks a sleeper as runnable before the call that wakes it returns, so this is exact."""
        if system.SEES_THREADS and system.sleep_of(os.getpid(), thread.native_id)[0] is Activity.RUNNING:
            return False
        return mark_of(thread) == self.mark


class NativeThreads:
    """The threads of this process that Python has not started, as gRPC and Rust extensions have."""

    def __init__(self) -> None:
        self._older = set(system.threads_of(os.getpid()))
        self._count = system.thread_count() - internals.python_thread_count()

    def waits(self) -> Iterator[Wait]:
        if not system.SEES_THREADS or system.thread_count() - internals.python_thread_count() <= self._count:
            return
        pid, known = (
            os.getpid(),
            {*self._older, *internals.RAW_THREADS, *(one.native_id for one in list(THREADS.values()))},
        )
        for thread in set(system.threads_of(pid)) - known:
            if system.sleep_of(pid, thread)[0] is Activity.RUNNING:
                yield Wait("a native thread", "work")
