"""A template: a process that has imported an adapter, runs none of it, and hands out forks of itself."""

from __future__ import annotations

import contextlib
import gc
import os
import select
import socket
import struct
from collections.abc import Callable, Iterable

from ..._clock import internals, system
from . import pages
from .children import kill_descendants, kill_tree
from .pipe import Message
from .serving import Channel

SPARES = 2
"""A scenario with a crash begins by taking two: one for the contract, and one for the runtime."""


def listen(address: str) -> internals.RawSocket:
    door = internals.RawSocket(socket.AF_UNIX)
    door.setblocking(True)
    door.bind(address)
    door.listen()
    return door


def serve_forks(door: internals.RawSocket, parent: Channel, obey: Callable[[Message], None]) -> Channel:
    """Returns only in a fork, with the channel to whoever connected to ``door`` in order to get it.

    Spare forks always wait at the door, so that nobody waits for the fork itself. The template lives
    until ``parent`` closes, and passes that one's other messages to ``obey``.
    """
    forks: set[int] = set()
    spares: set[int] = set()  # for each, a pipe that it closes when it is taken
    written: list[list[int]] = []
    orders = parent.source.fileno()
    while True:
        while len(spares) < SPARES:
            gc.freeze()  # a collection in the fork would otherwise copy each page that holds an object
            taken, untaken = os.pipe()
            spares.add(taken)
            if (spare := os.fork()) == 0:
                _close(spares, spares)
                parent.close()
                return _be_taken(door, untaken, written)
            forks.add(spare)
            os.close(untaken)
        ready = select.select([*spares, orders], [], [], 0.2)[0]
        _close(spares, ready)
        if orders in ready:
            kill_descendants(os.getpid())
            if (message := parent.receive())["type"] == "end":
                os._exit(0)
            _close(spares, spares)
            _bury(forks)  # or a dead spare would be taken for a process that an import has started
            if message["type"] == "pages":
                written = message["pages"]
                parent.send({"type": "noted"})
            else:
                obey(message)
        _bury(forks)


def _close(spares: set[int], which: Iterable[int]) -> None:
    for pipe in spares.intersection(which):
        spares.remove(pipe)
        os.close(pipe)


def _be_taken(door: internals.RawSocket, untaken: int, written: list[list[int]]) -> Channel:
    os.setsid()
    system.adopt_orphans()
    pages.copy(written)
    while not _is_from_this_user(line := internals.accept(door)):
        line.close()
    line.setblocking(True)
    descriptor = line.detach()
    door.close()
    os.close(untaken)
    channel = Channel(os.fdopen(descriptor, "rb"), os.fdopen(os.dup(descriptor), "wb"))
    with open(os.fsdecode(channel.source.readline()[:-1]), "a+b") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.write(descriptor, b"%d\n" % os.getpid())
    return channel


def _is_from_this_user(line: internals.RawSocket) -> bool:
    """A fork runs whatever it is sent, and a name in the abstract namespace has no permissions."""
    _, user, _ = struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.geteuid())


def _bury(forks: set[int]) -> None:
    """Collect the forks that have ended, and kill what one of them has left behind."""
    with contextlib.suppress(ChildProcessError):
        while ended := os.waitpid(-1, os.WNOHANG)[0]:
            forks.discard(ended)
    for orphan in set(system.children_of(os.getpid())) - forks:
        kill_tree(orphan)
