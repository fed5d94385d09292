"""Lets a spare fork copy, while it waits, the memory that a scenario is going to write to.

A fork shares its template's pages until it writes to one, and Python writes to each object that it so much
as reads. With a large framework, copying those pages takes a quarter of a scenario's time. Scenarios touch
much the same pages, so a spare can copy those that an early one touched, on a core that would be idle.
This changes no byte, and Linux before 5.14 just declines.
"""

from __future__ import annotations

import ctypes
import mmap
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

_POPULATE_WRITE = 23
_LARGEST = 2**30
"""A larger mapping is a reservation, and not worth reading through."""

# In /proc/self/pagemap a page has eight bytes. Of the last, the top bit says "present" and the lowest "mine".
_OWN_PAGES = re.compile(b"[%s]+" % bytes(range(0x81, 0x100, 2)))


def written() -> Iterator[tuple[int, int]]:
    """The start and the length of each run of pages that this process shares with no other."""
    maps = Path("/proc/self/maps").read_text(errors="replace")
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        for bounds in re.findall(r"^(\w+)-(\w+) rw-p", maps, re.MULTILINE):
            start, end = (int(bound, 16) for bound in bounds)
            if end - start <= _LARGEST:
                pagemap.seek(start // mmap.PAGESIZE * 8)
                for run in _OWN_PAGES.finditer(pagemap.read((end - start) // mmap.PAGESIZE * 8)[7::8]):
                    yield start + run.start() * mmap.PAGESIZE, len(run[0]) * mmap.PAGESIZE


def copy(runs: Iterable[Sequence[int]]) -> None:
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    for start, length in runs:
        madvise(start, length, _POPULATE_WRITE)
