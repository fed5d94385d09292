"""Starts child processes, and kills each with everything that it has started."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import signal
import socket
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import psutil

from ..._clock import internals, preload, system
from ..._clock.managed import as_harness, real_monotonic, real_sleep
from ..._guard.control import Guard
from ..._kernel.verdicts import Misuse
from ..._services.upstreams.servers import PASSWORD, PASSWORD_VARIABLE
from ..environs import note_environments
from .reaper import is_tracker

LOG_PREFIX = "agentcontracts-log-"
DOOR_PREFIX = "\0agentcontracts-"
"""A template's address is in Linux's abstract namespace, since a path to a socket may have only 107 bytes."""


class Child(ABC):
    """A process, the two streams to it, and the file that takes its error output."""

    pid: int
    reader: IO[bytes]
    writer: IO[bytes]

    def __init__(self) -> None:
        self._descriptor, name = tempfile.mkstemp(prefix=LOG_PREFIX, dir=REAPER.folder)
        self.log = Path(name)

    @abstractmethod
    def kill(self) -> None:
        """Kill it and its descendants, and wait until they are gone."""

    def discard(self) -> None:
        """As ``kill``, for one that has no child and holds nothing that another process could want."""
        self.kill()

    def ending(self) -> str:
        """How it ended, once its output has closed."""
        return "ended"


class Spawned(Child):
    """A command, under the guard. It gets a session of its own, so that Ctrl-C reaches pytest alone."""

    _is_gone = False

    @as_harness()
    def __init__(self, argv: Sequence[str], folder: Path, environment: Mapping[str, str | None]) -> None:
        super().__init__()
        launch: Callable[[], subprocess.Popen[Any]] = functools.partial(
            subprocess.Popen,
            argv,
            cwd=folder,
            env={name: value for name, value in environment.items() if value is not None},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._descriptor,
            start_new_session=True,
        )
        try:
            self._process = GUARD.start(launch)
        except OSError as error:
            raise Misuse(f"The command {argv[0]!r} could not be started: {error.strerror}.") from None
        finally:
            os.close(self._descriptor)
            if not hasattr(self, "_process"):
                self.log.unlink()
        assert self._process.stdin and self._process.stdout
        self.pid, self.reader, self.writer = self._process.pid, self._process.stdout, self._process.stdin
        REAPER.tell(f"+{self.pid}")

    def kill(self) -> None:
        if not self._is_gone:  # or its pid may be another's by now
            note_environments([self.pid])
            kill_tree(self.pid)
            self._process.wait()
            REAPER.tell(f"-{self.pid}")
            self._is_gone = True

    def status(self) -> int | None:
        """``None`` while it runs."""
        return self._process.poll()

    def ending(self) -> str:
        deadline = real_monotonic() + 1
        while self._process.poll() is None and real_monotonic() < deadline:
            real_sleep(0.005)
        status = self._process.returncode
        return "closed its standard output" if status is None else f"exited with status {status}"


class Forked(Child):
    """A fork of the template that listens at ``address``. See ``forking.serve_forks``."""

    @as_harness()
    def __init__(self, address: str) -> None:
        super().__init__()
        os.close(self._descriptor)
        line = internals.RawSocket(socket.AF_UNIX)
        try:
            line.setblocking(True)
            line.connect(address)
            line.sendall(os.fsencode(self.log) + b"\n")
            self.reader, self.writer = (open(os.dup(line.fileno()), mode) for mode in ("rb", "wb"))  # noqa: SIM115
            self.pid = int(self.reader.readline())
        except (OSError, ValueError):
            self.log.unlink()
            raise Misuse("The process that imported the adapter has ended.") from None
        finally:
            line.close()

    def kill(self) -> None:
        kill_tree(self.pid)

    def discard(self) -> None:
        """Freeing its memory takes a fifth of a short scenario's time, and is not waited for."""
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)


def inherited(environment: Mapping[str, str]) -> dict[str, str]:
    """What a process that may run a driver needs on top of this environment."""
    return {**preload.variables(environment), PASSWORD_VARIABLE: PASSWORD}


def kill_tree(pid: int) -> None:
    """SIGKILL. It is stopped first, so that it can neither start more children nor see them die."""
    trackers = [pid] if is_tracker(pid) else []  # as an orphan that a template has adopted
    with contextlib.suppress(psutil.Error):
        if not trackers:
            root = psutil.Process(pid)
            root.suspend()
            note_environments(system.descendants_of(pid))  # what they have printed is yet to be shown
            kill_descendants(pid)
            trackers = list(filter(is_tracker, system.descendants_of(pid)))
            root.kill()
    _await_death(trackers)
    _kill(filter(system.is_alive, trackers))
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # those whose parent had ended
            os.killpg(pid, signal.SIGKILL)
    _await_death([pid])


def kill_descendants(pid: int) -> None:
    """All but the trackers, which end by themselves: see ``is_tracker``."""
    for _ in range(10):  # one may start another just before it dies
        alive = [one for one in system.descendants_of(pid) if system.is_alive(one) and not is_tracker(one)]
        if not alive:
            return
        _kill(alive)
        _await_death(alive)


def _kill(pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            psutil.Process(pid).kill()


def _await_death(pids: list[int]) -> None:
    """A successor may want the same port or lock. One that is stuck in the kernel is not waited for long."""
    deadline = real_monotonic() + 5
    while any(map(system.is_alive, pids)) and real_monotonic() < deadline:
        real_sleep(0.0005)


class _Reaper:
    """A small process that cleans up after pytest, even if pytest ends by SIGKILL. See ``reaper.py``."""

    _is_needed = True

    @functools.cached_property
    def folder(self) -> Path:
        """A temporary folder that lasts until pytest ends."""
        folder = Path(tempfile.mkdtemp(prefix="agentcontracts-"))
        self.tell(f"={folder}")
        return folder

    def leave_it_to_pytest(self, folder: Path) -> None:
        """In a worker, whose children die with it."""
        self._is_needed, self.folder = False, folder

    @functools.cached_property
    def _process(self) -> subprocess.Popen[bytes]:
        quiet, script = subprocess.DEVNULL, Path(__file__).with_name("reaper.py")
        atexit.register(self._finish)
        return subprocess.Popen(
            [sys.executable, "-P", script],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )

    def tell(self, line: str) -> None:
        if self._is_needed and (stream := self._process.stdin) is not None:
            with contextlib.suppress(OSError, ValueError):
                stream.write(os.fsencode(line) + b"\n")
                stream.flush()

    def _finish(self) -> None:
        self._process.communicate()


REAPER = _Reaper()
GUARD = Guard(lambda: REAPER.folder)
