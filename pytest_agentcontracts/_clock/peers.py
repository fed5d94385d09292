"""Who is at the other end of each socket and pipe, and whether the runtime is waiting for them.

If the other end is in this process, or is the fake provider, both ends count their bytes, so it is known
exactly whether any are in flight. A server in the scenario's tree is watched there. Anyone else is a
``Peer``, who owes an answer from when the runtime writes until the runtime reads.
"""

from __future__ import annotations

import os
import re
import select
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from . import internals, preload
from .blocked import place
from .managed import ManagedThread
from .outside import Outside, Wait

_select, _poll = select.select, getattr(select, "poll", None)


def service_at(port: object) -> str:
    """A port that was chosen at random would be another in the next scenario, so it is not named."""
    return f"port {port}" if isinstance(port, int) and port < 32768 else "a local service"


@dataclass(eq=False)
class Peer:
    name: str
    request: str | None = None
    """The beginning of what it was last sent, until it has answered."""
    spoke_at: int | None = None
    """The runtime's progress when the peer last said something."""

    def sent(self, data: Any) -> None:
        PEERS.note_request()
        if self.request is None:  # its first word tells a long poll from a query on the same service
            self.request = "".join(re.findall("[A-Za-z]{3,}", bytes(data[:24]).decode("latin-1"))[:1])

    def received(self) -> None:
        if (outside := PEERS.outside) is not None:
            outside.note_answer(
                self.name if self.request is None else self.wait().what, late=self.request is None
            )
            self.request, self.spoke_at = None, outside.progress()

    def wait(self) -> Wait:
        return Wait(
            f"an answer from {self.name}" + (f" to {self.request!r}" if self.request else ""), "answer"
        )

    def may_say_more(self) -> bool:
        """Whether the runtime has not touched the world since the peer spoke, as if it wanted more."""
        return PEERS.outside is not None and self.spoke_at == PEERS.outside.progress()


@dataclass(eq=False)
class End:
    """One end of a connection whose other end is ours too."""

    sent: int = 0
    received: int = 0
    other: End | None = None
    descriptor: int = -1


class Peers:
    """The descriptors that the stand-ins have seen. One in neither table belongs to C code."""

    def __init__(self) -> None:
        self.outside: Outside | None = None
        self.is_in_the_tree: Callable[[object], bool] = lambda port: False
        self.by_descriptor: dict[int, Peer | End] = {}
        self.watchers: dict[int, str] = {}
        """For each descriptor given to ``add_reader``, the code that did so."""
        self.listening: dict[ManagedThread, tuple[list[tuple[int, bool]], str | None]] = {}
        """The descriptors that each parked thread waits for, and its code if it waits for just those."""

    def waits(self) -> Iterator[Wait]:
        for descriptors, code in list(self.listening.values()):
            for descriptor, writes in descriptors:
                if (
                    wait := self._wait_on(descriptor, writes, code or self.watchers.get(descriptor))
                ) is not None:
                    yield wait

    def _wait_on(self, descriptor: int, writes: bool, code: str | None) -> Wait | None:
        known = self.by_descriptor.get(descriptor)
        if isinstance(known, End):
            in_flight = known.other is not None and known.other.sent > known.received
            return Wait("bytes between two of its own sockets", "answer") if in_flight else None
        if not _is_socket(descriptor):  # whoever is behind a pipe is a child, and is watched as one
            return None
        if known is None:  # the library, if it is here, knows whom native code has asked
            return (
                Wait(f"an answer on a socket in {code}", "answer") if code and not preload.IS_LOADED else None
            )
        if known.request is not None or writes:
            return known.wait()
        if code is not None:
            return Wait(f"more from {known.name}, in {code}", "answer")
        return Wait(known.name, "more") if known.may_say_more() else None

    def note_request(self) -> None:
        if self.outside is not None:
            self.outside.asked += 1

    def forget(self, descriptor: int) -> None:
        self.by_descriptor.pop(descriptor, None)
        self.watchers.pop(descriptor, None)


PEERS = Peers()


def _is_socket(descriptor: int) -> bool:
    try:
        return os.name != "posix" or stat.S_ISSOCK(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def is_readable(descriptor: int) -> bool:
    if descriptor < 0:
        return True
    if _poll is None:  # Windows, where `select` has no limit on a descriptor's number
        return bool(_select([descriptor], [], [], 0)[0])
    poll = _poll()
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(0))


def park_on(
    thread: ManagedThread,
    descriptors: Iterable[tuple[int, bool]],
    ready: Callable[[], object],
    timeout: float | None,
    code: str | None = None,
) -> None:
    """Park until ``ready()``. Each descriptor comes with whether the thread waits to write to it."""
    PEERS.listening[thread] = list(descriptors), code
    try:
        thread.park_watching(ready, timeout)
    finally:
        PEERS.listening.pop(thread, None)


def wait_for(
    thread: ManagedThread,
    descriptors: list[tuple[int, bool]],
    ready: Callable[[], Any],
    timeout: float | None,
) -> Any:
    """A blocking wait for input, in virtual time. It gives the last value of ``ready()``."""
    began, clock = thread.time(), thread.clock
    while not (found := ready()):
        if thread.clock is not clock:  # the scenario has ended, and the two times do not compare
            began, clock = thread.time(), thread.clock
        left = None if timeout is None else timeout - (thread.time() - began)
        if left is not None and left < 5e-7:
            break
        is_ours = all(isinstance(PEERS.by_descriptor.get(one), End) for one, _ in descriptors)
        park_on(thread, descriptors, ready, left, None if is_ours else place(internals.frame_above()))
    return found
