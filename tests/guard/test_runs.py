"""A whole run keeps to this machine from its first import, and says what it refused."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

FAR = "192.0.2.10"
TESTS = Path(__file__).parents[1]

ADAPTER = """
import contextlib, ctypes, os, socket, subprocess
from agentcontracts_reference.adapter import ReferenceChat

def natively(host):
    sock = socket.socket()
    ctypes.PyDLL(None).connect(sock.fileno(), b"\\2\\0\\x1f\\x90" + socket.inet_aton(host) + bytes(8), 16)

{top}

class Mine(ReferenceChat):
    async def run(self, *args, session="default", **options):
        with contextlib.suppress(OSError):
            {each_turn}
        return await super().run(*args, session=session, **options)
"""


def adapter(island, top="", each_turn="pass"):
    island.write("adapter.py", ADAPTER.format(top=top, each_turn=each_turn))


@pytest.mark.parametrize("more", [(), pytest.param(("-p", "xdist", "-n", "2"), marks=pytest.mark.slow)])
def test_each_import_native_call_and_child_is_refused_and_named_once_and_the_run_passes(island, ways, more):
    island.write(".env", f"TRACES_URL=http://{FAR}:8080/v1\n")
    island.write(
        "conftest.py",
        f"import atexit, subprocess\nsubprocess.call([{ways!r}, 'tcp', {FAR!r}])\n"
        f"atexit.register(subprocess.call, [{ways!r}, 'udp', '::ffff:192.0.2.10'])",
    )
    adapter(
        island, f"natively({FAR!r})", f"natively({FAR!r}); subprocess.call([{ways!r}, 'sendto', {FAR!r}])"
    )
    visit = island.judge("--agent-contract=session.completed_turn_is_durable", "--agent-report=r.json", *more)
    assert (visit.status, visit.reached, visit.refused) == (0, [], [FAR]), visit.text
    assert 'upstreams = {"TRACES_URL": {' in visit.text
    for result in json.loads((island.path / "r.json").read_text())["results"]:
        assert ("network.refused", FAR) in [(line["point"], line["detail"]) for line in result["timeline"]]


def test_a_test_file_with_a_driver_is_imported_under_the_guard(island, ways):
    source = f"import subprocess\nsubprocess.call([{ways!r}, 'tcp', {FAR!r}])\n"
    source += "from pytest_agentcontracts import TurnDriver\n\n"
    island.write("test_it.py", f"{source}class TestMine(TurnDriver):\n    def run(self, prompt): ...")
    visit = island.pytest("--collect-only")
    assert (visit.status, visit.reached, visit.refused) == (0, [], [FAR]), visit.text


def test_a_conftest_that_fails_for_the_guard_is_told_why(island):
    adapter(island)
    island.write("conftest.py", "import socket\nsocket.create_connection(('db.example.invalid', 5432))")
    visit = island.judge(DATABASE_URL="postgresql://db.example.invalid/shop")
    assert (visit.status, visit.reached, visit.refused) == (4, [], ["db.example.invalid"]), visit.text
    assert '{"DATABASE_URL": "postgresql://localhost/test"}' in visit.text


@pytest.mark.parametrize(
    ("each_turn", "refused"),
    [
        ("subprocess.call([WAYS, 'tcp', '127.0.0.1'])", "127.0.0.1:8080"),
        ("socket.create_connection(('localhost', 8080))", "127.0.0.1:8080"),
    ],
    ids=["child", "python"],
)
def test_a_proxy_on_loopback_is_closed(island, ways, each_turn, refused):
    adapter(island, f"WAYS = {ways!r}; os.environ['corporate_proxy'] = 'localhost:8080'", each_turn)
    visit = island.judge()
    assert (visit.status, visit.reached, visit.refused) == (0, [], [refused]), visit.text


@pytest.mark.slow
def test_python_cannot_use_a_proxy_that_no_variable_names(island):
    proxied = "import httpx; httpx.post('https://api.example.invalid', proxy='http://127.0.0.1:8080')"
    adapter(island, each_turn=f"with contextlib.suppress(Exception): {proxied}")
    visit = island.judge()
    assert (visit.status, visit.refused) == (0, ["api.example.invalid"]), visit.text


def test_ordinary_tests_keep_the_network_and_one_with_agent_world_does_not(island, ways):
    adapter(island, each_turn=f"natively({FAR!r})")
    island.write("pytest.ini", "[pytest]\nagent_runtime = adapter.py")
    island.write(
        "test_own.py",
        f"""
        import subprocess, sys

        def reach():
            return subprocess.call([{ways!r}, "tcp", {FAR!r}])

        def test_before():
            assert reach() == 0

        def test_in_a_world(agent_world):
            assert reach() != 0
            agent_world.note("looked")
            assert agent_world.journal.events("network.refused")

        def test_after():
            assert reach() == 0

        def test_a_pytest_inside_has_the_guard_too():
            options = ["-p", "pytest_agentcontracts", "--agent-contract=turn.answers"]
            inner = subprocess.run([sys.executable, "-m", "pytest", *options], capture_output=True, text=True)
            assert "The guard refused {FAR}" in inner.stdout and "Only Python's" not in inner.stdout
        """,
    )
    visit = island.pytest("-k", "test_own or turn.answers")
    assert (visit.status, visit.refused) == (0, [FAR]), visit.text
    assert "5 passed" in visit.text


def test_without_the_kernels_guard_the_run_says_so_first_and_python_is_still_held(island):
    """A chain of filters takes one listener, and here a sandbox has it."""
    island.write(
        "sandbox.py",
        """
        import os, sys
        from pytest_agentcontracts._guard import seccomp

        seccomp.program = lambda: [(0x06, 0, 0, 0x7FFF0000)]
        os.set_inheritable(seccomp.install(), True)
        os.execv(sys.argv[1], sys.argv[1:])
        """,
    )
    reach = f"socket.create_connection(({FAR!r}, 8080))"
    adapter(island, f"with contextlib.suppress(OSError): {reach}", reach)
    visit = island.judge(before=[sys.executable, "sandbox.py"])
    assert (visit.status, visit.reached, visit.refused) == (0, [], [FAR]), visit.text
    assert visit.text.startswith("Only Python's own sockets are kept on this machine, because the kernel")


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.slow
def test_a_node_child_is_guarded_and_its_own_secret_is_hidden(island):
    island.write(
        "adapter.mjs",
        """
        import { createInterface } from "node:readline";
        const send = (message) => console.log(JSON.stringify(message));
        const drivers = [{ name: "Mine", kind: "TurnDriver", methods: ["run"] }];
        send({ type: "hello", protocol: 1, drivers });
        for await (const line of createInterface({ input: process.stdin })) {
          const { type, id, method } = JSON.parse(line);
          if (type !== "call") continue;
          if (method !== "run") { send({ type: "return", id }); continue; }
          for (const host of process.argv.slice(2))
            await fetch(`http://${host}:8080`).catch(Boolean);
          console.error((process.env.LATE_TOKEN = "made-up-TheSecretPart"));
          send({ type: "return", id, error: { type: "Error", message: process.env.LATE_TOKEN } });
        }
        """,
    )
    command, contract = "--agent-command=node adapter.mjs", "--agent-contract=turn.answers"
    visit = island.pytest(f"{command} {FAR} api.example.invalid", contract)
    assert (visit.reached, visit.refused) == ([], [FAR, "api.example.invalid"]), visit.text
    visit = island.pytest(command, contract)
    assert "<key>" in visit.text
    assert "SecretPart" not in visit.text


@pytest.mark.slow
def test_a_whole_agent_is_guarded(island, ways):
    agent = shlex.join([sys.executable, "-IS", str(TESTS / "acp/toy_agent.py")])
    command = shlex.join(["sh", "-c", f"{ways} tcp {FAR}; exec {agent}"])
    visit = island.pytest(f"--agent-acp={command}", "--agent-contract=turn.answers")
    assert (visit.status, visit.reached, visit.refused) == (0, [], [FAR]), visit.text
