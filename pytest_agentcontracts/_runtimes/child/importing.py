"""Imports an adapter in such a way that a fork of the process is as good as a fresh start.

Forks share whatever the import has made outside the process's own memory, and they repeat whatever it has
made at random. ``Import.obstacle`` names the first such thing. Where there is one, each fork has to import
the user's code for itself, or, if a library is the cause, each scenario needs a new interpreter.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import inspect
import os
import random
import site
import socket
import stat
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ..._clock import internals, patches, sockets, system
from ..._clock.deferred import DEFERRAL
from ..._clock.patching import patched
from .children import kill_descendants

CAN_FORK = system.SEES_THREADS
"""Windows has no fork, and on macOS the system's own libraries do not survive one."""

_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("platlib"), *site.getsitepackages())

_DRAWS = ("random", "randint", "randrange", "randbytes", "getrandbits", "choice", "choices", "sample")


def is_library(file: str | None) -> bool:
    return file is None or file.startswith((*_LIBRARIES, "<frozen")) or "site-packages" in file


def libraries_loaded(since: Iterable[str] = ()) -> list[str]:
    """The installed modules that have been imported, as opposed to the user's own."""
    known = set(since)
    modules = {name: one for name, one in list(sys.modules.items()) if name not in known}
    specs = {name: inspect.getattr_static(one, "__spec__", None) for name, one in modules.items()}
    return [name for name, spec in specs.items() if getattr(spec, "origin", None) and is_library(spec.origin)]


def import_all(names: Iterable[str]) -> None:
    for name in names:
        with contextlib.suppress(Exception):  # then whoever needs it will get the error
            importlib.import_module(name)


class Import:
    """The imports of one process. Create it before the first, on the main thread."""

    def __init__(self, *, will_fork: bool) -> None:
        self._will_fork = will_fork
        self._descriptors = set(_descriptors()) if will_fork else set()
        self._shared = _shared_memory() if will_fork else set()
        self._pairs: list[tuple[socket.socket, socket.socket]] = []
        self._drew_an_identity = False
        patches.install()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Import inside this block. Time is real, but locks, queues and threads are made visible."""
        if self._will_fork:
            DEFERRAL.begin()
        spies = [(os, "urandom"), (os, "getpid"), internals.SYSTEM_RANDOM_SOURCE]
        spies += [(random, name) for name in _DRAWS]
        gc.disable()  # an import makes many objects and little garbage
        try:
            with patched(
                [
                    (socket, "socketpair", functools.partial(self._pair, socket.socketpair)),
                    *(
                        (module, name, functools.partial(self._draw, getattr(module, name)))
                        for module, name in spies
                    ),
                ]
            ):
                yield
        finally:
            gc.enable()
            DEFERRAL.imported()

    def _pair(self, real: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        pair = real(*args, **kwargs)
        caller = internals.frame_above(1).f_globals["__name__"]
        if caller.startswith("asyncio."):  # a loop's way to wake itself
            self._pairs.append(pair)
        return pair

    def _draw(self, real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """An id that the user's code makes at import would be new after a real restart."""
        frame = internals.frame_above(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("uuid", "secrets", "random"):
            frame = frame.f_back
        is_ours = str(frame.f_globals.get("__name__")).startswith("pytest_agentcontracts")
        self._drew_an_identity |= not is_ours and not is_library(frame.f_code.co_filename)
        return real(*args, **kwargs)

    def obstacle(self, temporary: Path | None = None, *, ids_matter: bool = True) -> str | None:
        """Why forks of this process would not be independent. ``temporary`` is its temporary folder."""
        if not self._will_fork:
            return "this system cannot fork"
        checks: dict[str, Callable[[], object]] = {
            "made an id at random": lambda: ids_matter and self._drew_an_identity,
            "waited for a thread that is still alive": lambda: threading.active_count() > 1,
            "started a process": lambda: system.children_of(os.getpid()),
            "made a temporary file": lambda: temporary and any(temporary.iterdir()),
            "opened a file or a connection": lambda: not all(map(_can_be_shared, self._opened())),
            "mapped shared memory": lambda: _shared_memory() - self._shared,
            "started a native thread": _has_native_threads,
        }
        return next((f"the import {what}" for what, holds in checks.items() if holds()), None)

    def _opened(self) -> set[int]:
        return (
            set(_descriptors()) - self._descriptors - {end.fileno() for pair in self._pairs for end in pair}
        )

    def after_fork(self) -> None:
        """Give each event loop that the import made a wake-up line of its own."""
        for pair in self._pairs:
            if all(end.fileno() >= 0 for end in pair):
                for old, new in zip(pair, socket.socketpair(), strict=True):
                    with new:
                        new.setblocking(False)
                        os.dup2(new.fileno(), old.fileno(), inheritable=False)

    def disown(self) -> None:
        """This process only hosts the contract: its copy of the runtime must neither run nor hold a port."""
        DEFERRAL.end()
        patches.abandon_import_threads()
        sockets.shut_listeners()
        kill_descendants(os.getpid())


def _descriptors() -> list[int]:
    listed = map(int, os.listdir("/proc/self/fd"))
    return [one for one in listed if os.path.lexists(f"/proc/self/fd/{one}")]  # less the listing's own


def _shared_memory() -> set[str]:
    return {
        line for line in Path("/proc/self/maps").read_text(errors="replace").splitlines() if " rw-s " in line
    }


def _can_be_shared(descriptor: int) -> bool:
    """True for a log that is appended to, a device, a file that is only read, and a datagram socket."""
    import fcntl  # which Windows lacks

    mode, flags = os.fstat(descriptor).st_mode, fcntl.fcntl(descriptor, fcntl.F_GETFL)
    if stat.S_ISSOCK(mode):
        with socket.socket(fileno=os.dup(descriptor)) as one:
            return one.type == socket.SOCK_DGRAM
    appends = bool(flags & os.O_APPEND) and not flags & os.O_RDWR
    return stat.S_ISCHR(mode) or (stat.S_ISREG(mode) and (appends or flags & os.O_ACCMODE == os.O_RDONLY))


def _has_native_threads() -> bool:
    """Libraries that are made for forks, such as OpenBLAS, stop their threads at the first one."""

    def others() -> list[int]:
        pid = os.getpid()
        return [
            one
            for one in system.threads_of(pid)
            if one != pid and "jemalloc" not in system.thread_name(pid, one)
        ]

    if not others():
        return False
    if (trial := os.fork()) == 0:
        os._exit(0)
    os.waitpid(trial, 0)
    return bool(others())
