"""AWS's binary framing of a stream.

A message is its total length, its headers' length and a CRC-32 of those two; then the headers and the
payload; then a CRC-32 of all that. Numbers are big-endian.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterable

from ..neutral import Frame, FrameKind, Response
from ..writing import Json, encode

_PRELUDE = struct.Struct(">II")
_CHECKSUM = 4
_STRING = 7
"""The type of a header's value."""


def streamed(frames: Iterable[Frame]) -> Response:
    return Response(
        200, {"content-type": "application/vnd.amazon.eventstream"}, tuple(frames), is_stream=True
    )


def event(kind: FrameKind, name: str, payload: Json) -> Frame:
    return Frame(kind, _message(_headers("event", name), encode(payload)))


def exception(name: str, payload: Json) -> Frame:
    return Frame("stop", _message(_headers("exception", name), encode(payload)))


def cut_short(frame: Frame) -> Frame:
    """A sound message that holds half of the event's JSON, as from a gateway that frames what it has got."""
    _, headers_length = _PRELUDE.unpack_from(frame.data)
    inside = frame.data[_PRELUDE.size + _CHECKSUM : -_CHECKSUM]
    headers, payload = inside[:headers_length], inside[headers_length:]
    return Frame(frame.kind, _message(headers, payload[: len(payload) // 2]))


def _headers(message_type: str, name: str) -> bytes:
    headers = {
        f":{message_type}-type": name,
        ":content-type": "application/json",
        ":message-type": message_type,
    }
    return b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", _STRING, len(value)) + value.encode()
        for key, value in headers.items()
    )


def _message(headers: bytes, payload: bytes) -> bytes:
    total = _PRELUDE.size + len(headers) + len(payload) + 2 * _CHECKSUM
    return _with_checksum(_with_checksum(_PRELUDE.pack(total, len(headers))) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(_CHECKSUM, "big")
