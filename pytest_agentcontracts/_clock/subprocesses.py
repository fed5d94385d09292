"""Whether the runtime is waiting for one of its child processes.

A child that is running is always waited for. One that sleeps until it gets input is not. The hard case is a
child that sleeps on a timer or on a connection of its own: ``sleep 1`` is at work, and an idle server that
ticks is not. So a child whose input is an open pipe counts as at work only until it has answered what it was
last sent, and any other child until it ends.
"""

from __future__ import annotations

import io
import os
import re
import subprocess
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from . import system
from .internals import Replacement
from .managed import current, member
from .outside import Outside, Wait
from .peers import PEERS, Peer, is_readable, wait_for
from .system import Activity

_init = subprocess.Popen.__init__


class _Child(Peer):
    def __init__(self, name: str, process: subprocess.Popen[Any] | None = None) -> None:
        super().__init__(name, request="")
        self.input: Callable[[], Any] = (
            weakref.ref(process.stdin) if process and process.stdin else lambda: None
        )
        self.last_waits: set[str] = set()
        self.has_answered = False
        """For a child of another process, which reports this."""

    @property
    def converses(self) -> bool:
        return self.has_answered or ((stream := self.input()) is not None and not stream.closed)


_started: dict[int, _Child] = {}
_pipes: dict[int, _Child] = {}
_harness_children: set[int] = set()


def _name(command: Any) -> str:
    """The program and its first arguments, less what differs from run to run."""
    words = [command] if isinstance(command, str | bytes | os.PathLike) else list(command)[:3]
    text = " ".join(PurePath(os.fsdecode(word)).name for word in words)
    return f"the process `{' '.join(re.sub(r'[0-9]{3,}', 'N', text).split())[:60]}`"


def _start(process: subprocess.Popen[Any], args: Any, *more: Any, **options: Any) -> None:
    thread = current()
    thread.undivided += 1  # it sleeps until the new program has been loaded
    try:
        _init(process, args, *more, **options)
    finally:
        thread.undivided -= 1
    if thread.is_harness:
        _harness_children.add(process.pid)
    elif thread.clock is not None or thread.from_import:
        PEERS.note_request()
        child = _started[process.pid] = _Child(_name(args), process)
        _pipes.update({stream.fileno(): child for stream in (process.stdin, process.stdout) if stream})


def _note(descriptor: int, data: Any = None) -> None:
    if (child := _pipes.get(descriptor)) is not None:
        child.received() if data is None else child.sent(data)


def read(real: Any, descriptor: int, size: int) -> bytes:
    data: bytes = real(descriptor, size)
    if data:
        _note(descriptor)
    return data


def write(real: Any, descriptor: int, data: Any) -> int:
    count: int = real(descriptor, data)
    _note(descriptor, data)
    return count


class _Pipe(io.FileIO):
    """The raw file under a child's ``stdin``, ``stdout`` or ``stderr``."""

    def readinto(self, buffer: Any, /) -> int:
        thread, descriptor = member(), self.fileno()
        if thread is not None and os.name == "posix" and os.get_blocking(descriptor):
            wait_for(thread, [(descriptor, False)], lambda: is_readable(descriptor), None)
        if count := super().readinto(buffer):
            _note(descriptor)
        return count

    read, readall = io.RawIOBase.read, io.RawIOBase.readall  # type: ignore[assignment]

    def write(self, data: Any, /) -> int:
        _note(self.fileno(), data)
        return super().write(data)

    def close(self) -> None:
        if not self.closed:
            _pipes.pop(self.fileno(), None)
        super().close()


def _open(descriptor: int, mode: str, buffering: int) -> Any:
    thread = current()
    if thread.is_harness or not (thread.clock or thread.from_import):
        return open(descriptor, mode, buffering)
    raw = _Pipe(descriptor, mode)
    return raw if buffering == 0 else (io.BufferedReader if raw.readable() else io.BufferedWriter)(raw)


def replacements() -> list[Replacement]:
    return [
        (subprocess.Popen, "__init__", _start),
        (subprocess, "io", types.SimpleNamespace(**{**vars(io), "open": _open})),
    ]


class Children:
    """The children of one process.

    Those that it had before the scenario count only if an import made them.
    """

    def __init__(self, outside: Outside, pid: int | None = None) -> None:
        self._outside, self._pid = outside, pid or os.getpid()
        self._is_own = pid is None
        has_older = self._is_own and system.has_children() and not current().from_import
        self._older = set(system.children_of(self._pid)) if has_older else set()
        self._children: dict[int, _Child] = {}
        self._connected: dict[int, tuple[object, bool]] = {}

    def waits(self) -> Iterator[Wait]:
        pids = self._pids()
        for pid in self._children.keys() - pids:
            self._note_end(self._children.pop(pid), pid)
        for pid in pids:
            if pid not in self._children:
                self._children[pid] = _started.get(pid) or _Child(_name(system.command_of(pid)))
            if (wait := self._wait_for(self._children[pid], [pid, *system.descendants_of(pid)])) is not None:
                self._children[pid].last_waits.add(wait.what)
                yield wait

    def hear(self, owing: Mapping[int, bool]) -> None:
        """Take another process's word for which of its children owe it an answer."""
        for pid, owes in owing.items():
            child = self._children.get(pid) or self._children.setdefault(
                pid, _Child(_name(system.command_of(pid)))
            )
            if not owes and not child.has_answered:
                child.received()
            child.has_answered = not owes

    def _pids(self) -> set[int]:
        if not self._is_own:
            return set(filter(system.is_alive, self._children))
        if not system.SEES_THREADS:
            return set(filter(system.is_alive, list(_started)))
        found = set(system.children_of(self._pid)) if system.has_children() else set()
        return found - self._older - _harness_children

    def _note_end(self, child: _Child, pid: int) -> None:
        _started.pop(pid, None)
        for what in child.last_waits:
            self._outside.note_end(what)

    def _wait_for(self, child: _Child, tree: list[int]) -> Wait | None:
        activity = system.activity_of(tree)
        if activity is Activity.RUNNING:
            return Wait(f"{child.name}, which is running", "work")
        if activity is Activity.IDLE or (activity is Activity.EXPECTING and not self._is_connected(tree)):
            return None
        if child.converses and (child.has_answered or child.request is None):
            return Wait(child.name, "more") if child.may_say_more() else None
        what = child.wait().what if child.converses else f"the end of {child.name}"
        return Wait(what, "timer" if activity is Activity.TIMED else "answer")

    def _is_connected(self, tree: list[int]) -> bool:
        """Without a connection, a process that expects input can only get it from the runtime."""
        marks = list(map(system.process_mark, tree))
        if self._connected.get(tree[0], (None,))[0] != marks:
            self._connected[tree[0]] = marks, any(map(system.has_connections, tree))
        return self._connected[tree[0]][1]
