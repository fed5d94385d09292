"""The disk under ``world.tmp_path``, as a place where faults can fire."""

from __future__ import annotations

import errno
import os

from .._kernel.fake import Fake, operation


class Disk(Fake):
    """Makes a point of each use that the runtime's Python code makes of its files in ``world.tmp_path``.

    Add it before the first call on the runtime. Each write is two points, one for each half of its bytes, so
    a fault at the second leaves the first half in the file. ``fail()`` is a full disk::

        world.add(Disk)
        with world.sweep(crash(), on="disk.*"):
            await attempt(runtime.run("Hi"))

    The files are real, and a fault leaves only what a real one could. Writes by native code, such as
    SQLite's, and by other programs are not seen, and so never fail.
    """

    name = "disk"
    errors = (OSError,)

    def failure(self, point: str) -> Exception:
        number = errno.EIO if point == "disk.read" else errno.ENOSPC
        return OSError(number, os.strerror(number))

    @operation
    async def read(self, file: str) -> None:
        """The file is about to be opened for reading."""

    @operation
    async def write(self, file: str, half: int) -> None:
        """The first or the second half of one write is about to reach the file."""

    @operation
    async def rename(self, file: str) -> None:
        """A file is about to be given this name, or to lose it."""

    @operation
    async def remove(self, file: str) -> None:
        """The file is about to be deleted."""
