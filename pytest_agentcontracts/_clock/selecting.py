"""Stand-ins for ``select``, ``poll`` and the selectors, as servers and ``subprocess`` use them in threads."""

from __future__ import annotations

import select
import selectors
from collections.abc import Callable, Iterator
from typing import Any

from .internals import Replacement
from .managed import member
from .peers import wait_for

real_select, real_poll = select.select, getattr(select, "poll", None)


def _number(file: Any) -> int:
    return file if isinstance(file, int) else int(file.fileno())


def select_files(real: Any, readers: Any, writers: Any, others: Any, timeout: float | None = None) -> Any:
    if (thread := member()) is None or (timeout is not None and timeout <= 0):
        return real(readers, writers, others, timeout)
    readers, writers, others = list(readers), list(writers), list(others)

    def ready() -> Any:
        found = real(readers, writers, others, 0)
        return found if any(found) else None

    descriptors = [*((_number(one), False) for one in readers), *((_number(one), True) for one in writers)]
    return wait_for(thread, descriptors, ready, timeout) or ([], [], [])


class Poll:
    """Stands in for what ``select.poll()`` returns."""

    def __init__(self) -> None:
        assert real_poll is not None
        self._real = real_poll()
        self._writes: dict[int, bool] = {}

    def register(self, file: Any, events: int = 7) -> None:  # the default is input, priority and output
        self._real.register(file, events)
        self._writes[_number(file)] = bool(events & select.POLLOUT)

    def modify(self, file: Any, events: int) -> None:
        self._real.modify(file, events)
        self._writes[_number(file)] = bool(events & select.POLLOUT)

    def unregister(self, file: Any) -> None:
        self._real.unregister(file)
        del self._writes[_number(file)]

    def poll(self, timeout: float | None = None) -> Any:
        if (thread := member()) is None or timeout == 0:
            return self._real.poll(timeout)
        seconds = None if timeout is None or timeout < 0 else timeout / 1000
        return wait_for(thread, list(self._writes.items()), lambda: self._real.poll(0), seconds)


def descriptors_of(keys: Any) -> list[tuple[int, bool]]:
    return [(key.fd, bool(key.events & selectors.EVENT_WRITE)) for key in keys]


def _selecting(real: Callable[..., Any]) -> Callable[..., Any]:
    def select(selector: selectors.BaseSelector, timeout: float | None = None) -> Any:
        if (timeout is not None and timeout <= 0) or (thread := member()) is None:
            return real(selector, timeout)
        return wait_for(
            thread, descriptors_of(selector.get_map().values()), lambda: real(selector, 0), timeout
        )

    return select


def replacements() -> Iterator[Replacement]:
    for name in ("SelectSelector", "PollSelector", "EpollSelector", "KqueueSelector"):
        if (kind := getattr(selectors, name, None)) is not None:
            yield kind, "select", _selecting(kind.select)
