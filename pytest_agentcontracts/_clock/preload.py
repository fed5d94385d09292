"""Builds the library in ``library/``, and speaks to it where this process has loaded it."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import platform
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from . import system

PAGE = "AGENTCONTRACTS_CLOCK"
"""The variable that names a scenario's page. Without it the library changes nothing."""

_THROUGH_LIBC = {"BUN_FEATURE_FLAG_DISABLE_EPOLL_PWAIT2": "1", "UV_USE_IO_URING": "0"}
"""Without these, Bun waits by a system call of its own, and Node seems to rest while the kernel writes."""

_SOURCES = Path(__file__).with_name("library")
_FLAGS = ["-O1", "-shared", "-fPIC", "-pthread", "-U_FORTIFY_SOURCE", "-fno-delete-null-pointer-checks"]

_own = ctypes.PyDLL(None) if system.SEES_THREADS else None  # whose calls keep the interpreter's lock
_preloaded = os.environ.get("LD_PRELOAD", "")

IS_LOADED = hasattr(_own, "agentcontracts_join")
"""Whether this process has the library. A worker has. pytest's own was started without it."""

REAL = 1000 if IS_LOADED else 0
"""Added to the id of a clock, it asks for the real time."""

keep_real_time: Callable[[int], int] = _own.agentcontracts_keep_real_time if _own and IS_LOADED else int
"""Sets whether libc's clocks and waits stay real for the calling thread, and returns what held before."""


class Unavailable(Exception):
    """The library cannot be had on this machine. The message completes "because ..."."""


def library() -> Path:
    """The compiled library. It is built on first use, and kept in the user's cache."""
    if IS_LOADED:
        return Path(_preloaded.rpartition(":")[2])
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if isinstance(found := _find_or_build(Path(cache), os.environ.get("CC") or "cc"), str):
        raise Unavailable(found)
    return found


def obstacle() -> str | None:
    """Why there is no library, if there is none."""
    try:
        library()
    except Unavailable as reason:
        return str(reason)
    return None


@functools.cache
def _find_or_build(cache: Path, compiler: str) -> Path | str:
    if not system.SEES_THREADS or platform.libc_ver()[0] != "glibc":
        return "the clock's library needs Linux with glibc"
    texts = [file.read_bytes() for file in sorted(_SOURCES.glob("*.[ch]"))]
    digest = hashlib.sha256(repr((texts, platform.machine(), platform.libc_ver())).encode()).hexdigest()[:16]
    if re.search(r"[\s:]", str(built := cache / "agentcontracts" / f"clock-{digest}.so")):
        return f"LD_PRELOAD cannot name a file in {cache}: set XDG_CACHE_HOME to a plainer path"
    try:
        if not built.is_file():
            built.parent.mkdir(parents=True, exist_ok=True)
            _build(built, shlex.split(compiler))
        ctypes.CDLL(str(built), os.RTLD_LOCAL)  # a folder may forbid that, and then each program would say so
    except OSError as error:
        return f"the clock's library cannot be kept in {cache} ({error}): set XDG_CACHE_HOME"
    except Unavailable as reason:
        return str(reason)
    return built


def _build(target: Path, compiler: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:  # other workers may be building it too
        draft = Path(folder, target.name)
        command = [*compiler, *_FLAGS, "-o", str(draft), *map(str, _SOURCES.glob("*.c")), "-ldl", "-lrt"]
        try:  # with no pipe, whose wait would take a scenario's time
            with (log := Path(folder, "log")).open("wb") as output:
                status = subprocess.call(command, stdout=output, stderr=output)
        except OSError:
            missing = f"there is no C compiler ({compiler[0]}) to build the clock's library"
            raise Unavailable(missing) from None
        if status:
            lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
            reason = next((line for line in lines if "error" in line), "no message")
            raise Unavailable(f"the clock's library did not compile ({reason})")
        draft.chmod(0o755)  # under root, Postgres runs as another user
        draft.replace(target)


def variables(environment: Mapping[str, str | None], page: str | None = None) -> dict[str, str]:
    """What to add to an environment so that its program loads the library, and lives by this page.

    With no page, the program keeps real time until it calls ``join``.
    """
    if obstacle() is not None:
        return {}
    others = [one for one in re.split("[ :]", environment.get("LD_PRELOAD") or "") if one]
    preloaded = ":".join([*(one for one in others if one != str(library())), str(library())])
    return {"LD_PRELOAD": preloaded, **({PAGE: page, **_THROUGH_LIBC} if page else {})}


def join(page: str, origin: int) -> None:
    """From now on this process lives by the page, and so does each that it starts."""
    if _own is not None and IS_LOADED:
        for name, value in variables(os.environ, page).items():
            os.putenv(name, value)  # not `os.environ`, from which the harness starts its own processes
        _own.agentcontracts_join(ctypes.c_int64(origin))
