"""`Records` in a folder, with one file for each key."""

import os
from pathlib import Path
from urllib.parse import quote, unquote


class FolderRecords:
    """A file is replaced whole or not at all, so neither a crash nor a full disk costs the value it had."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _file(self, key: str) -> Path:
        return self._folder / f"{quote(key, safe='')}.record"

    async def get(self, key: str) -> bytes | None:
        try:
            return self._file(key).read_bytes()
        except FileNotFoundError:
            return None

    async def put(self, key: str, value: bytes) -> None:
        draft = self._file(key).with_suffix(".draft")
        with draft.open("wb") as file:
            file.write(value)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._file(key))

    async def delete(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)

    async def keys(self, prefix: str = "") -> list[str]:
        keys = sorted(unquote(file.stem) for file in self._folder.glob("*.record"))
        return [key for key in keys if key.startswith(prefix)]
