"""The guard on Python's own sockets, which works on any system. On Linux, ``_guard`` stands behind it.

It also gives a better error than a system call can, and sees what a connection to loopback is used for.
"""

from __future__ import annotations

import errno
import ipaddress
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._clock.patching import patched
from . import endpoint

_TO_A_PROXY = re.compile(
    rb"(?:CONNECT |[A-Z]+ https?://(?:[^/@\s]*@)?)(?:\[([^]\s]+)]|([^:/?\s]+))"
    rb"(?::(\d{1,5}))?\S* HTTP/1\.[01]\r\n"
)
"""The first line of a request that asks its receiver to pass it on."""


def is_local(host: object) -> bool:
    name = _text(host or "localhost")
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name.rstrip(".").lower() == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


@contextmanager
def loopback_only(refused: Callable[[str, int], object], is_closed: Callable[[int], bool]) -> Iterator[None]:
    """``refused`` is given a host and its port, or 0. ``is_closed`` says which local ports to refuse."""

    def refuse(host: object, service: object = 0, *_: object) -> None:
        name, port = _text(host), int(_text(service)) if _text(service).isdecimal() else 0
        if not (local := is_local(host)) or is_closed(port):
            refused(name, port)
            why = (
                f"has closed the port {port}" if local else f"allows only loopback in a scenario, not {name}"
            )
            raise ConnectionRefusedError(errno.ECONNREFUSED, f"pytest-agentcontracts {why}")

    def resolving(real: Callable[..., Any]) -> Callable[..., Any]:
        def resolve(host: object, *args: Any, **kwargs: Any) -> Any:
            if not is_local(host):
                refuse(host, *args)
            return real(host, *args, **kwargs)

        return resolve

    def addressing(real: Callable[..., Any]) -> Callable[..., Any]:
        def use(sock: socket.socket, *args: Any) -> Any:
            if sock.family in (socket.AF_INET, socket.AF_INET6) and isinstance(args[-1], tuple):
                refuse(*args[-1])
            return real(sock, *args)

        return use

    def sending(real: Callable[..., Any]) -> Callable[..., Any]:
        def send(sock: socket.socket, data: Any, *args: Any) -> Any:
            line = _TO_A_PROXY.match(data) if isinstance(data, bytes | bytearray) else None
            if line and sock.getpeername() != (endpoint.HOST, endpoint.port()):  # ours passes nothing on
                try:
                    refuse(bytes(line[1] or line[2]), bytes(line[3] or b""))
                except ConnectionRefusedError:
                    sock.shutdown(socket.SHUT_RDWR)  # a client may go on to wait for the answer
                    raise
            return real(sock, data, *args)

        return send

    wrappers = [
        (socket, resolving, ("getaddrinfo", "gethostbyname", "gethostbyname_ex")),
        (socket.socket, addressing, ("connect", "connect_ex", "sendto")),
        (socket.socket, sending, ("send", "sendall")),
    ]
    with patched([(one, name, wrap(getattr(one, name))) for one, wrap, names in wrappers for name in names]):
        yield
