"""The runtime's end of ``Disk``: stand-ins for Python's file functions, which pass a point before they act.

They wrap the lowest layer, where each call is one system call. So buffering works as it does in production,
and what a buffer still holds at a crash is lost.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import stat
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from types import MethodType
from typing import Any

from .._clock.internals import Replacement
from .._clock.managed import current
from .._clock.patching import patched

_CONTINUATION = re.compile(rb"[\x80-\xbf]")

_watches: list[DiskWatch] = []
_stand_ins = contextlib.ExitStack()


class DiskWatch:
    """One incarnation's folder. ``disk`` has the operations of ``Disk`` as plain functions."""

    def __init__(self, folder: Path, disk: Any) -> None:
        self._folder, self.disk = folder.resolve(), disk
        self._harness = threading.get_ident()
        self._writing = threading.RLock()
        if not _watches:
            _stand_ins.enter_context(patched(list(_replacements())))
        _watches.append(self)

    def close(self) -> None:
        _watches.remove(self)
        if not _watches:
            _stand_ins.close()

    def name_of(self, file: Any) -> str | None:
        """The name in the folder of a path or a descriptor that the runtime uses, if it has one."""
        if threading.get_ident() == self._harness or current().is_harness:
            return None
        if isinstance(file, int):
            file = self._find(os.fstat(file))
        path = Path(os.path.realpath(os.fsdecode(file))) if file else None
        return path.relative_to(self._folder).as_posix() if path and self._folder in path.parents else None

    def _find(self, wanted: os.stat_result) -> Path | None:
        for path in self._folder.rglob("*") if stat.S_ISREG(wanted.st_mode) else ():
            with contextlib.suppress(OSError):
                if os.path.samestat(wanted, path.stat()):
                    return path
        return None

    def write(self, name: str, write: Callable[[bytes], int], data: Any) -> int:
        """As the system does, this lets no other write in between, and reports a partial one by its count."""
        if not (data := bytes(data)):
            return write(data)
        with self._writing:
            self.disk.write(name, 1)
            if (written := write(data[: _middle(data)])) == len(data):
                return written
            try:
                self.disk.write(name, 2)
            except OSError:
                return written
            return written + write(data[written:])


def _middle(data: bytes) -> int:
    """The worst place to stop is within a character, so it is there if the second half has a long one."""
    half = (len(data) + 1) // 2
    return found.start() if (found := _CONTINUATION.search(data, half)) else half


def _watching(*files: Any) -> tuple[DiskWatch, str] | None:
    found = ((watch, watch.name_of(file)) for watch in tuple(_watches) for file in files)
    return next(((watch, name) for watch, name in found if name is not None), None)


def _open(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    file = real(*args, **kwargs)
    buffer = getattr(file, "buffer", file)
    raw = getattr(buffer, "raw", buffer)
    if not isinstance(raw, io.FileIO) or (found := _watching(raw.fileno())) is None:
        return file
    (watch, name), alive = found, weakref.ref(raw)
    if not raw.writable():
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(file.close)
            watch.disk.read(name)
            on_failure.pop_all()
    else:
        # A buffer looks its file's `write` up at each flush. A strong reference would keep the file open.
        vars(raw)["write"] = lambda data: watch.write(name, MethodType(io.FileIO.write, alive()), data)
    return file


def _write(real: Callable[[int, Any], int], descriptor: int, data: Any, /) -> int:
    if (found := _watching(descriptor)) is None:
        return real(descriptor, data)
    return found[0].write(found[1], lambda part: real(descriptor, part), data)


def _rename(real: Callable[..., None], /, src: Any, dst: Any, **kwargs: Any) -> None:
    if found := _watching(dst, src):
        found[0].disk.rename(found[1])
    real(src, dst, **kwargs)


def _remove(real: Callable[..., None], /, path: Any, **kwargs: Any) -> None:
    if found := _watching(path):
        found[0].disk.remove(found[1])
    real(path, **kwargs)


def _replacements() -> Iterator[Replacement]:
    """Wherever a module has one of the functions, under whatever name: aiofiles keeps its own ``open``."""
    wrappers: list[tuple[Any, Callable[..., Any]]] = [
        (open, _open),
        (os.write, _write),
        *((one, _rename) for one in (os.rename, os.replace)),
        *((one, _remove) for one in (os.remove, os.unlink)),
    ]
    stand_ins = {id(real): MethodType(wrapper, real) for real, wrapper in wrappers}
    for title, module in list(sys.modules.items()):
        if type(module) is type(sys) and not title.startswith("pytest_agentcontracts."):
            for name, value in list(vars(module).items()):
                if id(value) in stand_ins:
                    yield module, name, stand_ins[id(value)]
