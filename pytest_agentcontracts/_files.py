"""Reads text files, and writes them whole or not at all."""

from __future__ import annotations

import codecs
import os
import shutil
from pathlib import Path

from ._kernel.verdicts import Misuse


def write_atomically(path: Path, text: str) -> None:
    data = text.encode("utf-8", "backslashreplace")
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
    """The text of a UTF-8 file, with plain line feeds and without the byte order mark that Windows adds."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Misuse(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def rewrite(path: Path, text: str) -> None:
    """Write a file that people edit. It keeps its line endings and byte order mark, so diffs stay small."""
    old = path.read_bytes() if path.exists() else b""
    mark = "\ufeff" if old.startswith(codecs.BOM_UTF8) else ""
    write_atomically(path, mark + text.replace("\n", "\r\n" if b"\r\n" in old else "\n"))
