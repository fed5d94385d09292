"""PostgreSQL's frontend/backend protocol, version 3, as far as needed to tell its exchanges apart."""

from __future__ import annotations

import re
import struct
from collections.abc import Collection

from ..._kernel.secrets import MASK, add_secrets
from .dialect import Ask, Dialect, NoteExpiry, Operation, Query
from .sql import bare, functions_in, operation_of

_ENCRYPTION_REQUESTS = (80877103, 80877104)
_CANCEL_REQUEST = 80877102

_PASSWORD = re.compile(r"(\bPASSWORD\s*=?\s*E?')((?:[^']|'')+)", re.I)
_BLOCKS = re.compile(r"ADVISORY_(XACT_)?LOCK|\bFOR (NO KEY )?UPDATE\b|\bLOCK\b|PG_SLEEP")
_TIMEOUTS = re.compile(r"\b(lock|statement|transaction)_timeout\b", re.IGNORECASE)
_NOW = r"(?:NOW|(?:CLOCK|STATEMENT|TRANSACTION)_TIMESTAMP)\(\)|(?:CURRENT_|LOCAL)TIMESTAMP"
_READS_THE_CLOCK = re.compile(  # it is compared, reckoned with, or asked for by itself
    rf"([<>+-]=?|\bBETWEEN|\bAND|\bEPOCH FROM|^SELECT) ?\(?(TIMEZONE\( ?, ?)?({_NOW})"
    rf"|({_NOW})\)?( AT TIME ZONE)? ?([<>+-]|BETWEEN)|\bAGE\("
)
_ASK_FOR_TIMEOUTS = (
    b"SELECT 'is timed' FROM pg_settings "
    b"WHERE name ~ '^(lock|statement|transaction)_timeout$' AND setting <> '0'\0"
)
_ASK_FOR_WRITERS = (
    b"SELECT 'writer:' || upper(proname) || ';' FROM pg_proc JOIN pg_language l ON l.oid = prolang "
    b"WHERE provolatile = 'v' AND lanname NOT IN ('c', 'internal') AND pronamespace::regnamespace::text "
    b"NOT IN ('pg_catalog', 'information_schema')"
)
"""Only a volatile function can write. Those of extensions are in C."""
_OURS = b"agentcontracts\0"
_HOUSEKEEPING = re.compile(
    r"SELECT (1|CURRENT_SCHEMA\(\)|(PG_CATALOG\.)?VERSION\(\)|PG_ADVISORY_UNLOCK_ALL\(\))$"
    r"|.*\bPG_(CATALOG|TYPE)\b"
)


def is_opening(data: bytes) -> bool:
    """A first message has a length and no type. No HTTP request begins with a zero."""
    return data.startswith(b"\0")


class Postgres(Dialect):
    def __init__(self) -> None:
        self._has_started = self._has_written = False
        self._statements: dict[bytes, str] = {}
        self._unread = bytearray()
        self._ready_owed = self._replies_owed = 0
        self._is_skipping = self._is_ready = self._has_failed = False
        self._has_timeouts: bool | None = None
        self._prepared: dict[str, str] = {}
        """By SQL's own ``PREPARE``."""
        self._writers: set[str] = set()
        self._words_asked_about: set[str] = set()
        self._is_synced = True

    def ask_before(self, buffer: bytearray, ask: Ask) -> None:
        """``SELECT save_turn($1)`` may write, and only the catalogue knows.

        The question has a statement and a portal of its own, so the client's unnamed ones stay as they are.
        """
        if not (self._is_ready and self._is_synced) or self.is_owed or not (messages := _batch(buffer)):
            return
        texts = [body.split(b"\0")[kind == b"P"] for kind, body in messages if kind in b"PQ"]
        statements = [one.strip() for text in texts for one in bare(text.decode(errors="replace")).split(";")]
        reading = [one for one in statements if _operation(one, ()) == "get" or one.startswith("PREPARE")]
        words = {word for one in reading for word in functions_in(one)} - self._words_asked_about
        if words and not self._has_failed:
            self._words_asked_about |= words
            question = [
                (b"P", _OURS + _ASK_FOR_WRITERS + bytes(3)),
                (b"B", _OURS * 2 + bytes(6)),
                (b"E", _OURS + bytes(4)),
                (b"C", b"P" + _OURS),
                (b"C", b"S" + _OURS),
                (b"S", b""),
            ]
            answer = ask(b"".join(kind + struct.pack("!i", 4 + len(body)) + body for kind, body in question))
            self._writers = set(re.findall(r"writer:(\w+);", answer.decode(errors="replace")))

    def ask_about_timers(self, ask: Ask, note: NoteExpiry) -> None:
        """Once, as the session begins: a role or a URL may have set them."""
        if self._has_timeouts is None and self._is_ready:
            question = b"Q" + struct.pack("!i", 4 + len(_ASK_FOR_TIMEOUTS)) + _ASK_FOR_TIMEOUTS
            self._has_timeouts = b"is timed" in ask(question)

    @property
    def is_owed(self) -> bool:
        return bool(self._ready_owed or self._replies_owed)

    def take(self, buffer: bytearray) -> Query | None:
        if not self._has_started:
            return self._take_opening(buffer)
        if not (messages := _batch(buffer)):
            return None
        end = sum(5 + len(body) for _, body in messages)
        data, self._is_synced = bytes(buffer[:end]), messages[-1][0] in b"QSpcf"
        del buffer[:end]
        return self._query(data, messages)

    def _take_opening(self, buffer: bytearray) -> Query | None:
        if (size := _size(buffer, 0)) is None:
            return None
        data, code = bytes(buffer[:size]), int.from_bytes(buffer[4:8])
        del buffer[:size]
        if code in _ENCRYPTION_REQUESTS:
            return Query(data, reply=b"N")
        self._has_started, self._ready_owed = True, int(code != _CANCEL_REQUEST)
        return Query(data, is_last=code == _CANCEL_REQUEST)

    def _query(self, data: bytes, messages: list[tuple[bytes, bytes]]) -> Query:
        run = []
        for kind, body in messages:
            first, second, *_ = (*body.split(b"\0", 2), b"")
            if kind == b"P":
                self._statements[first] = second.decode(errors="replace")
            elif kind == b"B":
                run.append(self._statements.get(second, ""))
            elif kind == b"Q":
                run.append(first.decode(errors="replace"))
            elif kind == b"p" and body.find(b"\0") == len(body) - 1:  # SCRAM's messages do not end so
                add_secrets([first.decode(errors="replace")])
            self._replies_owed += kind in b"PBDEC" and not self._is_skipping
            self._is_skipping &= kind != b"S"
            self._ready_owed += kind in b"QSp" or (kind in b"cf" and not self._ready_owed)
        add_secrets(password for _, password in _PASSWORD.findall("; ".join(run)))
        text = " ".join(_PASSWORD.sub(rf"\1{MASK}", "; ".join(run)).split())
        plain = bare(";\n".join(run))
        operation, durable = self._classify([one.strip() for one in plain.split(";")])
        self._has_timeouts = self._has_timeouts or (True if _TIMEOUTS.search(text) else self._has_timeouts)
        self.listens |= bool(re.search(r"\bLISTEN\b", plain))
        return Query(
            data,
            operation,
            text,
            durable,
            may_block=bool(_BLOCKS.search(plain)),
            may_time_out=bool(self._has_timeouts) or "PG_SLEEP" in plain,
            may_notify="NOTIFY" in plain or "UNLOCK" in plain,
            reads_the_clock=bool(_READS_THE_CLOCK.search(plain)),
            is_last=messages[-1][0] == b"X",
        )

    def _classify(self, statements: list[str]) -> tuple[Operation | None, bool]:
        found: set[Operation | None] = set()
        is_open, durable = self.in_transaction, False
        for statement in statements:
            if prepared := re.match(r"PREPARE (\w+).*? AS (.*)", statement):
                self._prepared[prepared[1]] = prepared[2]
            elif executed := re.match(r"EXECUTE (\w+)", statement):
                statement = self._prepared.get(executed[1], "")
            found.add(operation := _operation(statement, self._writers))
            if operation == "begin":
                is_open, self._has_written = True, False
            elif operation == "commit":
                is_open, durable = False, durable or self._has_written
            elif operation == "put":
                durable, self._has_written = durable or not is_open, True
        ranked: tuple[Operation, ...] = ("commit", "put", "get", "begin")
        return next((one for one in ranked if one in found), None), durable

    def hear(self, data: bytes) -> None:
        self._unread += data
        while (size := _size(self._unread, 1)) is not None:
            kind, body = bytes(self._unread[:1]), bytes(self._unread[5 : min(9, 1 + size)])
            del self._unread[: 1 + size]
            if kind == b"Z":
                self._ready_owed, self._replies_owed = max(0, self._ready_owed - 1), 0
                self.in_transaction, self._has_failed, self._is_ready = body != b"I", body == b"E", True
            elif kind == b"G" or (kind == b"R" and int.from_bytes(body) not in (0, 12)):
                self._ready_owed = self._replies_owed = 0  # it asks for rows to copy, or for a password
            elif kind == b"E":
                self._replies_owed, self._is_skipping = 0, not self._ready_owed  # all is, until a Sync
            elif kind in b"123TnCIs":
                self._replies_owed = max(0, self._replies_owed - 1)


def _operation(statement: str, writers: Collection[str]) -> Operation | None:
    operation = operation_of(statement, writers)
    return None if operation == "get" and _HOUSEKEEPING.match(statement) else operation


def _batch(buffer: bytearray) -> list[tuple[bytes, bytes]]:
    """The kind and the body of each message up to the first that is answered. None until that has come."""
    messages, end = [], 0
    while (size := _size(buffer, end + 1)) is not None:
        messages.append((bytes(buffer[end : end + 1]), bytes(buffer[end + 5 : end + 1 + size])))
        end += 1 + size
        if messages[-1][0] not in b"PBDEC":  # those are answered only after a Sync or a Flush
            return messages
    return []


def _size(buffer: bytearray, at: int) -> int | None:
    """The length that stands at this offset, if the whole message has come."""
    if len(buffer) < at + 4:
        return None
    size: int = struct.unpack_from("!i", buffer, at)[0]
    if size < 4:
        raise ValueError("a message with an impossible length")
    return size if len(buffer) >= at + size else None
