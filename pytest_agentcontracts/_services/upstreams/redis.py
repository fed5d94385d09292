"""Redis's protocol, RESP2 and RESP3, as far as needed to tell its exchanges apart."""

from __future__ import annotations

import re

from ..._kernel.secrets import add_secrets
from .dialect import Dialect, Operation, Query

_HOUSEKEEPING = re.compile(
    r"HELLO|AUTH|SELECT|CLIENT|PING|ECHO|INFO|COMMAND|CONFIG|QUIT|RESET|TIME|SCRIPT|FUNCTION|MODULE|DISCARD"
    r"|(UN)?WATCH|[PS]?(UN)?SUBSCRIBE|FT\.(CREATE|INFO|_LIST)"
)
_READS = re.compile(
    r"(JSON\.)?[MH]?GET|HMGET|HGETALL|GETRANGE|.*EXISTS|H?KEYS|HVALS|.?SCAN|TYPE|P?TTL|.*LEN|.CARD|LINDEX|LPOS"
    r"|[LXZ](REV)?RANGE(BY\w+)?|SMEMBERS|SM?ISMEMBER|Z(COUNT|M?SCORE|(REV)?RANK)|XREAD|XINFO|XPENDING|DBSIZE"
    r"|.*_RO|FT\.(SEARCH|AGGREGATE)"
)
_BLOCKS = re.compile(r"B[LRZ]\w*(POP|MOVE)\w*|XREAD(GROUP)?|WAIT")


def is_opening(data: bytes) -> bool:
    """A client sends each command as an array."""
    return data.startswith(b"*")


class Redis(Dialect):
    def __init__(self) -> None:
        self._unread = bytearray()
        self._owed = 0
        self._has_written = self._is_queueing = False

    @property
    def is_owed(self) -> bool:
        return self._owed > 0

    def take(self, buffer: bytearray) -> Query | None:
        """A pipeline is one exchange, as it is for the client."""
        commands, end = [], 0
        while (parsed := _value(buffer, end)) is not None:
            commands.append(_shown(parsed[0]))
            end = parsed[1]
        if not commands or end < len(buffer):
            return None
        data = bytes(buffer)
        buffer.clear()
        self._owed += len(commands)
        names = [words[0].upper() for words in commands]
        operation, durable = self._classify(names)
        text = "; ".join(" ".join(words) for words in commands) if operation else ""
        return Query(
            data, operation, text, durable, any(map(_BLOCKS.fullmatch, names)), is_last="QUIT" in names
        )

    def _classify(self, names: list[str]) -> tuple[Operation | None, bool]:
        found: set[Operation] = set()
        durable = False
        for name in names:
            if name == "MULTI":
                found.add("begin")
                self._is_queueing, self._has_written = True, False
            elif name in ("EXEC", "DISCARD"):
                self._is_queueing = False
                if name == "EXEC" and self._has_written:
                    found.add("commit")
                    durable = True
            elif _READS.fullmatch(name):
                found.add("get")
            elif not _HOUSEKEEPING.fullmatch(name):
                found.add("put")
                durable, self._has_written = durable or not self._is_queueing, True
        ranked: tuple[Operation, ...] = ("commit", "put", "get", "begin")
        return next((one for one in ranked if one in found), None), durable

    def hear(self, data: bytes) -> None:
        self._unread += data
        while (parsed := _value(self._unread, 0)) is not None:
            is_news = self._unread[:1] == b">" and not parsed[0][0].endswith(b"subscribe")
            self._owed = max(0, self._owed - (not is_news))
            del self._unread[: parsed[1]]


def _shown(command: list[bytes]) -> list[str]:
    """A command's name and its key. A client may send its password in one write with its first query."""
    words = [word.decode(errors="replace") for word in command[:5]] or [""]
    if (name := words[0].upper()) == "AUTH":
        add_secrets(words[1:][-1:])
        return words[:1]
    if name == "HELLO" and "AUTH" in map(str.upper, words[2:3]):
        add_secrets(words[4:])
    return words[:2]


def _value(buffer: bytearray, start: int) -> tuple[list[bytes], int] | None:
    """The strings of the value at this offset, and where it ends. ``None`` if not all of it has come."""
    strings, left = [], 1
    while left:
        if (stop := buffer.find(b"\r\n", start)) < 0:
            return None
        kind, line = bytes(buffer[start : start + 1]), bytes(buffer[start + 1 : stop])
        start, left = stop + 2, left - 1
        if kind in b"*~>%|":  # an attribute comes before the value that it describes
            left += max(0, int(line)) * (2 if kind in b"%|" else 1) + (kind == b"|")
        elif kind in b"$=!" and int(line) >= 0:
            strings.append(bytes(buffer[start : start + int(line)]))
            if (start := start + int(line) + 2) > len(buffer):
                return None
        else:
            strings.append(line)
    return strings, start
