"""A thread that a plain test's world leaves behind goes on in real time, but must reach no real service.

The user's own keys and addresses are back in the environment by then. So such a thread still reads the fake's
variables, and may neither connect, nor start a thread or a process that would.
"""

from __future__ import annotations

import errno
import functools
import os
import sys
from collections.abc import Mapping
from typing import Any

from .._clock.managed import THREADS, is_leftover

_WAYS_OUT = frozenset(
    {
        *("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"),
        *("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"),
        *("_thread.start_new_thread", "_thread.start_joinable_thread"),
    }
)

_variables: dict[str, str | None] = {}


def confine(variables: Mapping[str, str | None]) -> None:
    """Call this as a scenario ends. It changes nothing unless a thread has been left behind."""
    if any(thread.from_scenario and not thread.pinned for thread in list(THREADS.values())):
        _variables.update(variables)
        _install()


@functools.cache
def _install() -> None:
    """For good, since a thread can outlive any test.

    An audit hook also sees sockets that were made earlier.
    """
    read = type(os.environ).__getitem__

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _WAYS_OUT and is_leftover():
            raise ConnectionRefusedError(
                errno.ECONNREFUSED, "this thread was started under agent_world, and that test has ended"
            )

    def read_variable(environment: Any, name: str) -> Any:
        if name not in _variables or not is_leftover():
            return read(environment, name)
        if _variables[name] is None:
            raise KeyError(name)
        return _variables[name]

    sys.addaudithook(refuse)
    type(os.environ).__getitem__ = read_variable  # type: ignore[method-assign]
