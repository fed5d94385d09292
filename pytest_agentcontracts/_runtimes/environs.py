"""The environment that another process has now, so with what it has loaded from a file. Only on Linux.

/proc shows only the one that it started with. The current one is in its memory, at the C library's symbol
``environ``. A program that keeps its variables elsewhere, as Go's and Java's do, shows the first.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import struct
import sys
from collections.abc import Iterable, Iterator

from .._clock.managed import as_harness
from .._kernel.variables import VARIABLES

_C_LIBRARY = re.compile(r"/(libc[.-]|ld-musl-)[^/]*$")
_NAME = b"environ\0"
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_DYNAMIC_SYMBOLS, _FIXED_ADDRESSES = 11, 2
_MOST_VARIABLES, _LONGEST = 2048, 8192


@as_harness()
def note_environments(pids: Iterable[int]) -> list[dict[str, str]]:
    """Read them, and add them to ``VARIABLES``."""
    found = [environment_of(pid) for pid in pids] if sys.platform == "linux" else []
    for variables in found:
        VARIABLES.note(variables)
    return found


def environment_of(pid: int) -> dict[str, str]:
    lines: list[bytes] = []
    with contextlib.suppress(OSError, ValueError, OverflowError, IndexError, struct.error):
        with open(f"/proc/{pid}/environ", "rb") as first:
            lines = first.read().split(b"\0")
        lines = list(_current(pid)) or lines
    return {name: value for name, _, value in (os.fsdecode(line).partition("=") for line in lines) if name}


def _current(pid: int) -> Iterator[bytes]:
    if (address := next(_addresses_of_environ(pid), None)) is None:
        return
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
        array = int.from_bytes(os.pread(file.fileno(), 8, address), "little")
        for (line,) in struct.iter_unpack("<Q", os.pread(file.fileno(), 8 * _MOST_VARIABLES, array)):
            if not line:
                return
            yield os.pread(file.fileno(), _LONGEST, line).partition(b"\0")[0]


def _addresses_of_environ(pid: int) -> Iterator[int]:
    """The program's own comes first: if it has one, the C library uses that too."""
    starts: dict[str, int] = {}
    with open(f"/proc/{pid}/maps", errors="surrogateescape") as maps:
        for line in maps:
            starts.setdefault(line.split(None, 5)[-1].rstrip("\n"), int(line.partition("-")[0], 16))
    program = os.readlink(f"/proc/{pid}/exe")
    for path in filter(starts.__contains__, [program, *filter(_C_LIBRARY.search, starts)]):
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as elf:
            yield from (
                one if elf[16] == _FIXED_ADDRESSES else starts[path] + one for one in _definitions(elf)
            )


def _definitions(elf: mmap.mmap) -> Iterator[int]:
    """The values of ``environ`` and its aliases, such as ``__environ``, among a 64-bit ELF file's symbols."""
    if elf[:6] != b"\x7fELF\2\1":
        return
    (table,), (count,) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<H", elf, 60)
    sections = [_SECTION.unpack_from(elf, table + index * _SECTION.size) for index in range(count)]
    for _, kind, _, _, start, size, link, *_ in sections:
        if kind == _DYNAMIC_SYMBOLS:
            names = elf[sections[link][4] : sections[link][4] + sections[link][5]]
            symbols = elf[start : start + size]
            for found in re.finditer(_NAME, names):
                at = found.start()
                for offset in (at, at - 2) if names[at - 2 : at] == b"__" else (at,):
                    for match in re.finditer(re.escape(offset.to_bytes(4, "little")), symbols):
                        if match.start() % _SYMBOL.size == 0:
                            *_, section, value, _ = _SYMBOL.unpack_from(symbols, match.start())
                            yield from [value] if section else []
