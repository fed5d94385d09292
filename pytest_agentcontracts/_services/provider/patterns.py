"""A string that matches a schema's regular expression.

It walks the standard library's own parse of the pattern. Hypothesis can do the same, but it cannot be
started inside a scenario that Hypothesis is itself generating.
"""

from __future__ import annotations

import importlib
import re
import string
from typing import Any

_PARSER: Any = importlib.import_module("re._parser")
_ALPHABET = string.ascii_lowercase + "1234567890" + string.ascii_uppercase + string.punctuation + " \t\n"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def example_of(pattern: str, shortest: int, longest: int, *, preferred: str) -> str:
    """The preferred text if it matches, or else a short string that does. Raises ``LookupError``."""
    pattern = _in_python(pattern)
    if re.search(pattern, preferred):
        return preferred
    for repeats in range(1, shortest + 3):
        text = _Writer(repeats).write(_PARSER.parse(pattern))
        for candidate in (text, text.ljust(shortest, "a")):
            if shortest <= len(candidate) <= longest and re.search(pattern, candidate):
                return candidate
    raise LookupError(f"found no string that matches {pattern!r}")


def _in_python(pattern: str) -> str:
    """Schemas use ECMAScript's syntax, which differs in its named groups and its Unicode classes."""
    pattern = re.sub(r"\(\?<(?=\w)", "(?P<", pattern)
    return re.sub(r"\\p\{L\w*\}", r"\\w", re.sub(r"\\p\{N\w*\}", r"\\d", pattern))


class _Writer:
    def __init__(self, repeats: int) -> None:
        self._repeats = repeats
        self._groups: dict[int, str] = {}

    def write(self, nodes: Any) -> str:
        return "".join(self._node(str(kind), value) for kind, value in nodes)

    def _node(self, kind: str, value: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(value)
            case "NOT_LITERAL":
                return "b" if value == ord("a") else "a"
            case "ANY":
                return "a"
            case "IN":
                return _member_of(value)
            case "BRANCH":
                return self.write(value[1][0])
            case "SUBPATTERN":
                self._groups[value[0]] = self.write(value[-1])
                return self._groups[value[0]]
            case "GROUPREF":
                return self._groups[value]
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, body = value
                return self.write(body) * int(max(least, min(self._repeats, most)))
        return ""  # anchors and lookarounds match no characters


def _member_of(items: Any) -> str:
    ranges = [value if str(kind) == "RANGE" else (value, value) for kind, value in items if _is_span(kind)]
    categories = [str(value).split("_") for kind, value in items if str(kind) == "CATEGORY"]
    negated = str(items[0][0]) == "NEGATE"

    def is_listed(character: str) -> bool:
        return any(low <= ord(character) <= high for low, high in ranges) or any(
            bool(re.match(_CATEGORIES[words[-1]], character)) != ("NOT" in words) for words in categories
        )

    candidates = [*_ALPHABET, *(chr(low) for low, _ in ranges)]
    return next((one for one in candidates if is_listed(one) != negated), "")


def _is_span(kind: object) -> bool:
    return str(kind) in ("RANGE", "LITERAL")
