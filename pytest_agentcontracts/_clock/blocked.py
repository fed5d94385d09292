"""Threads that sleep inside C code, where no stand-in can park them: on a pipe, a semaphore or a library."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from . import internals, preload, system
from .managed import ManagedThread
from .outside import Wait
from .page import Page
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
    """``None`` if the clock knows of all that can wake it: another thread, or a deadline in the page."""

    @classmethod
    def of(cls, thread: ManagedThread, mark: object, still_for: float, page: Page) -> Sleep | None:
        """How a thread sleeps that has not run for ``still_for`` seconds, if it does."""
        activity, is_sure = Activity.TIMED, False
        if system.SEES_THREADS:
            activity, call = system.sleep_of(os.getpid(), thread.native_id)
            is_sure = (activity, call) != (Activity.TIMED, "futex")  # so is a wait for the interpreter's lock
        if (timer := page.timers().get(thread.native_id)) is not None:
            activity, is_sure = Activity.RUNNING if timer.wants_to_run else activity, True
        if activity is Activity.RUNNING or not (is_sure or still_for > STILLNESS) or mark_of(thread) != mark:
            return None
        if timer is not None or (activity is Activity.EXPECTING and preload.IS_LOADED):
            return cls(mark, None)
        what = f"native code under {place(thread.frame())}"
        kinds = {Activity.TIMED: Wait(what, "timer"), Activity.EXPECTING: Wait(what, "answer")}
        return cls(mark, kinds.get(activity))

    def lasts(self, thread: ManagedThread) -> bool:
        """The kernel marks a sleeper as runnable before the call that wakes it returns, so this is exact."""
        if system.SEES_THREADS and system.sleep_of(os.getpid(), thread.native_id)[0] is Activity.RUNNING:
            return False
        return mark_of(thread) == self.mark
