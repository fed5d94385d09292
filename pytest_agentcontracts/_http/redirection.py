"""Leads Python's sockets to the harness when they ask for an origin that it stands in for.

The proxy variables would not be enough: aiohttp and urllib3 ignore them, and Stripe's SDK trusts only a
bundle of its own. A Python command loads this file by its path, so it imports only the standard library.
"""

from __future__ import annotations

import socket
import ssl
from collections.abc import Callable, Collection
from typing import Any

SETTINGS = "AGENTCONTRACTS_ORIGINS"
"""The variable with the arguments of ``replacements``, as JSON."""

_STAND_IN = "127.0.29.1"
"""What their names resolve to. Some clients keep their own port, so the address has to be recognisable."""


class _Unencrypted:
    """A connection to the harness, posing as one with TLS. The clock cannot count what OpenSSL sends."""

    def __init__(self, sock: socket.socket, host: str) -> None:
        self._sock, self.server_hostname = sock, host
        self.read, self.write = sock.recv, sock.send

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sock, name)

    def __enter__(self) -> _Unencrypted:
        return self

    def __exit__(self, *_: object) -> None:
        self._sock.close()

    def do_handshake(self) -> None:
        pass

    def getpeercert(self, binary_form: bool = False) -> Any:
        return b"" if binary_form else {"subjectAltName": (("DNS", self.server_hostname),)}

    def selected_alpn_protocol(self) -> None:
        return None

    def pending(self) -> int:
        return 0

    def unwrap(self) -> socket.socket:
        return self._sock


def replacements(
    hosts: Collection[str], port: int, authority: str, *, encrypts: bool = True
) -> list[tuple[object, str, object]]:
    """``authority`` is the file with the certificate that has signed the harness's."""
    resolve, wrap_socket, wrap_bio = socket.getaddrinfo, ssl.SSLContext.wrap_socket, ssl.SSLContext.wrap_bio

    def is_ours(host: object) -> bool:
        name = host.decode(errors="replace") if isinstance(host, bytes) else str(host)
        return name.lower().rstrip(".") in hosts

    def getaddrinfo(host: Any, *args: Any, **kwargs: Any) -> Any:
        return resolve(_STAND_IN if is_ours(host) else host, *args, **kwargs)

    def connecting(real: Callable[..., Any]) -> Callable[..., Any]:
        def connect(sock: socket.socket, address: Any) -> Any:
            is_led = isinstance(address, tuple) and (address[0] == _STAND_IN or is_ours(address[0]))
            return real(sock, ("127.0.0.1", port) if is_led else address)

        return connect

    def wrapping_a_socket(context: ssl.SSLContext, sock: socket.socket, *args: Any, **kwargs: Any) -> Any:
        if is_ours(host := kwargs.get("server_hostname")):
            if not encrypts:
                return _Unencrypted(sock, str(host))
            context.load_verify_locations(authority)
        return wrap_socket(context, sock, *args, **kwargs)

    def wrapping_buffers(context: ssl.SSLContext, *args: Any, **kwargs: Any) -> Any:
        if any(map(is_ours, (kwargs.get("server_hostname"), *args[3:4]))):
            context.load_verify_locations(authority)
        return wrap_bio(context, *args, **kwargs)

    return [
        (socket, "getaddrinfo", getaddrinfo),
        *(
            (socket.socket, name, connecting(getattr(socket.socket, name)))
            for name in ("connect", "connect_ex")
        ),
        (ssl.SSLContext, "wrap_socket", wrapping_a_socket),
        (ssl.SSLContext, "wrap_bio", wrapping_buffers),
    ]
