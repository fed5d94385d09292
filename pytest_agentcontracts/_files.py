"""Reads a file however it was saved, and writes one whole or not at all."""

from __future__ import annotations

import codecs
import os
import shutil
from pathlib import Path

from ._kernel.verdicts import Misuse


def write_atomically(path: Path, text: str, encoding: str = "utf-8") -> None:
    data = text.encode(encoding, "backslashreplace")
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced by a file
        path.write_bytes(data)
        return
    target = path.resolve()  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_text(path: Path) -> str:
    """The text with plain line feeds. Windows tools add a byte order mark, and some write UTF-16."""
    data = path.read_bytes()
    encoding = _encoding(data)
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Misuse(f"{path}, line {line}: this is not UTF-8 text.") from None


def rewrite(path: Path, text: str) -> None:
    """Write a file that people edit, with the encoding and line endings that it has, to keep diffs small."""
    old = path.read_bytes() if path.exists() else b""
    encoding = _encoding(old)
    ending = "\r\n" if "\r\n" in old.decode(encoding, "replace") else "\n"
    write_atomically(path, text.replace("\n", ending), encoding)


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
