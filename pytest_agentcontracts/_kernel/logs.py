"""What a runtime logs, wherever its own handlers would send it."""

from __future__ import annotations

import contextlib
import copy
import logging
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def capturing(keep: Callable[[str], object]) -> Iterator[None]:
    """Pass on each record at INFO or above, as text and with its traceback."""
    make, root = logging.getLogRecordFactory(), logging.getLogger()
    level, formatter = root.level, logging.Formatter()

    def make_and_keep(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        if record.levelno >= logging.INFO:
            with contextlib.suppress(Exception):  # a bad format string is the logging module's to report
                keep(formatter.format(copy.copy(record)))
        return record

    logging.setLogRecordFactory(make_and_keep)
    root.setLevel(min(level, logging.INFO))
    try:
        yield
    finally:
        root.setLevel(level)
        logging.setLogRecordFactory(make)
