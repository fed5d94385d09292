"""Holds back the threads that an import starts, so that each fork can start them for itself.

A fork carries only the thread that calls it. But a thread that has not run yet is only an object, and to
run it late is a schedule that any program must survive, unless the import itself waits for it. So threads
are held back until a scenario begins, or until the importing thread stops to wait. Then they start for
real, and if they are still alive at the end of the import, the process cannot be forked.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable

from . import internals, system

_real_sleep = time.sleep


class Deferral:
    def __init__(self) -> None:
        self.threads: list[threading.Thread] = []
        self.importer: int | None = None
        """The thread whose new threads are held back, while there is one."""
        self._start: Callable[[threading.Thread], None] = threading.Thread.start
        self._watching = internals.raw_lock()
        self._importing = False

    def begin(self) -> None:
        self.importer, self._importing = threading.get_ident(), True

    def imported(self) -> None:
        """Nothing more is waited for, though a fork's handlers may still add threads."""
        self._importing = False
        with self._watching:
            pass

    def holds_back(self, thread: threading.Thread, start: Callable[[threading.Thread], None]) -> bool:
        if self.importer != threading.get_ident():
            return False
        if thread in self.threads:
            raise RuntimeError("threads can only be started once")
        self.threads.append(thread)
        self._start = start
        if self._importing and self._watching.acquire(blocking=False):
            internals.start_raw_thread(self._watch, threading.get_native_id())
        return True

    def notice_wait(self) -> None:
        """The calling thread is about to wait. If it is importing, that may be for one of these."""
        if self._importing and self.importer == threading.get_ident():
            self.release()

    def release(self) -> None:
        """Start what was held back."""
        threads, self.threads = self.threads, []
        for thread in threads:
            self._start(thread)

    def end(self) -> list[threading.Thread]:
        """Hold back no more. The caller decides whether the threads that this returns ever start."""
        self.importer = None
        threads, self.threads = self.threads, []
        return threads

    def _watch(self, importer: int) -> None:
        """The importer may wait in C, where only the system can see it."""
        try:
            asleep = 0
            while self._importing:
                used = time.process_time()
                _real_sleep(0.01)
                runs = system.sleep_of(os.getpid(), importer)[0] is system.Activity.RUNNING
                asleep = 0 if runs or time.process_time() - used > 0.002 else asleep + 1
                if asleep >= 20 and self._importing:
                    self.release()
        finally:
            self._watching.release()


DEFERRAL = Deferral()
