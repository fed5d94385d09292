"""Keeps real keys out of the terminal and out of reports, which people publish.

By the time a secret reaches us, the runtime may have escaped it (with ``repr``, as JSON, in a URL) or cut
it short. So each secret is spelled in all those ways, and any long enough piece of any spelling is hidden.
Redaction has to come before every other change to a text, since a change can break a secret into pieces
that are too short to recognise.
"""

from __future__ import annotations

import html
import json
import os
import re
from collections.abc import Callable, Iterator
from urllib.parse import quote, quote_plus

from .._clock import internals

MASK = "<key>"

PIECE = 12
"""The shortest text that is taken for a secret, or for a piece of one. Shorter ones match ordinary words."""

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL)S?(_(?!.*(URL|URI|PATH|FILE|DIR|NAME|TYPE)$)|$)", re.I
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_KEY_SHAPE = re.compile(r"(?<![A-Za-z0-9])sk-[\w-]{16,}")
_FAKE_KEY = "sk-agentcontracts-"

_ESCAPES: list[Callable[[str], str]] = [
    lambda text: repr(text)[1:-1],
    lambda text: repr(text + '"')[1:-2],  # inside a longer string, `repr` may have to escape single quotes
    lambda text: ascii(text)[1:-1],
    lambda text: repr(text.encode("utf-8", "backslashreplace"))[2:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: text.replace("\n", "\\n"),
    lambda text: " ".join(text.split()),
    lambda text: quote(text, errors="backslashreplace"),
    lambda text: quote_plus(text, errors="backslashreplace"),
    html.escape,
]
_DEPTH = 3
"""How many escapes may lie on top of each other: a dict's ``repr``, in an exception's, in a JSON body."""


class _Secrets:
    """Every secret that the environment has held. A scenario replaces some, but they stay secret."""

    def __init__(self) -> None:
        self._environment: object = None
        self.values: frozenset[str] = frozenset()
        self._spelled: frozenset[str] = frozenset()
        self._pieces: frozenset[str] = frozenset()

    def read_environment(self) -> None:
        if (environment := internals.raw_environment()) != self._environment:
            self.values |= frozenset(_secrets_in(os.environ.copy()))
            self._environment = environment

    def pieces(self) -> frozenset[str]:
        self.read_environment()
        if new := self.values - self._spelled:
            spellings = {spelling for secret in new for spelling in _spellings(secret)}
            self._pieces |= {one[at : at + PIECE] for one in spellings for at in range(len(one) - PIECE + 1)}
            self._spelled |= new
        return self._pieces


def _secrets_in(environment: dict[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        for secret in [value] if _SECRET_NAME.search(name) else _URL_PASSWORD.findall(value):
            if len(secret) >= PIECE and not secret.startswith(_FAKE_KEY):
                yield secret


def _spellings(secret: str) -> set[str]:
    spellings = {secret}
    for _ in range(_DEPTH):
        spellings |= {escape(spelling) for spelling in spellings for escape in _ESCAPES}
    return spellings


_secrets = _Secrets()
remember_secrets = _secrets.read_environment
"""Call this before the environment is changed, so that what it held before is still hidden afterwards."""
remember_secrets()


def redact(text: str) -> str:
    """Hide whatever has the shape of an API key, and every piece of a secret from the environment."""
    if len(text) < PIECE:
        return text
    pieces = _secrets.pieces()
    parts: list[str] = []
    end = 0
    for start in range(len(text) - PIECE + 1) if pieces else ():
        if text[start : start + PIECE] in pieces:
            if start > end or not parts:
                parts += [text[end:start], MASK]
            end = start + PIECE
    return _KEY_SHAPE.sub(MASK, "".join([*parts, text[end:]]))


def redact_command(command: str) -> str:
    """Hide whole secrets only. A path that has a piece in common with one has to stay usable."""
    remember_secrets()
    for secret in sorted(_secrets.values, key=len, reverse=True):
        for spelling in (secret, secret.replace("'", "'\"'\"'")):  # the second is as shlex quotes it
            command = command.replace(spelling, MASK)
    return _KEY_SHAPE.sub(MASK, command)
