"""What the guard does inside a Python process of the harness's that runs a runtime's code."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..._clock.patching import patched
from ..._http import certificates
from ..._http.guard import loopback_only
from ..._kernel import secrets
from ..._kernel.variables import VARIABLES, Variable
from ..._services.upstreams.bypasses import PINNED, local_proxies, watching_variables
from .children import GUARD
from .pipe import Message

_for_good = contextlib.ExitStack()


def confine_process(log: str, send: Callable[[Message], object]) -> None:
    """Call this in a template, a worker or a shim before its first import. ``send`` reaches its parent."""
    GUARD.inherit(log)
    VARIABLES.read_files(Path.cwd())
    secrets.report_to(lambda new: send({"type": "secrets", "values": new}))
    _for_good.enter_context(watching_variables())
    close_proxies()


@functools.cache
def close_proxies() -> None:
    """Each proxy on this machine that a variable names, now or later."""

    def close(variables: list[Variable]) -> None:
        if ports := local_proxies(variables):
            GUARD.close(ports, adds=True)

    VARIABLES.read_environment()
    close(VARIABLES.seen)
    VARIABLES.watchers.append(close)


def confined_import() -> contextlib.AbstractContextManager[None]:
    """Without the kernel's guard, Python's own sockets at least are held during an import too."""
    return loopback_only(GUARD.record, GUARD.is_closed) if GUARD.lack() else contextlib.nullcontext()


@contextlib.contextmanager
def confined(pinned: Collection[str], refused: Callable[[str, int], object]) -> Iterator[None]:
    """For a scenario, or one incarnation of it. Enter it after the clock's stand-ins, which it wraps."""
    start = subprocess.Popen.__init__

    def noting(process: subprocess.Popen[Any], *args: Any, **options: Any) -> None:
        if isinstance(given := options.get("env"), Mapping):  # the child may be gone before anyone looks
            VARIABLES.note({os.fsdecode(name): os.fsdecode(value) for name, value in given.items()})
        start(process, *args, **options)

    close_proxies()
    PINNED.clear()
    PINNED.update(pinned)
    try:
        with (
            watching_variables(),
            loopback_only(refused, GUARD.is_closed),
            patched([(subprocess.Popen, "__init__", noting), *certificates.REPLACEMENTS]),
        ):
            yield
    finally:
        PINNED.clear()
