"""Redis's protocol, RESP2 and RESP3, as far as needed to tell its exchanges apart."""

from __future__ import annotations

import re

from ..._kernel.secrets import add_secrets
from .dialect import Ask, Dialect, Expiry, NoteExpiry, Operation, Query

_HOUSEKEEPING = re.compile(
    r"HELLO|AUTH|SELECT|CLIENT|PING|ECHO|INFO|COMMAND|CONFIG|QUIT|RESET|TIME|SCRIPT|FUNCTION|MODULE|DISCARD"
    r"|(UN)?WATCH|[PS]?(UN)?SUBSCRIBE|FT\.(CREATE|INFO|_LIST)"
)
_READS = re.compile(
    r"(JSON\.)?[MH]?GET|HMGET|HGETALL|GETRANGE|.*EXISTS|H?KEYS|HVALS|.?SCAN|TYPE|P?TTL|.*LEN|.CARD|LINDEX|LPOS"
    r"|[LXZ](REV)?RANGE(BY\w+)?|SMEMBERS|SM?ISMEMBER|Z(COUNT|M?SCORE|(REV)?RANK)|XREAD|XINFO|XPENDING|DBSIZE"
    r"|P?EXPIRETIME|.*_RO|FT\.(SEARCH|AGGREGATE)"
)
_BLOCKS = re.compile(r"B[LRZ]\w*(POP|MOVE)\w*|XREAD(GROUP)?|WAIT")
_DATES = {b"EXAT", b"PXAT", b"EXPIREAT", b"PEXPIREAT"}
_READS_THE_CLOCK = re.compile(rb"""\r\n(TIME|XAUTOCLAIM|XCLAIM)\r\n|call\(\s*['"]TIME['"]""", re.IGNORECASE)


def is_opening(data: bytes) -> bool:
    """A client sends each command as an array."""
    return data.startswith(b"*")


class Redis(Dialect):
    def __init__(self) -> None:
        self._unread = bytearray()
        self._owed = 0
        self._has_written = self._is_queueing = False
        self._written: dict[bytes, bool] = {}  # the keys, each with whether its command gave a date

    @property
    def may_hear(self) -> bool:
        return self.is_owed or self.listens

    def ask_about_timers(self, ask: Ask, note: NoteExpiry) -> None:
        """When the keys expire that have just been written. A script may have set that in any way."""
        while self._written and not (self._is_queueing or self.listens):
            key, is_by_date = self._written.popitem()
            reply = ask(_command(b"PTTL", key) + _command(b"PEXPIRETIME", key))  # the second from Redis 7 on
            left, date, *_ = (*map(int, re.findall(rb"^:(-?\d+)", reply, re.MULTILINE)), -1, -1)
            note(key, None if left < 0 else Expiry(left / 1000, date, is_by_date))

    @property
    def is_owed(self) -> bool:
        return self._owed > 0

    def take(self, buffer: bytearray) -> Query | None:
        """A pipeline is one exchange, as it is for the client."""
        commands, whole, end = [], [], 0
        while (parsed := _value(buffer, end)) is not None:
            commands.append(_shown(parsed[0]))
            whole.append(parsed[0])
            end = parsed[1]
        if not commands or end < len(buffer):
            return None
        data = bytes(buffer)
        buffer.clear()
        self._owed += len(commands)
        names = [words[0].upper() for words in commands]
        operation, durable = self._classify(names)
        text = "; ".join(" ".join(words) for words in commands) if operation else ""
        blocking = [one for name, one in zip(names, whole, strict=True) if _BLOCKS.fullmatch(name)]
        for name, words in zip(names, whole, strict=True):
            self.listens |= name.endswith("SUBSCRIBE")
            if not (_READS.fullmatch(name) or _HOUSEKEEPING.fullmatch(name)):
                self._written |= dict.fromkeys(
                    _keys(name, words), not _DATES.isdisjoint(map(bytes.upper, words))
                )
        return Query(
            data,
            operation,
            text,
            durable,
            may_block=bool(blocking),
            may_time_out=any(map(_has_a_timeout, blocking)),
            reads_the_clock=bool(_READS_THE_CLOCK.search(data)),
            words=frozenset(word for words in whole for word in words[1:]),
            is_last="QUIT" in names,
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


def _keys(name: str, words: list[bytes]) -> list[bytes]:
    """Those whose expiry a command may have changed."""
    if name.startswith(("EVAL", "FCALL")):
        return words[3 : 3 + int(words[2])] if len(words) > 2 and words[2].isdigit() else []
    return words[1:] if name in ("DEL", "UNLINK", "RENAME") else words[1:2]


def _has_a_timeout(words: list[bytes]) -> bool:
    """Of a command that can block. Zero is for ever."""
    upper = [word.upper() for word in words]
    at = upper.index(b"BLOCK") + 1 if b"BLOCK" in upper[:-1] else 1 if upper[0].endswith(b"MPOP") else -1
    return bool(words[at].strip(b"0."))


def _command(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)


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
