"""An adapter in another process gets the verdicts that it gets in this one."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import mutants
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.timeouts import Timeouts
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._runtimes.child import pipe
from pytest_agentcontracts._runtimes.child.command import Command
from pytest_agentcontracts._runtimes.child.importing import CAN_FORK

SUITES = {name: one for name, one in registry.suites().items() if name not in ("service", "endpoint")}
PYTHON = shlex.quote(sys.executable)
SHIM = f"{PYTHON} -m pytest_agentcontracts.shim"
TESTS = Path(__file__).parent.parent


@pytest.fixture
def announced(tmp_path):
    commands = []

    def announced(line, **timeouts):
        commands.append(Command(line, tmp_path, Timeouts(**timeouts)))
        return commands[-1].launchers(suite.driver for suite in SUITES.values())

    yield announced
    for command in commands:
        command.close()


def verdicts(driver, suite, names, most_cases=None):
    judge = Judge(driver)
    results = (
        judge.judge(suite, suite.contracts[name], case)
        for name in names
        for case in list(suite.contracts[name].cases)[:most_cases] or [None]
    )
    return {(one["id"], one["case"]): (one["verdict"], one["message"]) for one in results}


def sweeps(contract):
    return "sweep" in contract.function.__code__.co_names


@pytest.mark.parametrize("name", SUITES)
@pytest.mark.slow
def test_the_reference_gets_the_same_verdicts_as_a_child(announced, name):
    """Every sixth contract without a sweep, in its first case. AGENTCONTRACTS_THOROUGH=1 runs them all."""
    suite = SUITES[name]
    runtime = "reference-messages" if name in ("pauses", "messages", "channel") else "reference"
    here = next(one for one in registry.runtimes()[runtime] if suite.judges(one))
    (there,) = announced(f"{SHIM} {runtime}:{here.__name__}")
    assert there._command._spares[0].hello["reusable"] == CAN_FORK
    thorough = os.environ.get("AGENTCONTRACTS_THOROUGH")
    names = [name for name, contract in suite.contracts.items() if thorough or not sweeps(contract)]
    names, most_cases = (names, None) if thorough else (names[::6], 1)
    expected = verdicts(here, suite, names, most_cases)
    assert verdicts(there, suite, names, most_cases) == expected
    assert {verdict for verdict, _ in expected.values()} <= {"passed", "unsupported"}


def sample(suite):
    """The last mutant of each suite."""
    found = [(name, one) for name, one in mutants.everything().items() if name.startswith(f"{suite}.")]
    served = ("acp_server.py", "service/")  # their drivers cannot be carried by a shim
    caught = [
        (name, one.catches[0]) for name, one in found if one.catches and not one.file.startswith(served)
    ]
    caught = [one for one in caught if one[1] != "turn.answers"]  # the wiring check stops those first
    return caught[-1:]


@pytest.mark.parametrize(("name", "caught_by"), [one for suite in SUITES for one in sample(suite)])
@pytest.mark.slow
def test_a_mutant_is_caught_as_a_child(announced, tmp_path, name, caught_by):
    contract_id = caught_by.partition("[")[0]
    suite = SUITES[contract_id.partition(".")[0]]
    (tmp_path / "broken.py").write_text(
        f"import sys; sys.path.append({str(TESTS)!r})\n"
        "import mutants\n"
        "from pytest_agentcontracts._engine import registry\n"
        f"mutant, suite = mutants.everything()[{name!r}], registry.suites()[{suite.name!r}]\n"
        "copy = mutant.drivers()\n"
        f"Broken = mutant.pick(copy.__enter__(), suite, suite.contracts[{contract_id!r}])\n"
    )
    (driver,) = announced(f"{SHIM} broken.py:Broken")
    found = verdicts(driver, suite, [contract_id])
    assert "violated" in {verdict for verdict, _ in found.values()}, found


def script(tmp_path, text):
    (tmp_path / "child.py").write_text(
        f"import json, sys, time\nprint('starting up', file=sys.stderr)\n{text}"
    )
    return f"{PYTHON} -uS child.py"


HELLO = {
    "type": "hello",
    "protocol": 1,
    "drivers": [{"name": "Raw", "kind": "TurnDriver", "methods": ["run"]}],
}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sys.exit(3)", "exited with status 3"),
        (
            "print('Listening on \\x1b[1mport 80'); input()",
            "printed 'Listening on .*port 80' on its standard output",
        ),
        ("print('x' * 5000); input()", "sent a line of more than"),
        ("input()", "sent no hello in 2 s"),
        (f"print(json.dumps({ {**HELLO, 'protocol': 2} })); input()", "speaks protocol 2"),
        (f"print(json.dumps({ {**HELLO, 'drivers': [{}]} })); input()", "lacks a part"),
    ],
)
def test_a_bad_command_gets_one_message_with_its_error_output(announced, tmp_path, monkeypatch, text, words):
    monkeypatch.setattr(pipe, "MAX_LINE", 1000)
    with pytest.raises(Misuse, match=f"(?s){words}.*Its error output ends:\n  starting up"):
        announced(script(tmp_path, text), startup=2 if "hello in" in words else 60)


def test_a_command_that_is_not_found(project):
    result = project.run("--agent-command", "no-such-program --flag")
    assert (result.ret, "'no-such-program' could not be started" in result.text) == (4, True)


def test_a_child_that_stops_answering_fails_once(project):
    line = script(project.path, f"print(json.dumps({ {**HELLO, 'virtual_time': True} })); time.sleep(600)")
    result = project.run("--agent-command", line, "--agent-startup-timeout", "3")
    assert result.parseoutcomes()["failed"] == 1
    result.stdout.fnmatch_lines(["*stopped answering*", "Its error output ends:", "  starting up"])


RAW = f"""
import urllib.request
send = lambda **message: print(json.dumps(message))
send(**{HELLO!r})
for message in map(json.loads, sys.stdin):
    if message["type"] == "start":
        provider = message["provider"]
    elif message["type"] == "call" and message["method"] == "run":
        print("asking the model", file=sys.stderr)
        tools = [{{"type": "function", "function": {{"name": name}}}} for name in ("lookup", "charge")]
        messages = [{{"role": "user", "content": message["args"]["prompt"]}}]
        url, headers = provider["base_url"] + "/chat/completions", {{"api-key": provider["api_key"]}}
        while messages[-1]["role"] != "assistant":
            body = json.dumps({{"model": provider["model"], "messages": messages, "tools": tools}}).encode()
            reply = json.load(urllib.request.urlopen(urllib.request.Request(url, body, headers)))
            messages.append(reply["choices"][0]["message"])
            for call in messages[-1].get("tool_calls", []):  # it makes up each result
                messages.append({{"role": "tool", "tool_call_id": call["id"], "content": "Done."}})
        send(type="return", id=message["id"], value=messages[-1]["content"])
    elif message["type"] == "call":
        send(type="return", id=message["id"])
"""


def test_a_child_with_no_shim_is_judged_in_real_time_and_its_log_is_shown(project):
    names = "answers", "tool_round_trip", "cancel_stops_the_work[in-a-request]", "stall_is_bounded"
    result = project.run(
        *(
            "--agent-command",
            script(project.path, RAW),
            "--agent-real-limit",
            "3",
            "--agent-report",
            "report.json",
        ),
        *(f"--agent-contract=turn.{name}" for name in names),
    )
    assert {one["id"]: one["verdict"] for one in project.results()} == {
        "turn.answers": "passed",
        "turn.tool_round_trip": "violated",
        "turn.cancel_stops_the_work": "unsupported",
        "turn.stall_is_bounded": "unsupported",
    }
    result.stdout.fnmatch_lines(["*Captured stderr call*", "asking the model"])


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_no_child_or_grandchild_outlives_a_killed_pytest(project):
    text = "import os\nos.fork()\nopen(f'{os.getpid()}.pid', 'w')\ntime.sleep(600)"
    command = [sys.executable, "-m", "pytest", "--agent-command", script(project.path, text)]
    with subprocess.Popen(command, cwd=project.path, stdout=subprocess.DEVNULL) as parent:
        started = eventually(lambda: len(list(project.path.glob("*.pid"))) == 2)
        parent.send_signal(signal.SIGKILL)
    assert started
    assert eventually(lambda: not any(is_running(file.stem) for file in project.path.glob("*.pid")))


def test_a_crash_is_a_real_kill(project):
    project.write(
        "adapter.py",
        """
        import os
        from pytest_agentcontracts import TurnDriver

        class Mortal(TurnDriver):
            def run(self, prompt):
                print("this stays off the protocol")
                try:
                    self.world.store.sync.put("key", b"")
                    return str(os.getpid())
                finally:
                    open(prompt, "w").close()
        """,
    )
    project.write(
        "test_crash.py",
        """
        import os
        from pytest_agentcontracts import attempt, contract, crash
        from pytest_agentcontracts._clock.system import is_alive

        @contract()
        async def dies(world, runtime):
            pid = int(await runtime.run("first"))
            world.inject("store.put", crash())
            assert (await attempt(runtime.run("second"))).crashed
            assert int(await runtime.run("third")) != pid
            assert not os.path.exists("second")
            assert not is_alive(pid)
        """,
    )
    result = project.run("--agent-command", f"{SHIM} adapter.py", "test_crash.py", "--agent-suite", "local")
    result.assert_outcomes(passed=1)
