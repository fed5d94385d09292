"""Turns a runtime's values into short text that is the same in each run, and safe in a terminal or report."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping

from .secrets import redact

_VOLATILE = [
    (re.compile(r"(127\.0\.0\.1|localhost)(:|', |', port=)\d+"), r"\1\2<port>"),
    (re.compile(r"\b0x[0-9a-fA-F]{6,}"), "<address>"),
    (re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-f])[0-9a-f]{24,}", re.I), "<id>"),
    (re.compile(r"(?<![^\s'\"(=])[^\s'\"(=]*agentcontracts-tmp-\w+([/\\]\d+)?"), "<tmp_path>"),
    (re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*|\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT"), "<date>"),
    (re.compile(r"(?<![\d.])[1-9]\d{9}(\d{3}){0,3}(\.\d+)?(?!\d)"), "<time>"),
    (re.compile(r"(?<![A-Za-z0-9])sk-[\w-]{8,}"), "<key>"),
]

_MAYBE_VOLATILE = re.compile(r"[\da-fA-F]{6}|\d\d:\d\d|GMT|127\.0|localhost|-tmp-|sk-")
"""A quick test that spares most lines the patterns above: each of their matches contains one of these."""

_INVISIBLE = {"Cc", "Cf", "Cs", "Cn", "Zl", "Zp"}

_LOG_COMMAND = re.compile(r"^([^\S\n]*):(?=:.+::)|#(?=#\w*\[)", re.MULTILINE)
"""The first character of what a CI service obeys in a log: ``::error::`` at the start of a line, and
``##[error]``, ``##vso[`` or ``##teamcity[`` anywhere."""


def scrub(text: str) -> str:
    """Replace secrets, and then what differs from run to run: ports, ids, dates and temporary paths."""
    text = redact(text)
    if not _MAYBE_VOLATILE.search(text):
        return text
    for pattern, replacement in _VOLATILE:
        text = pattern.sub(replacement, text)
    return text


def printable(text: str) -> str:
    """Spell out escape sequences, direction marks, lone surrogates and CI commands. Line feeds stay."""
    text = _LOG_COMMAND.sub(lambda found: f"{found[1] or ''}\\x{ord(found[0][-1]):x}", text)
    if text.replace("\n", "").isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if char != "\n" and unicodedata.category(char) in _INVISIBLE else char
        for char in text
    )


def clip(text: str, width: int = 120) -> str:
    """One line of at most ``width`` characters. It is scrubbed first, so that no key or id is cut."""
    text = scrub(text[: width * 8]).replace("\n", "\\n")
    return text if len(text) <= width else text[: width - 1] + "…"


def show(value: object, width: int = 120) -> str:
    if isinstance(value, bytes):
        return "<bytes>"
    if isinstance(value, BaseException):
        return describe_error(value, width)
    try:
        return clip(repr(value), width)
    except Exception:
        return f"<{type(value).__name__}>"


def describe_error(error: BaseException, width: int = 200) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    return clip(f"{type(error).__name__}: {text}" if text else type(error).__name__, width)


def show_arguments(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={show(value, 48)}" for name, value in arguments.items())


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def duration(seconds: float) -> str:
    return f"{seconds:,.3f}".rstrip("0").rstrip(".") + " s"
