"""A service that a command serves. It is a program of the scenario's tree, as an ACP agent is.

The driver stays in the scenario's process even through a crash, because it holds nothing of the service's.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import subprocess
from collections.abc import AsyncIterator, Callable, Sequence

import psutil

from ..._clock import system
from ..._clock.clock import Clock
from ..._clock.managed import as_harness, current, real_monotonic, real_sleep
from ..._clock.paced import Follower
from ..._http.endpoint import HOST
from ..._kernel.core import CALLER, Life
from ..._kernel.verdicts import Misuse
from ..._services.upstreams.bypasses import replaced_in
from ..environs import note_environments
from .served import Served


@contextlib.asynccontextmanager
async def serving_command(argv: Sequence[str], port: int, *, may_fork: bool) -> AsyncIterator[Served]:
    """Runs the command, and waits until it listens. Unless it ``may_fork``, one worker has to serve."""
    clock, life, variables = current().clock, CALLER.get(), {**os.environ, "PORT": str(port)}
    if life is None or not isinstance(clock, Clock) or isinstance(clock, Follower):
        raise RuntimeError("A driver with a `command` has to be named with --agent-runtime.")
    process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, env=variables)
    clock.tree.programs.add(process.pid)
    life.programs.add(process.pid)

    async def shut_down() -> None:
        """As in a container: only the command gets the signal, and what it has started ends with it."""
        started = system.descendants_of(process.pid)
        process.terminate()
        while system.is_alive(process.pid):
            await asyncio.sleep(0.25)
        _kill_all(started)

    try:
        await _until_it_listens(process, port, clock)
        tree = [process.pid, *system.descendants_of(process.pid)]
        _check_environments(tree)
        if not may_fork:
            await asyncio.sleep(0.1)  # which ends once its workers have started, and rest
            _expect_one_worker(process.pid, port)
        yield Served(port, shut_down)
    finally:
        _kill(clock, process.pid)
        process.poll()


def _check_environments(tree: list[int]) -> None:
    """By the time it listens, a service has loaded its settings."""
    for variables in note_environments(tree):
        if (problem := replaced_in(variables)) is not None:
            raise problem


def _expect_one_worker(root: int, port: int) -> None:
    """A worker holds the listening socket and has no child that does, or is one of a Node cluster's."""
    tree = [root, *system.descendants_of(root)]
    holders = {pid for pid in tree[1:] if port in system.ports_of(pid)}
    workers = {pid for pid in holders if holders.isdisjoint(system.descendants_of(pid))}
    clustered = 0
    for pid in tree:
        with contextlib.suppress(psutil.Error):
            clustered += "NODE_UNIQUE_ID" in psutil.Process(pid).environ()
    if (count := max(len(workers), clustered)) > 1:
        raise Misuse(
            f"The command serves with {count} workers, so chance would choose which gets each request, "
            "and with it the verdict. Start one worker, and declare the features 'durable' and 'replicas': "
            "the harness then starts two itself, and chooses."
        )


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


def kill_command(life: Life) -> None:
    """With SIGKILL, and all that it has started."""
    for pid in life.programs:
        _kill(life.core.clock, pid)


def set_paused(life: Life, is_paused: bool) -> None:
    """With SIGSTOP and SIGCONT. A runtime that takes turns with the clock needs neither."""
    tree = life.core.clock.tree
    for pid in life.programs & tree.programs:
        (tree.paused.add if is_paused else tree.paused.discard)(pid)
        _signal(
            psutil.Process.suspend if is_paused else psutil.Process.resume, [pid, *system.descendants_of(pid)]
        )


def _kill(clock: Clock, pid: int) -> None:
    if pid in clock.tree.programs:
        clock.tree.programs.discard(pid)
        tree = [pid, *system.descendants_of(pid)]
        note_environments(tree)
        _kill_all(tree)


def _kill_all(pids: list[int]) -> None:
    with as_harness():
        _signal(psutil.Process.suspend, pids)  # so that none sees another die
        _signal(psutil.Process.kill, pids)
        deadline = real_monotonic() + 5  # a successor may want the same lock
        while any(map(system.is_alive, pids)) and real_monotonic() < deadline:
            real_sleep(0.001)


def _signal(send: Callable[[psutil.Process], object], pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            send(psutil.Process(pid))
