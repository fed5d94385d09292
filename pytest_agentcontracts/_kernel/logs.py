"""What a runtime logs and prints, wherever its own handlers would send it."""

from __future__ import annotations

import contextlib
import copy
import logging
import mmap
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

Keep = Callable[[str], object]

_USUAL_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}


@contextlib.contextmanager
def capturing(keep: Keep, *, lowers_the_level: bool = True) -> Iterator[None]:
    """Pass on each log record at INFO or above as text, with its ``extra`` fields and its traceback.

    A record is read after the runtime's handlers have had it, so a filter that redacts it takes effect.
    """
    call_handlers, root = logging.Logger.callHandlers, logging.getLogger()
    level = root.level

    def call_and_keep(logger: logging.Logger, record: logging.LogRecord) -> None:
        call_handlers(logger, record)
        if record.levelno >= logging.INFO:
            with contextlib.suppress(Exception):  # the logging module reports a bad format string itself
                keep(_as_text(record))

    logging.Logger.callHandlers = call_and_keep  # type: ignore[method-assign, assignment]
    root.setLevel(min(level, logging.INFO) if lowers_the_level else level)
    try:
        yield
    finally:
        root.setLevel(level)
        logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign]


def _as_text(record: logging.LogRecord) -> str:
    """A JSON formatter or an error tracker would write out the extra fields, so they are part of the log."""
    extras = [f"{name}={value!r}" for name, value in vars(record).items() if name not in _USUAL_ATTRIBUTES]
    return " ".join([logging.Formatter().format(copy.copy(record)), *extras])


class Printed:
    """What is written to standard output and error from now on, where those are files that can be read back.

    They are in a scenario's process, and under pytest's capture. Nothing is redirected, so the last words of
    a process that dies still reach its log. And a file is mapped, never read: all its writers share one
    position, and would write over each other if that were moved.
    """

    def __init__(self) -> None:
        self._files: dict[tuple[int, int], tuple[int, int]] = {}
        """By device and inode: a descriptor, and the size of the file at the start."""
        for descriptor in (1, 2):
            with contextlib.suppress(OSError):
                if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                    self._files[status.st_dev, status.st_ino] = descriptor, status.st_size

    def text(self) -> str:
        _flush([sys.stdout, sys.stderr])
        parts = []
        for identity, (descriptor, start) in self._files.items():
            with contextlib.suppress(OSError):  # it is open only for writing
                now = os.fstat(descriptor)  # between a test's phases, pytest puts the original back
                if (now.st_dev, now.st_ino) == identity and now.st_size > start:
                    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as file:
                        parts.append(file[start:].decode("utf-8", "replace"))
        return "".join(parts)


@contextlib.contextmanager
def capturing_output(keep: Keep) -> Iterator[None]:
    """When the block ends, pass on each line that was written to standard output or error during it.

    Replacing ``sys.stderr`` would miss C code, child processes, and handlers that were given the stream at
    import. So the file descriptors are redirected instead. Under pytest's capture the streams have
    descriptors of their own besides 1 and 2, or with ``--capture=sys`` none at all.
    """
    streams = list(
        {id(one): one for one in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)}.values()
    )
    descriptors = {1, 2}
    in_memory: list[tuple[Any, int]] = []
    for stream in streams:
        if hasattr(stream, "getvalue"):
            in_memory.append((stream, len(stream.getvalue())))  # type: ignore[union-attr]
        elif stream is not None:
            with contextlib.suppress(OSError, ValueError, AttributeError):  # it is closed, or is no file
                descriptors.add(stream.fileno())
    _flush(streams)
    with contextlib.ExitStack() as stack:
        for descriptor in sorted(descriptors):
            stack.enter_context(_copied(descriptor, keep))
        try:
            yield
        finally:
            _flush(streams)
            for memory, start in in_memory:
                _keep_lines(memory.getvalue()[start:], keep)


@contextlib.contextmanager
def _copied(descriptor: int, keep: Keep) -> Iterator[None]:
    """Collect what is written to the descriptor, then send it on to where it would have gone."""
    with tempfile.TemporaryFile() as collected, open(os.dup(descriptor), "wb") as original:
        os.dup2(collected.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(original.fileno(), descriptor)
            collected.seek(0)
            written = collected.read()
            original.write(written)
            _keep_lines(written.decode("utf-8", "replace"), keep)


def _keep_lines(text: str, keep: Keep) -> None:
    for line in text.splitlines():
        keep(line)


def _flush(streams: list[Any]) -> None:
    for stream in streams:
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
