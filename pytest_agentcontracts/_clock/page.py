"""The memory that a scenario's clock shares with its native code and its processes.

``library/page.h`` has the same layout, and says what each part is for. Times are in nanoseconds since the
scenario began.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import signal
from ctypes import c_int64
from pathlib import Path
from typing import Any, NamedTuple

from . import system

NANOSECONDS = 10**9
_CLOSE_ON_EXEC = 1
NAME = "agentcontracts-clock"
SLOTS, JUMPS, GIVEN_STAMPS, PEERS, PORTS = 1024, 32768, 4096, 256, 65536

_FOR_EVER = 10**8 * NANOSECONDS
_libc = ctypes.PyDLL(None) if system.SEES_THREADS else None


def _words(names: str) -> list[tuple[str, Any]]:
    return [(name, c_int64) for name in names.split()]


def _number_of(path: Path) -> int:
    """As in ``library/sockets.c``."""
    digest = 0
    for letter in os.fsencode(path):
        digest = (digest * 31 + letter) % PORTS
    return PORTS + digest


class Connection(ctypes.Structure):
    _fields_ = [*_words("process file inode address moves is_owed"), ("request", ctypes.c_ubyte * 24)]


class _Layout(ctypes.Structure):
    _fields_ = [
        *_words("now origin date last_monotonic last_wall slots_used jumps_used given_used peers_used"),
        *_words("began newest_stamp"),
        ("spare", c_int64 * 5),
        ("slots", c_int64 * (3 * SLOTS)),
        ("jumps", c_int64 * 2 * JUMPS),
        ("given", c_int64 * GIVEN_STAMPS),
        ("peers", Connection * PEERS),
        ("listening", ctypes.c_ubyte * (2 * PORTS)),
        ("calling", ctypes.c_int32 * PORTS),
    ]


class Timer(NamedTuple):
    """One thread's timed wait."""

    deadline: int
    span: int

    @property
    def wants_to_run(self) -> bool:
        """It only waits for Python's interpreter lock."""
        return self.deadline < 0

    @property
    def ever_ends(self) -> bool:
        return 0 <= self.deadline < _FOR_EVER


class Page:
    """A new page, or the one at ``path`` if that can be opened. It has no name in any folder."""

    def __init__(self, path: str | None = None) -> None:
        self.descriptor, self.is_borrowed = -1, False
        if path is not None:
            with contextlib.suppress(OSError):
                self.descriptor, self.is_borrowed = os.open(path, os.O_RDWR), True
        if system.SEES_THREADS and not self.is_borrowed:
            # A Python that was built against an old C library, as conda's is, has no `os.memfd_create`.
            self.descriptor = ctypes.CDLL(None).memfd_create(NAME.encode(), _CLOSE_ON_EXEC)
            os.ftruncate(self.descriptor, ctypes.sizeof(_Layout))
        self.shared: Any = _Layout.from_buffer(mmap.mmap(self.descriptor, ctypes.sizeof(_Layout)))
        self.path = f"/proc/{os.getpid()}/fd/{self.descriptor}"

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
            self.descriptor = -1

    def read_the_wall(self) -> int:
        """No two readings are equal, in any process: runtimes order their records by them."""
        shared = self.shared
        shared.last_wall = reading = max(shared.now, shared.last_wall + 1000)
        return int(shared.date + reading)

    def timers(self) -> dict[int, Timer]:
        """By the id of the thread."""
        words = self.shared.slots[: 3 * self.shared.slots_used]
        return {words[at]: Timer(words[at + 1], words[at + 2]) for at in range(0, len(words), 3) if words[at]}

    def sweep(self) -> None:
        """Free the slots of threads that have died in their waits, once there are many."""
        if self.shared.slots_used > SLOTS // 2:
            for at in range(0, 3 * SLOTS, 3):
                if (thread := self.shared.slots[at]) and not os.path.exists(f"/proc/{thread}"):
                    self.shared.slots[at] = 0

    def ring(self, pid: int, thread: int) -> None:
        """Have a waiting thread look at the clock again."""
        assert _libc is not None
        _libc.tgkill(pid, thread, signal.SIGRTMAX - 3)

    def note_listener(self, address: int | Path) -> None:
        """A port, or the path of a Unix socket. Its clients then wait for nothing outside the scenario."""
        self.shared.listening[address if isinstance(address, int) else _number_of(address)] = 1

    def has_a_listener_at(self, port: object) -> bool:
        return isinstance(port, int) and 0 < port < PORTS and bool(self.shared.listening[port])

    def process_at(self, port: int) -> int:
        """The client at this port, if it is one whose waits the library sees. Otherwise 0."""
        return int(self.shared.calling[port])

    def connections(self) -> list[Connection]:
        """Those that lead out of the scenario, and are still open."""
        found = [one for one in self.shared.peers[: self.shared.peers_used] if one.process]
        for one in found:
            try:
                is_open = os.readlink(f"/proc/{one.process}/fd/{one.file}") == f"socket:[{one.inode}]"
            except OSError:
                is_open = False
            if not is_open:
                one.process = 0
        return [one for one in found if one.process]

    def is_mapped_by(self, pid: int) -> bool:
        with contextlib.suppress(OSError):
            return f"/memfd:{NAME}" in Path(f"/proc/{pid}/maps").read_text(errors="replace")
        return False
