"""``breakpoint()`` in a worker, which has no terminal: pytest's process lends it its own.

Each time that the debugger wants a command, it connects to the console, sends what it has printed since the
last one, and reads one line.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import pdb
import secrets
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from ..._clock import internals
from ..._clock.managed import as_harness
from ..._clock.peers import is_readable
from ..._http.endpoint import HOST
from ..watchdog import DEBUGGING

Address = tuple[int, str]
"""A port, and a password that keeps other users of this machine off the terminal."""

Ask = Callable[[str], str]
"""Shows text on the terminal, and reads a line."""


class Console:
    def __init__(self, ask: Ask) -> None:
        self._ask, self._door = ask, internals.RawSocket()
        self._door.bind((HOST, 0))
        self._door.listen()
        self.address: Address = (self._door.getsockname()[1], secrets.token_hex())

    def attend(self) -> bool:
        """Serve one command, if a debugger is waiting for it."""
        if not is_readable(self._door.fileno()):
            return False
        line = internals.accept(self._door)
        with contextlib.closing(line), contextlib.suppress(OSError, ValueError):
            line.settimeout(5)
            password, text = json.loads(_read_all(line))
            if password == self.address[1]:
                line.sendall(self._ask(text).encode())
        return True

    def close(self) -> None:
        self._door.close()


def _read_all(line: internals.RawSocket) -> bytes:
    return b"".join(iter(lambda: line.recv(65536), b""))


class _Terminal(io.StringIO):
    def __init__(self, address: Address) -> None:
        super().__init__()
        self._address = address

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        text = self.getvalue()
        self.truncate(self.seek(0))
        # No other thread runs, and no time passes, while a person thinks.
        with as_harness(), contextlib.closing(internals.RawSocket()) as line:
            line.setblocking(True)
            line.connect((HOST, self._address[0]))
            line.sendall(json.dumps([self._address[1], text]).encode())
            line.shutdown(socket.SHUT_WR)
            return _read_all(line).decode() or "continue\n"


def install(address: Address) -> None:
    """Make ``breakpoint()``, ``pdb.set_trace()`` and ``pytest.set_trace()`` use the console."""

    def set_trace(*args: Any, **kwargs: Any) -> None:
        if mark := os.environ.get(DEBUGGING):
            Path(mark).touch()
        terminal = _Terminal(address)
        pdb.Pdb(stdin=terminal, stdout=terminal, nosigint=True).set_trace(internals.frame_above(1))

    pdb.set_trace = pytest.set_trace = set_trace
