"""What the operating system says about threads and processes.

Linux shows, for each thread of ours and of our children, whether it runs and which system call it sleeps
in. So the clock can tell a thread that waits for ever from one that will wake by itself, even inside C code.
Other systems show only which processes exist and how much processor time they use.
"""

from __future__ import annotations

import contextlib
import ctypes
import enum
import os
import platform
import re
import stat
import sys
import time
from typing import Any

import psutil


class Activity(enum.IntEnum):
    """What a thread does. A process does the highest of what its threads do."""

    IDLE = 0
    """It sleeps until another thread or process wakes it."""
    EXPECTING = 1
    """It sleeps until a socket or a pipe has input, and no timer is set."""
    TIMED = 2
    """It sleeps, and a timer that the clock cannot see will wake it."""
    RUNNING = 3


# For each system call that sleeps: the position of its timeout, and whether that is a number of
# milliseconds (negative for none) or a pointer (null for none). The numbers are those of the kernel's
# syscall_64.tbl for x86-64, and of its asm-generic/unistd.h for the others.
_NUMBERS = {
    "x86_64": {
        0: "read",
        19: "read",
        45: "read",
        47: "read",
        7: "poll",
        271: "ppoll",
        23: "select",
        270: "select",
        232: "epoll",
        281: "epoll",
        441: "epoll2",
        202: "futex",
        35: "sleep",
        230: "sleep",
        128: "signal",
    },
    "aarch64": {
        63: "read",
        65: "read",
        207: "read",
        212: "read",
        73: "ppoll",
        72: "select",
        22: "epoll",
        441: "epoll2",
        98: "futex",
        101: "sleep",
        115: "sleep",
        137: "signal",
    },
}.get(platform.machine(), {})
_GUARDED = {
    "x86_64": {"41", "42", "44", "46", "157", "307", "425"},
    "aarch64": {"167", "198", "203", "206", "211", "269", "425"},
}.get(platform.machine(), set())
"""The calls that the guard may stop."""
_MILLISECONDS_AT = {"poll": 2, "epoll": 3}
_POINTER_AT = {"ppoll": 2, "select": 4, "epoll2": 3, "futex": 3, "signal": 2}
_RESTARTED = {"x86_64": 219, "aarch64": 128}.get(platform.machine())  # only timed calls are restarted so


_clock_gettime_ns: Any = getattr(time, "clock_gettime_ns", None)
_os_read, _os_stat = os.read, os.stat


def _read(path: str) -> str:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return _os_read(descriptor, 65536).decode(errors="replace")
    finally:
        os.close(descriptor)


SEES_THREADS = sys.platform == "linux" and bool(_NUMBERS) and os.access("/proc/self/syscall", os.R_OK)
_LISTS_CHILDREN = os.path.exists(f"/proc/self/task/{os.getpid()}/children")


def threads_of(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except OSError:
        return []


def thread_name(pid: int, thread: int) -> str:
    with contextlib.suppress(OSError):
        return _read(f"/proc/{pid}/task/{thread}/comm").strip()
    return ""


def thread_count() -> int:
    return _os_stat("/proc/self/task").st_nlink if SEES_THREADS else 0


def thread_time(thread: int) -> int | None:
    """The nanoseconds of processor time that one of our threads has used. Only where ``SEES_THREADS``."""
    return _clock_of(thread, 6)


def process_mark(pid: int) -> int | None:
    """A number that changes whenever a thread of this process has run. Only where ``SEES_THREADS``."""
    return _clock_of(pid, 2)


def _clock_of(number: int, kind: int) -> int | None:
    try:  # the id of a processor clock, as the kernel's posix-timers_types.h encodes it
        return int(_clock_gettime_ns(~number << 3 | kind))
    except OSError:
        return None


def newest_pid() -> int | None:
    """The id that the newest process or thread of this machine got."""
    return int(_read("/proc/loadavg").rpartition(" ")[2]) if SEES_THREADS else None


ENDED = "ended"


def sleep_of(pid: int, thread: int) -> tuple[Activity, str]:
    """What a thread does, and the kind of system call in which it does so. Only where ``SEES_THREADS``."""
    folder = f"/proc/{pid}/task/{thread}"
    try:
        state = _read(f"{folder}/stat").rpartition(") ")[2][:1]
        if state != "S":  # D is a wait for the disk, and Z and X have ended
            return Activity.RUNNING if state in "RD" else Activity.IDLE, ENDED if state in ("Z", "X") else ""
        words = _read(f"{folder}/syscall").split()
        if words and words[0] in _GUARDED and _waits_for_the_guard(folder):
            return Activity.RUNNING, ""
    except PermissionError:  # a program that may not be traced
        return Activity.TIMED, ""
    except OSError:  # only the first thread of a process stays to be reaped
        return Activity.IDLE, ENDED
    return _activity(pid, words), _NUMBERS.get(int(words[0]), "") if len(words) > 1 else ""


def _waits_for_the_guard(folder: str) -> bool:
    """Its supervisor answers at once, but is in no tree that the clock watches. "0" is a thread that runs."""
    place = _read(f"{folder}/wchan") if os.path.exists(f"{folder}/wchan") else "0"
    return place == "0" or "seccomp" in place


def program_of(pid: int) -> str:
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/exe")
    return ""


def has_a_real_timer_file(pid: int) -> bool:
    """Whether a process has set one behind the library's back. Those that it saw are set to never."""
    with contextlib.suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fdinfo"):
            if re.search(r"it_value: \((?!0, 0\))\d{1,8},", _read(f"/proc/{pid}/fdinfo/{name}")):
                return True
    return False


def ports_of(pid: int) -> set[int]:
    """The local ports of a process's sockets."""
    with contextlib.suppress(psutil.Error):
        return {one.laddr[1] for one in psutil.Process(pid).net_connections("tcp") if one.laddr}
    return set()


def has_connections(pid: int) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(one.raddr for one in psutil.Process(pid).net_connections("all"))
    return False


def command_of(pid: int) -> list[str]:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).cmdline()
    return []


def has_children() -> bool:
    """A quick test. It may be true where ``children_of`` finds none."""
    return hasattr(os, "waitid") and _can_wait_for(os.P_ALL, 0)


def is_our_child(pid: int) -> bool:
    """True until it has been waited for. From then on another process may get its number."""
    return _can_wait_for(os.P_PID, pid)


def _can_wait_for(kind: int, number: int) -> bool:
    try:
        os.waitid(kind, number, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _activity(pid: int, words: list[str]) -> Activity:
    if len(words) < 7:  # "running", or not inside a system call
        return Activity.RUNNING
    number, arguments = int(words[0]), [int(word, 16) for word in words[1:7]]
    call = _NUMBERS.get(number)
    if call == "sleep" or number == _RESTARTED:
        return Activity.TIMED
    if call == "read":
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.stat(f"/proc/{pid}/fd/{arguments[0]}").st_mode):
                return Activity.EXPECTING
    if call in _MILLISECONDS_AT:
        timed = ctypes.c_int(arguments[_MILLISECONDS_AT[call]]).value >= 0
        return Activity.TIMED if timed else Activity.EXPECTING
    if call in _POINTER_AT and arguments[_POINTER_AT[call]]:
        return Activity.TIMED
    return Activity.EXPECTING if call in _POINTER_AT and call not in ("futex", "signal") else Activity.IDLE


def children_of(pid: int, threads: list[int] | None = None) -> list[int]:
    if not _LISTS_CHILDREN:
        with contextlib.suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children()]
        return []
    found: list[int] = []
    for thread in threads or threads_of(pid):
        with contextlib.suppress(OSError):
            found += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
    return found


def descendants_of(pid: int) -> list[int]:
    return [one for child in children_of(pid) for one in (child, *descendants_of(child))]


def is_alive(pid: int) -> bool:
    """False once it has ended and let go of its files, even if its parent has not yet noticed."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE or len(threads_of(pid)) > 1
    except psutil.Error:
        return False


def processor_time(pid: int) -> float:
    """The seconds of processor time that a process has used."""
    with contextlib.suppress(psutil.Error):
        return float(sum(psutil.Process(pid).cpu_times()[:2]))
    return 0.0


def adopt_orphans() -> None:
    """Have each descendant whose parent ends become a child of this process, so that it can be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(36, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # PR_SET_CHILD_SUBREAPER
