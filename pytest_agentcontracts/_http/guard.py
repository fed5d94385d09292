"""In a scenario nothing leaves this machine: a mistyped adapter must not spend real money."""

from __future__ import annotations

import errno
import ipaddress
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._clock.patching import patched
from . import certificates


def is_local(host: object) -> bool:
    name = host.decode(errors="replace") if isinstance(host, bytes) else str(host or "localhost")
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name.rstrip(".").lower() == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


@contextmanager
def loopback_only(refused: Callable[[str], object]) -> Iterator[None]:
    def refuse(host: object) -> None:
        if is_local(host):
            return
        name = host.decode(errors="replace") if isinstance(host, bytes) else str(host)
        refused(name)
        raise ConnectionRefusedError(
            errno.ECONNREFUSED, f"pytest-agentcontracts allows only loopback in a scenario, not {name}"
        )

    def resolving(real: Callable[..., Any]) -> Callable[..., Any]:
        def resolve(host: object, *args: Any, **kwargs: Any) -> Any:
            refuse(host)
            return real(host, *args, **kwargs)

        return resolve

    def addressing(real: Callable[..., Any]) -> Callable[..., Any]:
        def use(sock: socket.socket, *args: Any) -> Any:
            if sock.family in (socket.AF_INET, socket.AF_INET6) and isinstance(args[-1], tuple):
                refuse(args[-1][0])
            return real(sock, *args)

        return use

    with patched(
        [
            *((socket, name, resolving(getattr(socket, name))) for name in ("getaddrinfo", "gethostbyname")),
            *(
                (socket.socket, name, addressing(getattr(socket.socket, name)))
                for name in ("connect", "connect_ex", "sendto")
            ),
            *certificates.REPLACEMENTS,
        ]
    ):
        yield
