"""The server's side of TLS, on bytes that the caller moves and counts."""

from __future__ import annotations

import contextlib
import ssl


def is_opening(data: bytes) -> bool:
    return data.startswith(b"\x16")


class Tls:
    def __init__(self, context: ssl.SSLContext) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    def decrypt(self, data: bytes) -> bytes | None:
        """The text so far: empty once the client has closed, and ``None`` if more has to come first."""
        self._incoming.write(data)
        text = b""
        with contextlib.suppress(ssl.SSLWantReadError):
            while data and (piece := self._session.read(1 << 18)):
                text += piece
            return text
        return text or None

    def encrypt(self, text: bytes) -> bytes:
        """All that is to be sent, with any part of the handshake."""
        if text:
            self._session.write(text)
        return self._outgoing.read()
