"""The durable record of a session's prompts."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import NoReturn
from urllib.parse import quote

from ..store import Records
from .ports import State

_VERSION = 1
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """All that a client learns of a prompt. It has the code of an error, and never its words."""

    prompt: str
    reference: str | None
    state: State
    code: str | None = None
    answer: str = ""

    @property
    def is_terminal(self) -> bool:
        return self.state not in ("accepted", "in_flight")


class Ledger:
    """Writes records in order, and keeps each until it has landed. `landed` is what a restart would find."""

    def __init__(self, store: Records, session: str) -> None:
        self.landed: dict[str, Record] = {}
        self._store = store
        self._prefix = f"host/{quote(session, safe='')}/"
        self._unwritten: deque[tuple[Record, Callable[[], object]]] = deque()
        self._has_work = asyncio.Event()
        self._writing = asyncio.Lock()

    async def load(self) -> None:
        for key in await self._store.keys(self._prefix):
            if (value := await self._store.get(key)) is not None:
                record = _decode(key, value)
                self.landed[record.prompt] = record

    def append(self, record: Record, then: Callable[[], object] = lambda: None) -> None:
        """`then` runs once the record has landed."""
        self._unwritten.append((record, then))
        self._has_work.set()

    async def flush(self) -> None:
        """Return when all that was appended has landed, or raise the store's `OSError`."""
        async with self._writing:
            while self._unwritten:
                record, then = self._unwritten[0]
                await self._store.put(self._prefix + record.prompt, _encode(record))
                self._unwritten.popleft()
                self.landed[record.prompt] = record
                then()
            self._has_work.clear()

    async def keep_flushing(self) -> NoReturn:
        pause = _FIRST_PAUSE
        while True:
            await self._has_work.wait()
            try:
                await self.flush()
            except OSError as error:
                _log.warning("A prompt's record was not written (%s); next try in %s s.", error, pause)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                pause = _FIRST_PAUSE


def _encode(record: Record) -> bytes:
    return json.dumps({"version": _VERSION, "record": asdict(record)}).encode()


def _decode(key: str, value: bytes) -> Record:
    """To skip a bad record would forget its client reference, and let that prompt run again."""
    try:
        stored = json.loads(value)
        if stored["version"] != _VERSION:
            raise ValueError(f"its format is version {stored['version']}, not {_VERSION}")
        return Record(**stored["record"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"The record {key!r} cannot be read, and was left as it is: {error}") from error
