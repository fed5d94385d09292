"""The record of what was refused: a file for each pytest process, to which its whole tree appends.

A line is written before the refused call returns. So whoever reads the file before each event of a scenario
sees the refusals in their true order among those.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import NamedTuple

_stat = os.stat  # a scenario replaces it with a slower one


class Refusal(NamedTuple):
    """``host`` is a name, an address or a socket's path. ``port`` is 0 if it is not known."""

    host: str
    port: int = 0

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else self.host


def record(log: str, refusal: Refusal) -> None:
    with contextlib.suppress(OSError), open(log, "ab", buffering=0) as file:  # the run may be over
        file.write(json.dumps(refusal).encode() + b"\n")


class Reader:
    """Gives each refusal that is recorded from now on."""

    def __init__(self, log: str) -> None:
        self._log = log
        self._position = self._size()

    def _size(self) -> int:
        try:
            return _stat(self._log).st_size
        except OSError:
            return 0

    def news(self) -> list[Refusal]:
        if self._size() <= self._position:
            return []
        with open(self._log, "rb") as file:
            file.seek(self._position)
            lines = [line for line in file if line.endswith(b"\n")]
        self._position += sum(map(len, lines))
        return [Refusal(*json.loads(line)) for line in dict.fromkeys(lines)]
