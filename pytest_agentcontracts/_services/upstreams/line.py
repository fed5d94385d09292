"""The proxy's own connection to a real service."""

from __future__ import annotations

import socket
from typing import Self

from ..._clock.managed import as_harness
from ..._clock.peers import PEERS, End
from ..._clock.selecting import real_select
from .declaration import Real


class Line:
    """It waits in real time, and nothing else runs meanwhile.

    So an exchange takes no virtual time however slow the machine is, and only a fault makes one late.
    """

    def __init__(self, real: Real) -> None:
        with as_harness():
            if isinstance(real.address, str):
                self.sock = socket.socket(socket.AF_UNIX)
                try:
                    self.sock.connect(real.address)
                except OSError:
                    self.sock.close()
                    raise
            else:
                self.sock = socket.create_connection(real.address, timeout=10)
        PEERS.by_descriptor[self.sock.fileno()] = End()  # the runtime does not wait on this socket

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sock.close()

    def send(self, data: bytes) -> None:
        with as_harness():
            self.sock.sendall(data)

    def is_readable(self, seconds: float = 0) -> bool:
        with as_harness():
            return bool(real_select([self.sock], [], [], seconds)[0])

    def receive(self, seconds: float) -> bytes | None:
        """The next bytes: none if the service has hung up, and ``None`` if it is silent for this long."""
        return self.sock.recv(1 << 18) if self.is_readable(seconds) else None
