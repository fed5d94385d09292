"""Says what a run is at while pytest has nothing to print. One sweep of a whole agent can take minutes."""

from __future__ import annotations

import contextlib
import os
import threading

import pytest

from .._clock import internals
from .._clock.managed import real_monotonic
from .._kernel.text import clip

SILENCE = 30.0
"""The real seconds without a result after which a line is written."""


class Pulse:
    """Its thread is a raw one with a raw lock, so a scenario in this process neither sees nor fences it."""

    def __init__(self) -> None:
        self._started: dict[str, float] = {}
        self._finished, self._heard_at = 0, real_monotonic()
        self._running: threading.Lock | None = None

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._started[nodeid] = self._heard_at = real_monotonic()
        if self._running is None:
            running = self._running = internals.raw_lock()
            running.acquire()
            terminal = os.dup(2)  # during a test, pytest captures the original
            internals.start_raw_thread(lambda: self._beat(running, terminal))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._started.pop(nodeid, None)
        self._finished, self._heard_at = self._finished + 1, real_monotonic()

    def pytest_unconfigure(self) -> None:
        if self._running is not None:
            self._running.release()

    def _beat(self, running: threading.Lock, terminal: int) -> None:
        with contextlib.suppress(OSError), open(terminal, "wb", buffering=0) as stream:
            while not running.acquire(timeout=SILENCE / 10):
                if (now := real_monotonic()) - self._heard_at > SILENCE and (started := dict(self._started)):
                    self._heard_at = now
                    at = ", ".join(
                        f"{clip(name, 100)} ({now - since:.0f} s)" for name, since in started.items()
                    )
                    stream.write(f"\n{self._finished} done. Still at {at}\n".encode(errors="replace"))


def pulse_for(config: pytest.Config) -> list[Pulse]:
    """None on a worker, whose controller hears of each item, or where a debugger may hold the terminal."""
    is_debugged = config.getoption("usepdb", False) or config.getoption("trace", False)
    return [] if hasattr(config, "workerinput") or is_debugged else [Pulse()]
