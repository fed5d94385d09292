"""A service that a command serves. It is a foreign program, and is timed as an ACP agent is.

The driver stays in the scenario's process even through a crash, because it holds nothing of the service's.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import subprocess
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import psutil

from ..._clock import preload, system
from ..._clock.clock import Clock
from ..._clock.foreign import ForeignClock, SkippingClock
from ..._clock.managed import as_harness, current, real_monotonic, real_sleep
from ..._http.endpoint import HOST
from ..._kernel.timeouts import Timeouts
from ..._services.upstreams.bypasses import replaced_in
from ..environs import note_environments


def clock_for_a_command(timeouts: Timeouts, folder: Path) -> ForeignClock:
    clock = ForeignClock()
    if not timeouts.real_clock:
        with contextlib.suppress(preload.Unavailable):
            clock = SkippingClock(preload.Page(preload.library(), folder))
    clock.outside.waited = True  # it is only watched from outside, so a second run confirms a violation
    return clock


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.asynccontextmanager
async def serving_command(argv: Sequence[str], port: int) -> AsyncIterator[int]:
    """Runs the command, and waits until it listens."""
    clock, variables = current().clock, {**os.environ, "PORT": str(port)}
    if not isinstance(clock, ForeignClock):
        raise RuntimeError("A driver with a `command` has to be named with --agent-runtime.")
    if isinstance(clock, SkippingClock):
        variables |= clock.page.variables
    process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, env=variables)
    clock.roots.add(process.pid)
    try:
        await _until_it_listens(process, port, clock)
        tree = [process.pid, *system.descendants_of(process.pid)]
        _check_environments(tree)
        alive = filter(system.is_alive, tree)
        if isinstance(clock, SkippingClock) and not all(map(clock.page.is_mapped_by, alive)):
            raise RuntimeError("The command's waits cannot be skipped: add --agent-clock real.")
        yield port
    finally:
        _kill(clock, process.pid)
        process.poll()


def _check_environments(tree: list[int]) -> None:
    """By the time it listens, a service has loaded its settings."""
    for variables in note_environments(tree):
        if (problem := replaced_in(variables)) is not None:
            raise problem


async def _until_it_listens(process: subprocess.Popen[bytes], port: int, clock: Clock) -> None:
    deadline = clock.now + 600
    while not _is_listening(port):
        if process.poll() is not None:
            raise RuntimeError(f"The command exited with {process.returncode} before it served ${{port}}.")
        if clock.now > deadline:
            raise RuntimeError("The command does not listen on ${port}, which is also in the variable PORT.")
        await asyncio.sleep(0.1)


def _is_listening(port: int) -> bool:
    with as_harness(), socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def kill_command(clock: Clock) -> None:
    """With SIGKILL, and all that it has started."""
    if isinstance(clock, ForeignClock):
        for pid in tuple(clock.roots):
            _kill(clock, pid)


def _kill(clock: ForeignClock, pid: int) -> None:
    if pid in clock.roots:
        clock.roots.discard(pid)
        tree = [pid, *system.descendants_of(pid)]
        note_environments(tree)
        with as_harness():
            for signal in (psutil.Process.suspend, psutil.Process.kill):  # so that none sees another die
                for one in tree:
                    with contextlib.suppress(psutil.Error):
                        signal(psutil.Process(one))
            deadline = real_monotonic() + 5  # a successor may want the same lock
            while any(map(system.is_alive, tree)) and real_monotonic() < deadline:
                real_sleep(0.001)
