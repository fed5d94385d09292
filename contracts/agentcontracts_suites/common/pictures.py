"""Real PNG files, so that a runtime may check what it is given."""

import random
import struct
import zlib
from functools import cache

_WIDTH = 127


@cache
def png(at_least: int) -> bytes:
    """Grey noise of a little more than `at_least` bytes. The same size gives the same picture."""
    noise = random.Random(at_least)
    height = at_least // (_WIDTH + 1) + 1
    rows = b"".join(b"\0" + noise.randbytes(_WIDTH) for _ in range(height))
    header = struct.pack(">IIBBBBB", _WIDTH, height, 8, 0, 0, 0, 0)
    chunks = [_chunk(b"IHDR", header), _chunk(b"IDAT", zlib.compress(rows, level=0)), _chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def padded(image: bytes, size: int) -> bytes:
    """The same picture in exactly `size` bytes, by a private chunk that decoders skip."""
    end = _chunk(b"IEND", b"")
    padding = _chunk(b"paDd", bytes(size - len(image) - len(end)))
    return image.removesuffix(end) + padding + end


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
IMAGE_BLOCK = {"type": "image", "mimeType": "image/png", "data": _PIXEL}
"""As an MCP server gives one."""
