"""Makes the times of files agree with the virtual date, for code that asks how old a file is.

The system stamps a file with the real date, which falls behind the virtual one at each jump. So the page
keeps a list of the jumps, and ``stat`` translates each stamp to the virtual date at which it was made. A file
is thus new when it is written, grows old with the clock, and has the same time at each look. Between two
jumps the real time counts a thousandth, so that two writes at one virtual instant still differ.

``library/files.c`` makes the same translation for all code that has the library. The stand-ins here serve
the processes that do not: pytest's own, and any on a machine with no compiler.
"""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import time_machine

from . import preload
from .managed import as_harness, member, real_sleep
from .page import GIVEN_STAMPS, JUMPS, NANOSECONDS, Page

SHORTEST_JUMP = NANOSECONDS // 2
"""Shorter ones are saved up."""

MOST_FILES = 64
"""How many files are looked at before a jump."""

_COARSE = 5  # Linux's CLOCK_REALTIME_COARSE, from which files get their stamps
_lstat, _clock_gettime_ns = os.lstat, getattr(time, "clock_gettime_ns", None)


def _real_date(*, coarse: bool = False) -> int:
    if sys.platform == "linux" and _clock_gettime_ns is not None and (coarse or preload.IS_LOADED):
        return int(_clock_gettime_ns(preload.REAL + _COARSE * coarse))
    return (
        time_machine.escape_hatch.time.time_ns()
        if time_machine.escape_hatch.is_travelling()
        else time.time_ns()
    )


class FileTimes:
    def __init__(self, page: Page) -> None:
        self.folders: Callable[[], list[Path]] = list
        """The scenario's own."""
        self._page, self._shared = page, page.shared
        self._noted, self._progress = 0, -1
        if not page.is_borrowed:
            self._shared.began = _real_date(coarse=True)
            self._add(self._shared.began, 0)

    def note_jump(self, now: int, progress: int) -> None:
        """Time is about to move to ``now``.

        The system's stamps change only every few milliseconds. The jump waits until they are later than
        any file's, or that file could not be told from one that is written after it.
        """
        if now - self._noted < SHORTEST_JUMP or self._page.is_borrowed:
            return
        with as_harness():
            stamps = list(itertools.islice(self._stamps(), MOST_FILES))
            is_unsure = len(stamps) == MOST_FILES and progress != self._progress
            newest = (
                _real_date() if is_unsure else min(_real_date(), max([self._shared.newest_stamp, *stamps]))
            )
            while (stamp := _real_date(coarse=True)) <= newest:
                real_sleep(0.0002)
        self._noted, self._progress = now, progress
        self._add(stamp, now)

    def _stamps(self) -> Iterator[int]:
        for folder in self.folders():
            for parent, folders, files in os.walk(folder):
                for name in (*files, *folders):
                    with contextlib.suppress(OSError):
                        yield _lstat(f"{parent}/{name}").st_ctime_ns

    def _add(self, real: int, now: int) -> None:
        shared, count = self._shared, self._shared.jumps_used
        replaces = count == JUMPS or (count > 0 and shared.jumps[count - 1][0] == real)
        shared.jumps[count - replaces][:] = real, now
        shared.jumps_used = count + 1 - replaces

    def translated(self, stamp: int) -> int:
        shared = self._shared
        if (
            stamp < shared.began
            or stamp in shared.given[: shared.given_used]
            or stamp > _real_date() + NANOSECONDS
        ):
            return stamp
        shared.newest_stamp = max(shared.newest_stamp, stamp)
        index = bisect.bisect(shared.jumps, stamp, hi=shared.jumps_used, key=lambda jump: jump[0]) - 1
        real, now = shared.jumps[index]
        return int(shared.date + now + (stamp - real) // 1000)

    def note_given(self, stamp: int) -> None:
        """A date that the runtime puts on a file is a virtual one already."""
        if stamp >= self._shared.began:
            self._shared.given[self._shared.given_used % GIVEN_STAMPS] = stamp
            self._shared.given_used += 1


in_force: list[FileTimes] = []
"""Those of the scenario that is running, unless the library does this work."""


def _stat(real: Callable[..., os.stat_result], *args: Any, **kwargs: Any) -> os.stat_result:
    found = real(*args, **kwargs)
    if not in_force or member() is None:
        return found
    parts: Any = found.__reduce__()[1]
    fields, extras = parts
    times = [in_force[-1].translated(extras[f"st_{name}time_ns"]) for name in "amc"]
    for name, value in zip("amc", times, strict=True):
        extras |= {f"st_{name}time": value / NANOSECONDS, f"st_{name}time_ns": value}
    return os.stat_result((*fields[:7], *(value // NANOSECONDS for value in times)), extras)


def _utime(real: Callable[..., None], path: Any, times: Any = None, **options: Any) -> None:
    if in_force and member() is not None:
        if times is not None and "ns" not in options:
            times, options["ns"] = None, tuple(round(one * NANOSECONDS) for one in times)
        for stamp in options.get("ns", ()):
            in_force[-1].note_given(stamp)
    real(path, times, **options)


def stand_ins() -> list[tuple[object, object]]:
    pairs: list[tuple[object, object]] = [
        *((real, functools.partial(_stat, real)) for real in (os.stat, os.lstat, os.fstat)),
        (os.utime, functools.partial(_utime, os.utime)),
    ]
    for real, stand_in in pairs:  # `shutil` looks functions up in these sets
        for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if real in functions:
                functions.add(stand_in)  # type: ignore[arg-type]
    return [] if preload.IS_LOADED else pairs
