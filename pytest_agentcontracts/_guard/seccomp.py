"""The filter, and the kernel's notifications of the calls that it stops. See seccomp_unotify(2)."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import os
import re
import struct
import sys
from collections.abc import Iterator
from typing import NamedTuple


class Abi(NamedTuple):
    """``word`` is the ``struct`` code of a pointer. The numbers are those of the kernel's tables."""

    word: str
    calls: dict[int, str]


def _abi(word: str, *numbers: int) -> Abi:
    names = ("socket", "connect", "sendto", "sendmsg", "sendmmsg", "prctl", "socketcall")
    return Abi(word, {425: "io_uring_setup", **dict(zip(numbers, names, strict=False))})


X86_64, I386, ARM64, ARM = 0xC000003E, 0x40000003, 0xC00000B7, 0x40000028
ABIS = {
    X86_64: _abi("Q", 41, 42, 44, 46, 307, 157),
    I386: _abi("I", 359, 362, 369, 370, 345, 172, 102),
    ARM64: _abi("Q", 198, 203, 206, 211, 269, 167),
    ARM: _abi("I", 281, 283, 290, 296, 374, 172),
}
_MACHINES = {"x86_64": (X86_64, 317), "aarch64": (ARM64, 277)}
"""The ABI of a 64-bit Python, and its number for seccomp()."""

AF_PACKET, PR_SET_DUMPABLE = 17, 4
_PR_SET_NO_NEW_PRIVS, _PR_SET_PTRACER = 38, 0x59616D61

TO_THE_SUPERVISOR = -0xA6E27
"""A connect() on this descriptor, which no socket can have, carries a message in place of an address. So a
process can tell that it is under the guard, and reach the supervisor, whatever its environment."""

MARKS = 8
"""How many empty filters mark a thread whose descendants are always guarded. Their count shows in /proc, and
neither a new session nor a new parent loses it. Programs that sandbox themselves add one or two."""

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _NOTIFY, _NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.ENOSYS
_NUMBER_AT, _ABI_AT, _ARGUMENTS_AT = 0, 4, 16
_X32 = 0x40000000
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104

Row = tuple[int, int, int, int]
"""An instruction: its code, the rows to skip if its test holds, those to skip if not, and its operand."""


def program() -> list[Row]:
    rows: list[Row] = [(_LOAD, 0, 0, _ABI_AT)]
    for code, abi in ABIS.items():
        block = list(_rows_for(abi))
        rows += [(_IF_EQUAL, 0, len(block), code), *block]
    return [*rows, (_RETURN, 0, 0, _NO_SUCH_CALL)]


def _rows_for(abi: Abi) -> Iterator[Row]:
    yield from [(_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, _X32), (_RETURN, 0, 0, _NO_SUCH_CALL)]
    for number, name in abi.calls.items():
        test = _test_for(name)
        yield from [(_IF_EQUAL, 0, len(test), number), *test]
    yield _RETURN, 0, 0, _ALLOW


def _test_for(name: str) -> list[Row]:
    notify, allow = (_RETURN, 0, 0, _NOTIFY), (_RETURN, 0, 0, _ALLOW)
    if name == "sendto":  # send() is this call with an address of no length
        return [(_LOAD, 0, 0, _ARGUMENTS_AT + 5 * 8), (_IF_EQUAL, 1, 0, 0), notify, allow]
    if first := {"socket": AF_PACKET, "prctl": PR_SET_DUMPABLE}.get(name):
        return [(_LOAD, 0, 0, _ARGUMENTS_AT), (_IF_EQUAL, 0, 1, first), notify, allow]
    return [notify]


def lack() -> str | None:
    """Why this system cannot have the filter, as far as that is known without trying."""
    if sys.platform != "linux":
        return "this system is not Linux"
    if os.uname().machine not in _MACHINES or struct.calcsize("P") != 8:
        return "this Python is for neither x86-64 nor 64-bit Arm"
    if [*map(int, re.findall(r"\d+", os.uname().release)[:2])] < [5, 9]:
        return "this Linux is older than 5.9"
    return None


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    if (result := int(getattr(_libc(), function)(*words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _add_filter(rows: list[Row], flags: int) -> int:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in rows))
    header = struct.pack("HP", len(rows), ctypes.addressof(code))
    return _call("syscall", _MACHINES[os.uname().machine][1], 1, flags | _SPEC_ALLOW, header)


def install() -> int:
    """Filter the calling thread. Gives the descriptor on which its calls, and its descendants', arrive."""
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    with contextlib.suppress(OSError):  # since Linux 5.19, a signal need not interrupt the wait for an answer
        return _add_filter(program(), _NEW_LISTENER | _WAIT_KILLABLE)
    return _add_filter(program(), _NEW_LISTENER)


def mark() -> None:
    for _ in range(MARKS):
        _add_filter([(_RETURN, 0, 0, _ALLOW)], 0)


def let_read(pid: int) -> None:
    """Under Yama, only an ancestor may read a process's memory, unless that process names another."""
    with contextlib.suppress(OSError):
        _call("prctl", _PR_SET_PTRACER, pid, 0, 0, 0)


def tell(message: bytes) -> bool:
    """Whether the calling thread has a supervisor, which has then taken the message."""
    calls = ABIS[_MACHINES[os.uname().machine][0]].calls
    connect = next(number for number, name in calls.items() if name == "connect")
    while True:
        try:
            return _call("syscall", connect, TO_THE_SUPERVISOR, message, len(message)) == 0
        except InterruptedError:
            continue
        except OSError:
            return False


class Call(NamedTuple):
    """A system call that waits for its answer."""

    id: int
    thread: int
    name: str
    word: str
    arguments: tuple[int, ...]


class Listener:
    """The supervisor's end of a filter. A call's thread may be killed at any moment, which is no error."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        with contextlib.suppress(OSError):  # since Linux 6.6, the two sides can hand over on one core
            _call("ioctl", descriptor, _SET_FLAGS, 1)

    def receive(self) -> Call | None:
        notice = ctypes.create_string_buffer(80)
        try:
            _call("ioctl", self.descriptor, _RECEIVE, notice)
        except OSError:
            return None
        id, thread, _, number, abi, _, *arguments = struct.unpack("QIIiIQ6Q", notice.raw)
        word, calls = ABIS[abi]
        size = 1 << 8 * struct.calcsize(word)
        return Call(id, thread, calls[number], word, tuple(one % size for one in arguments))

    def answer(self, call: Call, error: int | None) -> None:
        """With ``None`` the call is made. With 0 it succeeds without being made."""
        with contextlib.suppress(OSError):
            reply = struct.pack("QqiI", call.id, 0, -(error or 0), error is None)
            _call("ioctl", self.descriptor, _SEND, reply)

    def replace_descriptor(self, call: Call, theirs: int, ours: int) -> None:
        request = struct.pack("QIIII", call.id, 1, ours, theirs, os.O_CLOEXEC)
        _call("ioctl", self.descriptor, _ADD_DESCRIPTOR, request)
