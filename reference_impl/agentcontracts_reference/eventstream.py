"""AWS's binary event stream, whatever pieces the network cuts it into."""

import json
import struct
import zlib
from collections.abc import Iterator

_PRELUDE = struct.Struct(">III")  # the message's length, its headers' length, and a checksum of the two
_STRING = 7
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # of a header's value, by its type


class MessageParser:
    """Turns chunks of bytes into the JSON of events, each as `{name: payload}`. An exception is an `error`.

    Damaged bytes raise `ValueError`. A message that the stream ends inside is never given.
    """

    def __init__(self) -> None:
        self._buffer = b""

    def feed(self, chunk: bytes) -> list[str]:
        self._buffer += chunk
        events = []
        while len(self._buffer) >= _PRELUDE.size:
            length, headers_length, _ = _PRELUDE.unpack_from(self._buffer)
            _verify(self._buffer[: _PRELUDE.size])
            if len(self._buffer) < length:
                break
            message, self._buffer = self._buffer[:length], self._buffer[length:]
            _verify(message)
            inside = message[_PRELUDE.size : -4]
            events.append(_event(dict(_text_headers(inside[:headers_length])), inside[headers_length:]))
        return events


def _verify(data: bytes) -> None:
    if len(data) < _PRELUDE.size or zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "big"):
        raise ValueError("a checksum of the event stream is wrong")


def _text_headers(data: bytes) -> Iterator[tuple[str, str]]:
    while data:
        name, kind, data = data[1 : 1 + data[0]], data[1 + data[0]], data[2 + data[0] :]
        size = _FIXED_SIZES.get(kind, 2 + int.from_bytes(data[:2], "big"))
        if kind == _STRING:
            yield name.decode(), data[2:size].decode()
        data = data[size:]


def _event(headers: dict[str, str], payload: bytes) -> str:
    if headers[":message-type"] != "event":
        return json.dumps({"error": {**headers, "message": payload.decode()}})
    return json.dumps({headers[":event-type"]: json.loads(payload)})
