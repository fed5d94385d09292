"""pytest's end of the guard: it starts supervisors, and puts threads and commands under them."""

from __future__ import annotations

import _socket
import array
import contextlib
import ctypes
import functools
import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from .._clock import internals
from .._clock.managed import as_harness
from . import refusals, seccomp
from .destinations import PLACE, read_memory

T = TypeVar("T")

# The supervisor imports this package by itself, since its parent would bring in pytest.
_START = "import sys; sys.path.append(sys.argv[1]); from _guard.supervisor import main; main()"


class Guard:
    """There is one in each process. ``folder`` gives a place that lasts for the run."""

    _closed: ClassVar[dict[int | str, bool]] = {}

    def __init__(self, folder: Callable[[], Path]) -> None:
        self._folder = folder
        self._starter: _Starter | None = None
        self._is_inherited = False
        self._shut = 0

    @functools.cached_property
    def log(self) -> str:
        """See ``refusals``."""
        return str(self._folder() / f"refused-{os.getpid()}")

    def inherit(self, log: str) -> None:
        """In a process that ``start`` has started. All that it starts in turn is guarded as it is."""
        self.log, self._is_inherited = log, True

    def record(self, host: str, port: int = 0) -> None:
        refusals.record(self.log, refusals.Refusal(host, port))

    def lack(self) -> str | None:
        """Why what ``start`` starts is not guarded, if it is not."""
        if self._is_inherited:
            return None if self._tell({"adds": True, "closed": []}) else "pytest's process has no guard"
        return seccomp.lack() or self._own_starter().lack

    def start(self, launch: Callable[[], T]) -> T:
        """Call a function that starts a process. That process and its descendants are guarded for good."""
        return launch() if self._is_inherited or seccomp.lack() else self._own_starter().run(launch)

    def _own_starter(self) -> _Starter:
        if self._starter is None or self._starter.pid != os.getpid():
            self._starter = _Starter(self._zone())
        return self._starter

    @contextlib.contextmanager
    def shut(self) -> Iterator[None]:
        """Guard the calling thread, and the threads and processes that it starts, until the block ends."""
        self._shut += 1
        try:
            if not seccomp.lack():
                with contextlib.suppress(OSError):
                    _enter(self._zone())
            yield
        finally:
            self._shut -= 1
            self._tell(self._zone())

    def _zone(self) -> dict[str, Any]:
        return {"log": self.log, "is_shut": self._shut > 0}

    def close(self, addresses: Mapping[int | str, bool], *, adds: bool = False) -> None:
        """Refuse these ports and socket paths of this machine too. True spares the calling process."""
        Guard._closed = {**self._closed, **addresses} if adds else dict(addresses)
        closed = [(address, os.getpid() if spares else 0) for address, spares in addresses.items()]
        message = {"adds": adds, "closed": closed}
        self._tell(message)
        if self._starter is not None and self._starter.pid == os.getpid():  # its supervisor may be another
            self._starter.run(lambda: self._tell(message))

    @classmethod
    def is_closed(cls, port: int) -> bool:
        """To this process."""
        return not cls._closed.get(port, True)

    def _tell(self, message: Mapping[str, Any]) -> bool:
        with as_harness():
            return not seccomp.lack() and seccomp.tell(json.dumps(message).encode())


class _Starter:
    """A guarded thread that starts processes, so that pytest's other threads need not be guarded."""

    def __init__(self, zone: Mapping[str, Any]) -> None:
        self.pid = os.getpid()
        self.lack: str | None = None
        self._work: internals.RawQueue[Callable[[], None]] = internals.RawQueue()
        internals.start_raw_thread(self._serve)
        try:
            self.run(lambda: _enter(zone))
            self.run(seccomp.mark)
        except OSError as error:
            self.lack = str(error)

    def _serve(self) -> None:
        while True:
            self._work.get()()

    def run(self, function: Callable[[], T]) -> T:
        outcome: internals.RawQueue[tuple[Any, BaseException | None]] = internals.RawQueue()

        def work() -> None:
            try:
                with as_harness():
                    outcome.put((function(), None))
            except BaseException as error:
                outcome.put((None, error))

        self._work.put(work)
        with as_harness():
            value, error = outcome.get()
        if error is not None:
            raise error
        result: T = value
        return result


@as_harness()
def _enter(zone: Mapping[str, Any]) -> None:
    """Put the calling thread under a supervisor, unless it has one. An ``OSError`` says why that failed."""
    message = json.dumps(zone).encode()
    if seccomp.tell(message):
        return
    line, listeners = _start_supervisor(), internals.RawQueue[list[int]]()
    # This thread cannot hand the filter over: that call would be the first to wait for the supervisor.
    internals.start_raw_thread(_assist, line, listeners)
    try:
        listeners.put([seccomp.install()])
    except OSError as error:
        listeners.put([])
        raise OSError(f"the kernel refuses a seccomp filter with a listener: {error.strerror}") from None
    if not seccomp.tell(message):
        raise OSError("its supervisor has ended")


def _start_supervisor() -> int:
    """Gives the descriptor of the line to it, once it has shown that it can read this process."""

    ours, theirs = _socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with contextlib.closing(ours):
        ours.setblocking(True)
        theirs.setblocking(True)
        with contextlib.closing(theirs):
            argv = [sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parents[1])]
            quiet = subprocess.DEVNULL
            subprocess.call(argv, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, start_new_session=True)
        if not (pid := ours.recv(32)):
            raise OSError("its supervisor did not start")
        seccomp.let_read(int(pid))
        sample = ctypes.create_string_buffer(os.urandom(8))
        ours.send(PLACE.pack(threading.get_native_id(), ctypes.addressof(sample), len(sample)))
        if ours.recv(len(sample)) != sample.raw:
            raise OSError("this system lets no process read another's memory")
        return ours.detach()


def _assist(descriptor: int, listeners: internals.RawQueue[list[int]]) -> None:
    """Hand the supervisor its filter, and then read for it what only an ancestor may."""

    with contextlib.closing(internals.RawSocket(fileno=descriptor)) as line, contextlib.suppress(OSError):
        line.setblocking(True)
        if not (given := listeners.get()):
            return
        try:
            line.sendmsg([b"+"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", given))])
        finally:
            os.close(given[0])
        while place := line.recv(PLACE.size):
            try:
                reply = b"+" + read_memory(*PLACE.unpack(place))
            except OSError:
                reply = b"-"
            line.send(reply)
