"""Whatever the guard starts reaches this machine and no other, by any system call."""

import errno
import json
import struct
import sys

import pytest

from pytest_agentcontracts._guard import seccomp

FAR = "192.0.2.10"
WAYS = ["tcp", "udp", "sendto", "unspecified", "sendmsg", "sendmmsg", "fastopen", "undumpable", "socketcall"]

STARTS = """
import json, subprocess, sys
from pytest_agentcontracts._guard import control
from pytest_agentcontracts._guard.refusals import Reader
from pytest_agentcontracts._runtimes.child.children import GUARD

def attempt(*argv):
    log = Reader(GUARD.log)
    process = GUARD.start(lambda: subprocess.Popen(argv, stdout=subprocess.PIPE))
    process.communicate()  # which also waits for an orphan
    return process.returncode, [str(one) for one in log.news()]
"""

# As under Yama, where the supervisor may read only the process that has named it.
YAMA = '''
control._START = control._START.replace("main()", f"""
from _guard import supervisor, zones
def read(thread, *place, real=supervisor.read_memory):
    if zones._status(thread, "Tgid") != {__import__("os").getpid()}:
        raise PermissionError
    return real(thread, *place)
supervisor.read_memory = read
main()""")
'''


def attempts(island, commands, before=""):
    island.write("starts.py", f"{STARTS}{before}\nprint(json.dumps([attempt(*one) for one in {commands!r}]))")
    visit = island.run(sys.executable, "starts.py")
    assert visit.status == 0, visit.text
    return json.loads(visit.text.splitlines()[0]), visit.reached


@pytest.mark.parametrize("before", ["", YAMA], ids=["directly", "through-the-owner"])
def test_a_static_binary_reaches_loopback_and_nothing_else(island, ways, before):
    unguarded = island.run(
        "sh", "-c", f"for way in {' '.join(WAYS)}; do {ways} $way {FAR} && echo $way; done"
    )
    working = [way for way in WAYS if way in unguarded.text.split()]
    assert set(WAYS) - set(working) <= {"socketcall", "fastopen"}  # a kernel may lack these
    far = [[ways, way, FAR] for way in working] + [[ways, "tcp", f"::ffff:{FAR}"]]
    near = [[ways, way, "127.0.0.1"] for way in working]
    results, reached = attempts(island, far + near, before)
    assert results == [[errno.ECONNREFUSED, [f"{FAR}:8080"]]] * len(far) + [[0, []]] * len(near)
    assert reached == ["127.0.0.1:8080"]


def test_an_orphan_ipv6_and_io_uring_are_no_way_round(island, ways):
    commands = [[ways, "orphan", FAR], [ways, "sendto", "2001:db8::10"], [ways, "io_uring", FAR]]
    results, reached = attempts(island, commands)
    assert results == [
        [0, [f"{FAR}:8080"]],
        [errno.ECONNREFUSED, ["[2001:db8::10]:8080"]],
        [errno.ENOSYS, []],
    ]
    assert reached == []


def test_a_lookup_is_named_and_reaches_not_even_a_resolver_on_loopback(island):
    query = bytes(12) + b"\3api\7example\7invalid\0\0\1\0\1"
    commands = [
        [sys.executable, "-S", "-c", "import socket; socket.getaddrinfo('api.example.invalid.', 443)"],
        [
            sys.executable,
            "-S",
            "-c",
            f"import socket; socket.socket(2, 2).sendto({query}, ('127.0.0.53', 53))",
        ],
        [sys.executable, "-S", "-c", "import socket; socket.getaddrinfo('localhost', 443)"],
    ]
    assert island.run(*commands[0]).reached == ["127.0.0.53:53"]
    results, reached = attempts(island, commands)
    assert (results, reached) == ([[1, ["api.example.invalid"]]] * 2 + [[0, []]], [])


def test_the_starting_process_keeps_the_network_and_what_it_starts_never_gets_it(island, ways):
    """Also once the two share a supervisor, as after a test with `agent_world`."""
    before = f"""
with GUARD.shut():
    assert subprocess.call([{ways!r}, "tcp", {FAR!r}]) == {errno.ECONNREFUSED}
assert subprocess.call([{ways!r}, "tcp", {FAR!r}]) == 0
"""
    results, _ = attempts(island, [[ways, "tcp", FAR], [ways, "orphan", FAR]], before)
    assert [refused for _, refused in results] == [[f"{FAR}:8080"]] * 2


def outcome_of(abi, number, *arguments):
    """What the filter returns for a call. No machine can run all of its branches."""
    data, rows = (
        struct.pack("<iIQ6Q", number, abi, 0, *arguments, *[0] * (6 - len(arguments))),
        seccomp.program(),
    )
    at = value = 0
    while (row := rows[at])[0] != 0x06:
        code, if_so, if_not, operand = row
        value = struct.unpack_from("<I", data, operand)[0] if code == 0x20 else value
        at += 1 + (if_so if (value == operand if code == 0x15 else value >= operand) else if_not)
    return {0x7FFF0000: "allow", 0x7FC00000: "notify"}.get(row[3], "fail")


@pytest.mark.parametrize(
    ("abi", "connect", "sendto", "sendmsg", "sendmmsg", "write"),
    [
        (0xC000003E, 42, 44, 46, 307, 1),
        (0x40000003, 362, 369, 370, 345, 4),
        (0xC00000B7, 203, 206, 211, 269, 64),
        (0x40000028, 283, 290, 296, 374, 4),
    ],
    ids=["x86-64", "x86", "arm64", "arm"],
)
def test_the_filter_stops_just_the_calls_with_an_address(abi, connect, sendto, sendmsg, sendmmsg, write):
    assert {outcome_of(abi, one) for one in (connect, sendmsg, sendmmsg, 425)} == {"notify"}
    assert outcome_of(abi, sendto, 3, 1, 1, 0, 1, 16) == "notify"
    assert outcome_of(abi, sendto, 3, 1, 1, 0, 0, 0) == outcome_of(abi, write, 17) == "allow"
    assert outcome_of(abi, 0x40000000 | connect) == outcome_of(0xC00000F3, connect) == "fail"
