"""The harness's side of ``skipping.c``: building the library, and the page that it shares with a program."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import hashlib
import mmap
import os
import platform
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from . import system
from .managed import real_monotonic

NANOSECONDS = 10**9
_SOURCE = Path(__file__).with_name("skipping.c")
_SLOTS, _HEADER, _SLOT = 1023, 2, 3  # the last two are sizes, in words

_THROUGH_LIBC = {"BUN_FEATURE_FLAG_DISABLE_EPOLL_PWAIT2": "1", "UV_USE_IO_URING": "0"}
"""Without these, Bun waits by a system call of its own, and Node seems to rest while the kernel writes."""


class Timer(NamedTuple):
    """One thread's timed wait, in nanoseconds."""

    left: int
    span: int


class Unavailable(Exception):
    """The skipping clock cannot be had on this machine. The message completes "because ..."."""


def library() -> Path:
    """The compiled library. It is built on first use, and kept in the user's cache."""
    if not system.SEES_THREADS or platform.libc_ver()[0] != "glibc":
        raise Unavailable("the skipping clock needs Linux with glibc")
    digest = hashlib.sha256(_SOURCE.read_bytes() + platform.platform().encode()).hexdigest()[:16]
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agentcontracts"
        built = folder / f"skipping-{digest}.so"
        if not built.is_file():
            folder.mkdir(parents=True, exist_ok=True)
            _build(built)
    except (OSError, RuntimeError) as error:
        raise Unavailable(f"the skipping clock could not be cached ({error})") from None
    if re.search(r"[\s:]", str(built)):
        raise Unavailable(f"LD_PRELOAD cannot name a file in {folder}: set XDG_CACHE_HOME to a plainer path")
    return built


def _build(target: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:  # other workers may be building it too
        draft = Path(folder, target.name)
        flags = ["-O2", "-shared", "-fPIC", "-pthread", "-U_FORTIFY_SOURCE"]
        try:
            done = subprocess.run(
                [*compiler, *flags, "-o", draft, _SOURCE, "-ldl"], capture_output=True, errors="replace"
            )
        except OSError:
            raise Unavailable(f"there is no C compiler ({compiler[0]}) to build the skipping clock") from None
        if done.returncode:
            reason = next((line for line in done.stderr.splitlines() if "error" in line), "no message")
            raise Unavailable(f"the skipping clock did not compile ({reason})")
        draft.replace(target)


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


class Page:
    """One scenario's offset, and the deadline of each thread that is in a timed wait."""

    def __init__(self, built: Path, folder: Path) -> None:
        descriptor, self._path = tempfile.mkstemp(prefix="clock-", dir=folder)
        try:
            os.ftruncate(descriptor, 8 * (_HEADER + _SLOT * _SLOTS))
            self._words = memoryview(mmap.mmap(descriptor, 0)).cast("q")
        finally:
            os.close(descriptor)
        self.variables = {"LD_PRELOAD": str(built), "AGENTCONTRACTS_CLOCK": self._path, **_THROUGH_LIBC}
        """The environment in which a program lives by this page."""

    @property
    def offset(self) -> int:
        return self._words[0]

    def skip(self, nanoseconds: int) -> None:
        self._words[0] += nanoseconds

    def waits(self) -> dict[int, Timer]:
        """By the id of the thread."""
        words = self._words[_HEADER : _HEADER + _SLOT * self._words[1]].tolist()
        now = round(real_monotonic() * NANOSECONDS) + self.offset
        slots = (words[at : at + _SLOT] for at in range(0, len(words), _SLOT))
        return {thread: Timer(due - now, span) for thread, due, span in slots if thread}

    def forget(self, thread: int) -> None:
        """Free the slot of a thread that has died in its wait."""
        for index in range(_HEADER, _HEADER + _SLOT * self._words[1], _SLOT):
            if self._words[index] == thread:
                self._words[index] = 0

    def ring(self, pid: int, thread: int) -> None:
        """Have a waiting thread look at the clock again."""
        _libc().tgkill(pid, thread, signal.SIGRTMAX - 3)

    def is_mapped_by(self, pid: int) -> bool:
        with contextlib.suppress(OSError):
            return os.fsencode(Path(self._path).name) in Path(f"/proc/{pid}/maps").read_bytes()
        return False

    def misses_a_timer_file_of(self, pid: int) -> bool:
        """Whether a process has set one behind the library's back. Those that it saw are set to never."""
        with contextlib.suppress(OSError):  # it has run meanwhile, so nothing will be skipped anyway
            for file in Path(f"/proc/{pid}/fdinfo").iterdir():
                if re.search(rb"it_value: \((?!0, 0\))\d{1,8},", file.read_bytes()):
                    return True
        return False

    def close(self) -> None:
        Path(self._path).unlink(missing_ok=True)
