"""The supervisor's program. It lives until the last process under its filter has ended.

Its standard input is a socket to the process that started it, its *owner*. The owner sends it a sample
address to read, and then the filter's descriptor. After that the socket serves ``_read_through_owner``.
"""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import errno
import json
import os
import select
import socket
from _queue import SimpleQueue

from . import lookups
from .destinations import PLACE, Destination, Read, destinations, read_memory, unwrapped
from .refusals import Refusal, record
from .seccomp import TO_THE_SUPERVISOR, Call, Listener
from .zones import Zone, Zones, filters_of

UNREADABLE = "an address in a process that may not be read"

_INSTEAD = {
    "io_uring_setup": errno.ENOSYS,  # a ring connects with no system call. Its users all have another way
    "socket": errno.EPERM,  # a packet socket sends with no address
    "prctl": 0,  # a process that is not "dumpable" could not be read, and so not even reach loopback
}


class Supervisor:
    def __init__(self, listener: Listener, zones: Zones, owner: socket.socket) -> None:
        self._listener, self._zones, self._owner = listener, zones, owner
        self._unread: SimpleQueue[Call] = SimpleQueue()

    def run(self) -> None:
        _thread.start_new_thread(self._serve_unread, ())
        waiting = select.poll()
        waiting.register(self._listener.descriptor, select.POLLIN)
        while not waiting.poll()[0][1] & select.POLLHUP:
            if call := self._listener.receive():
                self._serve(call, read_memory)

    def _serve_unread(self) -> None:
        """In a thread of its own, as the owner may be waiting for the other with its interpreter locked."""
        while True:
            self._serve(self._unread.get(), self._read_through_owner)

    def _read_through_owner(self, thread: int, address: int, length: int) -> bytes:
        """Under Yama, as on Ubuntu, only an ancestor may read a process. The owner is one, and we are not."""
        self._owner.send(PLACE.pack(thread, address, length))
        if (reply := self._owner.recv(length + 1))[:1] != b"+":
            raise PermissionError
        return reply[1:]

    def _serve(self, call: Call, read: Read) -> None:
        error: int | None
        try:
            error = self._decide(unwrapped(call, read), read)
        except Exception as problem:  # a bad pointer, or a thread that was killed: the others must go on
            if isinstance(problem, PermissionError) and read is read_memory:
                return self._unread.put(call)
            error = self._decide_blindly(call, problem)
        return self._listener.answer(call, error)

    def _decide_blindly(self, call: Call, problem: Exception) -> int | None:
        try:
            if (zone := self._zones.guarding(call.thread)) is None:
                return None
        except (OSError, LookupError):
            return errno.EPERM
        if isinstance(problem, PermissionError | ConnectionError) and not _is_postgres(call.thread):
            record(zone.log, Refusal(UNREADABLE))
        return errno.EPERM

    def _decide(self, call: Call, read: Read) -> int | None:
        """The call's answer: see ``Listener.answer``."""
        if call.name in _INSTEAD:
            is_harmless = call.name == "prctl" and call.arguments[1]
            return None if is_harmless or not self._zones.guarding(call.thread) else _INSTEAD[call.name]
        if call.name == "connect" and ctypes.c_int(call.arguments[0]).value == TO_THE_SUPERVISOR:
            self._zones.obey(call.thread, json.loads(read(call.thread, *call.arguments[1:3])))
            return 0
        for one in destinations(call, read):
            is_daemon = lookups.DAEMONS.fullmatch(one.host)
            leaves = not one.is_local or one.port == lookups.PORT or is_daemon
            zone = self._zones.guarding(call.thread) if leaves or self._zones.may_close(one) else None
            if zone is not None and (leaves or zone.closes(one, call.thread)):
                return errno.ENOENT if is_daemon else self._refuse(call, one, zone, read)
        return None

    def _refuse(self, call: Call, destination: Destination, zone: Zone, read: Read) -> int:
        def report(name: str) -> None:
            record(zone.log, Refusal(name) if name else Refusal(destination.host, destination.port))

        if destination.port != lookups.PORT:
            report("")
        elif call.name != "connect":
            address, length = destination.data
            report(lookups.name_in(read(call.thread, address, min(length, lookups.LONGEST_QUERY))))
        else:
            try:
                _thread.start_new_thread(lookups.divert(self._listener, call), (report,))
            except OSError:
                report("")
            else:
                return 0
        return errno.ECONNREFUSED


def _is_postgres(thread: int) -> bool:
    """Under root a throwaway server runs as another user. All that it tries to reach is libc's name cache."""
    with contextlib.suppress(OSError), open(f"/proc/{thread}/comm", "rb") as name:
        return name.read() in (b"postgres\n", b"initdb\n")
    return False


def main() -> None:
    if os.fork():  # it must be nobody's child: a scenario watches and kills those
        os._exit(0)
    os.chdir("/")  # it may outlive the run's folder
    owner = socket.socket(fileno=0)
    owner.send(b"%d" % os.getpid())
    thread, address, length = PLACE.unpack(owner.recv(PLACE.size))
    zones = Zones(filters_of(thread))
    owner.send(read_memory(thread, address, length))
    for descriptor in socket.recv_fds(owner, 1, 1)[1]:
        Supervisor(Listener(descriptor), zones, owner).run()
