"""The folders behind ``world.tmp_path``."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from .._kernel.verdicts import Misuse


class Folders:
    """One scenario's folder. It is made when it is first asked for."""

    def __init__(self) -> None:
        self._root: Path | None = None
        self._made: list[Path] = []

    def current(self) -> Path:
        return self._made[-1] if self._made else self._new()

    def in_use(self) -> list[Path]:
        return self._made[-1:]

    def snapshot(self) -> None:
        """Go on with a copy of the folder as it is now, out of reach of a dead incarnation's threads.

        The copy has a new path, because the dead one's open SQLite connection would otherwise delete the
        successor's journal when it closes.
        """
        if not self._made:
            return
        source = self.current()
        try:
            shutil.copytree(source, self._new(), symlinks=True, dirs_exist_ok=True, copy_function=_copy_file)
        except shutil.Error as problem:
            if lost := [reason for file, _, reason in problem.args[0] if os.path.lexists(file)]:
                raise Misuse(f"world.tmp_path could not be copied at a crash: {lost[0]}") from None

    def remove(self) -> None:
        if self._root is not None:
            shutil.rmtree(self._root, ignore_errors=True)

    def _new(self) -> Path:
        if self._root is None:
            self._root = Path(tempfile.mkdtemp(prefix="agentcontracts-tmp-"))
        self._made.append(self._root / str(len(self._made) + 1))
        self._made[-1].mkdir()
        return self._made[-1]


def _copy_file(source: str, target: str) -> None:
    if not os.path.isfile(source):  # a socket or a pipe does not outlive a crash
        return
    try:
        shutil.copy2(source, target)
    except PermissionError:
        if not source.endswith("-shm"):  # Windows locks it, and SQLite builds it anew
            raise
