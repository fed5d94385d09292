"""Python's children: putting each on the clock, and guessing at those that the library does not reach.

Of such a child the clock knows only that it sleeps on a timer, or on a connection of its own. ``sleep 1`` is
then at work, and an idle server that ticks is not. So a child whose input is an open pipe counts as at work
only until it has answered what it was last sent, and any other child until it ends.
"""

from __future__ import annotations

import io
import os
import re
import subprocess
import types
import weakref
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from . import preload, system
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


def name_of(pid: int) -> str:
    return _name(system.command_of(pid))


def _start(process: subprocess.Popen[Any], args: Any, *more: Any, **options: Any) -> None:
    thread = current()
    if thread.clock is not None and not thread.is_harness and not preload.IS_LOADED:  # or that does this
        given = os.environ if options.get("env") is None else options["env"]
        options["env"] = {**given, **thread.clock.variables(given)}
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


def _forget_the_ended() -> None:
    """The numbers of processes come round, within minutes where there are only 32,768 of them."""
    for pid in (*_harness_children, *_started):
        if not system.is_our_child(pid):
            _harness_children.discard(pid)
            _started.pop(pid, None)


class Children:
    """This process's children. Those from before the scenario count only if an import made them."""

    def __init__(self, outside: Outside) -> None:
        if system.SEES_THREADS:
            _forget_the_ended()
        self._outside = outside
        has_older = system.has_children() and not current().from_import
        self._older = set(system.children_of(os.getpid())) if has_older else set()
        self._children: dict[int, _Child] = {}
        self._connected: dict[int, tuple[object, bool]] = {}

    def pids(self) -> set[int]:
        if not system.SEES_THREADS:
            return set(filter(system.is_alive, list(_started)))
        found = set(system.children_of(os.getpid())) if system.has_children() else set()
        return found - self._older - _harness_children

    def hear(self, pid: int, *, owes: bool) -> None:
        """Take another process's word for whether a child of its own owes it an answer."""
        child = self._child(pid)
        if not owes and not child.has_answered:
            child.received()
        child.has_answered = not owes

    def note_end(self, pid: int) -> None:
        _started.pop(pid, None)
        for what in child.last_waits if (child := self._children.pop(pid, None)) else ():
            self._outside.note_end(what)

    def wait_for(self, pid: int, sleeper: int, activity: Activity) -> Iterator[Wait]:
        """The wait for a child, if there is one. It, or its descendant ``sleeper``, is out of reach."""
        child = self._child(pid)
        if activity is Activity.EXPECTING and not self._is_connected(sleeper):
            return
        if child.converses and (child.has_answered or child.request is None):
            yield from [Wait(child.name, "more")] * child.may_say_more()
            return
        what = child.wait().what if child.converses else f"the end of {self._child(sleeper).name}"
        child.last_waits.add(what)
        yield Wait(what, "timer" if activity is Activity.TIMED else "answer")

    def _child(self, pid: int) -> _Child:
        if pid not in self._children:
            self._children[pid] = _started.get(pid) or _Child(name_of(pid))
        return self._children[pid]

    def _is_connected(self, pid: int) -> bool:
        """Without a connection, a process that expects input can only get it from the runtime."""
        if self._connected.get(pid, (None,))[0] != (mark := system.process_mark(pid)):
            self._connected[pid] = mark, system.has_connections(pid)
        return self._connected[pid][1]
