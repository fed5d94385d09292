"""Reads where a stopped system call leads, from the memory of the process that made it."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .seccomp import Call

Read = Callable[[int, int, int], bytes]
"""Given a thread, an address and a length, the bytes that are there."""

PLACE = struct.Struct("3Q")
"""Those three, as they are sent to another process."""

_SOCKETCALLS = {3: ("connect", 3), 11: ("sendto", 6), 16: ("sendmsg", 3), 20: ("sendmmsg", 4)}
_AF_UNIX, _AF_NETLINK = 1, 16
_LONGEST_ADDRESS, _MOST_MESSAGES = 128, 1024


class Destination(NamedTuple):
    """``host`` is an IP address, or the path of a Unix socket. ``data`` is where a datagram's bytes are."""

    host: str
    port: int
    is_local: bool
    data: tuple[int, int] = (0, 0)


def read_memory(thread: int, address: int, length: int) -> bytes:
    descriptor = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, length, address & (1 << 56) - 1)  # Arm lets a pointer carry a tag
    finally:
        os.close(descriptor)


def unwrapped(call: Call, read: Read) -> Call:
    """A 32-bit x86 program may make each of its socket calls through one, socketcall()."""
    if call.name != "socketcall" or call.arguments[0] not in _SOCKETCALLS:
        return call
    name, count = _SOCKETCALLS[call.arguments[0]]
    arguments = struct.unpack(f"{count}I", read(call.thread, call.arguments[1], 4 * count))
    return call._replace(name=name, arguments=arguments)


def destinations(call: Call, read: Read) -> Iterator[Destination]:
    for address, length, data in _addresses(call, read):
        if address and length >= 2:
            raw = read(call.thread, address, min(length, _LONGEST_ADDRESS))
            if found := _parse(raw, is_send=call.name != "connect"):
                yield found._replace(data=data)


def _addresses(call: Call, read: Read) -> Iterator[tuple[int, int, tuple[int, int]]]:
    arguments, word = call.arguments, struct.calcsize(call.word)
    if call.name == "connect":
        yield arguments[1], arguments[2], (0, 0)
    elif call.name == "sendto":
        yield arguments[4], arguments[5], (arguments[1], arguments[2])
    elif call.name in ("sendmsg", "sendmmsg"):
        count = 1 if call.name == "sendmsg" else min(arguments[2] & 0xFFFFFFFF, _MOST_MESSAGES)
        for index in range(count):  # a `struct mmsghdr` takes eight words
            header = read(call.thread, arguments[1] + index * 8 * word, 4 * word)
            name, length, vector, parts = struct.unpack(f"{call.word}I2{call.word}", header)
            first = read(call.thread, vector, 2 * word) if name and parts else bytes(2 * word)
            yield name, length, struct.unpack(f"2{call.word}", first)


def _parse(raw: bytes, *, is_send: bool) -> Destination | None:
    family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4])
    if family == _AF_UNIX:
        return Destination(os.fsdecode(raw[2:].partition(b"\0")[0]), 0, True)
    if family == _AF_NETLINK or (family == socket.AF_UNSPEC and not is_send):  # the second disconnects
        return None
    if family == socket.AF_INET6:
        if not (host := raw[8:24]).startswith(bytes(10) + b"\xff\xff"):
            return Destination(socket.inet_ntop(family, host), port, int.from_bytes(host) <= 1)
        host = host[12:]
    elif family in (socket.AF_INET, socket.AF_UNSPEC):  # UDP sends to the second as it does to the first
        host = raw[4:8]
    else:
        return Destination(f"an address of family {family}", 0, False)
    return Destination(socket.inet_ntoa(host), port, host[0] == 127 or not any(host))
