"""Learns the name that a DNS client asks for, although its query goes nowhere.

A lookup is itself a message to another machine, also through a resolver on loopback, and the name says more
to a user than the server's address would. But most clients connect before they say it. So such a client's
socket is swapped for one that leads here. Once its query is read, it gets the error of a server that is down.
"""

from __future__ import annotations

import contextlib
import os
import re
import socket
from collections.abc import Callable

from .seccomp import Call, Listener

PORT, LONGEST_QUERY = 53, 300

DAEMONS = re.compile(r"(/var)?/run/(nscd/socket|avahi-daemon/socket|systemd/resolve/io\.systemd\.Resolve)")
"""The C library has these look names up for it. Where it finds none, it sends a query itself."""

_PATIENCE = 5.0


def name_in(query: bytes) -> str:
    labels, at = [], 12
    while at < len(query) and query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode("ascii", "backslashreplace"))
        at += 1 + query[at]
    return ".".join(labels).lower()


def divert(listener: Listener, call: Call) -> Callable[[Callable[[str], object]], None]:
    """Swap the socket of this connect(). Gives the function that waits for the query, and reports its name.

    Raises ``OSError`` unless it is a UDP socket.
    """
    theirs = call.arguments[0] & 0xFFFFFFFF
    if not os.getxattr(f"/proc/{call.thread}/fd/{theirs}", "system.sockprotoname").startswith(b"UDP"):
        raise OSError
    with open(f"/proc/{call.thread}/fdinfo/{theirs}") as details:
        flags = int(details.read().partition("flags:")[2].split()[0], 8)
    with contextlib.ExitStack() as stack:
        server, client = (stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2))
        server.bind(("127.0.0.1", 0))
        server.settimeout(_PATIENCE)
        client.connect(server.getsockname())
        client.setblocking(not flags & os.O_NONBLOCK)
        listener.replace_descriptor(call, theirs, client.fileno())
        opened = stack.pop_all()

    def hear(report: Callable[[str], object]) -> None:
        with opened, contextlib.suppress(OSError):
            report(name_in(server.recv(LONGEST_QUERY)))
            server.close()
            client.send(b"")  # the kernel answers "port unreachable", and that wakes the client

    return hear
