"""Whether a process that is about to be killed holds a port, a lock or a connection. Only on Linux.

The kernel closes a killed process's files last, after it has freed the memory. The next scenario has to wait
for that only if it could want one of them.
"""

from __future__ import annotations

import contextlib
import os
import socket
from pathlib import Path

from ..._clock import internals, system
from .children import DOOR_PREFIX, LOG_PREFIX


def holds_nothing(folder: Path, port: int) -> bool:
    """``folder`` is its scenario's own, and ``port`` the fake provider's."""
    harmless = (
        "pipe:",
        "anon_inode:",
        "/memfd:",
        os.devnull,
        f"{folder}/",
        f"{folder.parents[1]}/{LOG_PREFIX}",
    )
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(FileNotFoundError):  # the listing's own
            target = os.readlink(f"/proc/self/fd/{descriptor}")
            is_private = target.startswith("socket:") and _is_private(descriptor, port)
            if not is_private and not target.startswith(harmless):
                return False
    return not system.has_children()


def _is_private(descriptor: int, port: int) -> bool:
    """True for one of a pair of sockets, and for those of the harness."""
    try:
        with contextlib.closing(internals.RawSocket(fileno=os.dup(descriptor))) as one:
            own = one.getsockname()
            if one.family == socket.AF_UNIX:
                names = map(os.fsdecode, (own, one.getpeername()))
                return all(not name or name.startswith(DOOR_PREFIX) for name in names)
            return bool(own[1] == port or one.getpeername()[1] == port)
    except (OSError, LookupError, TypeError):
        return False
