"""Embeddings that are good enough for a runtime's memory to work: texts that share words lie close."""

from __future__ import annotations

import math
import re
import zlib

from .reading import Node, Refused

_MOST_DIMENSIONS = 8192


def embed(text: str, dimensions: Node) -> list[float]:
    """A unit vector in which each word counts towards the dimension that its hash names."""
    size = dimensions.of(int)
    if not 0 < size <= _MOST_DIMENSIONS:
        raise Refused(f"The number of dimensions must be from 1 to {_MOST_DIMENSIONS}, not {size}.")
    counts = [0] * size
    for word in re.findall(r"\w+", text.lower()) or [""]:
        counts[zlib.crc32(word.encode()) % size] += 1
    length = math.hypot(*counts)
    return [count / length for count in counts]
