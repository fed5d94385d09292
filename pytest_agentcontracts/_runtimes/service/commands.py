"""A service that a command serves. It is a program of the scenario's tree, as an ACP agent is.

The driver stays in the scenario's process even through a crash, because it holds nothing of the service's.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import subprocess
from collections.abc import AsyncIterator, Sequence

import psutil

from ..._clock import system
from ..._clock.clock import Clock
from ..._clock.managed import as_harness, current, real_monotonic, real_sleep
from ..._clock.paced import Follower
from ..._http.endpoint import HOST
from ..._services.upstreams.bypasses import replaced_in
from ..environs import note_environments


@contextlib.asynccontextmanager
async def serving_command(argv: Sequence[str], port: int) -> AsyncIterator[int]:
    """Runs the command, and waits until it listens."""
    clock, variables = current().clock, {**os.environ, "PORT": str(port)}
    if not isinstance(clock, Clock) or isinstance(clock, Follower):
        raise RuntimeError("A driver with a `command` has to be named with --agent-runtime.")
    process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, env=variables)
    clock.tree.programs.add(process.pid)
    try:
        await _until_it_listens(process, port, clock)
        tree = [process.pid, *system.descendants_of(process.pid)]
        _check_environments(tree)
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
    for pid in tuple(clock.tree.programs):
        _kill(clock, pid)


def _kill(clock: Clock, pid: int) -> None:
    if pid in clock.tree.programs:
        clock.tree.programs.discard(pid)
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
