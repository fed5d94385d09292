"""Makes the times of files agree with the virtual date, for code that asks how old a file is.

The system stamps a file with the real date, which falls behind the virtual one at each jump. So ``os.stat``
adds that lead to the times of the scenario's files, and a file that has just been written is new. So that
files also grow old, each jump moves the stamps of those in the scenario's own folders back by its length.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .managed import member

_stat, _utime = os.stat, os.utime
SECOND = 10**9


class FileTimes:
    def __init__(self) -> None:
        self.folders: Callable[[], list[Path]] = list
        self.lead: Callable[[], int] = lambda: 0
        """The nanoseconds by which the virtual date is ahead of the real one."""
        self.began = 0
        self._unaged = 0.0

    def age(self, seconds: float) -> None:
        """Time is about to jump by this much. Short jumps are saved up."""
        self._unaged += seconds
        if self._unaged < 0.5:
            return
        step, self._unaged = round(self._unaged * SECOND), 0
        for path in self._files():
            with contextlib.suppress(OSError):
                old = _stat(path)
                _utime(path, ns=(old.st_atime_ns - step, old.st_mtime_ns - step))

    def _files(self) -> Iterator[str]:
        for folder in self.folders():
            for parent, folders, files in os.walk(folder):
                yield from (
                    path for name in (*folders, *files) if not os.path.islink(path := f"{parent}/{name}")
                )

    def _is_own(self, path: Any) -> bool:
        name = os.path.abspath(os.fsdecode(path)) if not isinstance(path, int) else ""
        return any(name.startswith(f"{folder}{os.sep}") for folder in self.folders())

    def stat(
        self, real: Callable[..., os.stat_result], path: Any, *args: Any, **kwargs: Any
    ) -> os.stat_result:
        found = real(path, *args, **kwargs)
        if member() is None or (lead := self.lead()) <= 0:
            return found
        if found.st_mtime_ns < self.began and not self._is_own(path):
            return found
        parts: Any = found.__reduce__()[1]
        fields, extras = parts
        times = [extras[f"st_{name}time_ns"] + lead for name in "amc"]
        for name, value in zip("amc", times, strict=True):
            extras |= {f"st_{name}time": value / SECOND, f"st_{name}time_ns": value}
        return os.stat_result((*fields[:7], *(value // SECOND for value in times)), extras)

    def utime(self, real: Callable[..., None], path: Any, times: Any = None, **options: Any) -> None:
        """A time that the runtime gives is a virtual one."""
        lead = max(0, self.lead()) if member() is not None and self._is_own(path) else 0
        if lead and times is not None:
            times = tuple(one - lead / SECOND for one in times)
        elif lead and "ns" in options:
            options["ns"] = tuple(one - lead for one in options["ns"])
        real(path, times, **options)


FILE_TIMES = FileTimes()


def stand_ins() -> list[tuple[object, object]]:
    pairs: list[tuple[object, object]] = [
        *((real, functools.partial(FILE_TIMES.stat, real)) for real in (os.stat, os.lstat, os.fstat)),
        (os.utime, functools.partial(FILE_TIMES.utime, os.utime)),
    ]
    for real, stand_in in pairs:  # `shutil` looks functions up in these sets
        for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if real in functions:
                functions.add(stand_in)  # type: ignore[arg-type]
    return pairs
