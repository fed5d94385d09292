"""Nothing of one scenario reaches another or outlives the run, and a crash loses what a real one loses."""

import contextlib
import io
import json
import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

import isolated
from pytest_agentcontracts import Suite
from pytest_agentcontracts._clock.outside import Pace
from pytest_agentcontracts._engine.scripts import Case
from pytest_agentcontracts._kernel.timeouts import Timeouts
from pytest_agentcontracts._runtimes.child import importing
from pytest_agentcontracts._runtimes.child.children import Forked

HEAD = """
import asyncio, os, socket, subprocess, sys, tempfile, threading, time, uuid
from pathlib import Path
from pytest_agentcontracts import *
"""

REMEMBERING = """
class Mine(TurnDriver):
    def run(self, prompt):
        return str(count(self))

@contract()
async def starts_afresh(world, runtime):
    assert [await runtime.run("a"), await runtime.run("b")] == ["1", "2"]

@contract()
async def forgets_in_a_crash(world, runtime):
    await runtime.run("a")
    world.crash()
    assert await runtime.run("b") == "1"
"""

APPEND = (
    "def append(file):\n    with open(file, 'a') as one: one.write('x')\n    return os.path.getsize(file)\n"
)
MEMORIES = {
    "list": "SEEN = []\ndef count(driver): SEEN.append(1); return len(SEEN)",
    "variable": "def count(_): os.environ['N'] = os.getenv('N', '') + 'x'; return len(os.environ['N'])",
    "library": "def count(driver): sys.seen = getattr(sys, 'seen', 0) + 1; return sys.seen",
    "id": f"ID = uuid.uuid4().hex\n{APPEND}def count(driver): return append(ID)",
    "drawn": f"from random import randint\nID = str(randint(0, 10**9))\n{APPEND}count = lambda _: append(ID)",
    "folder": f"FOLDER = tempfile.mkdtemp()\n{APPEND}def count(driver): return append(FOLDER + '/file')",
    "child": "SCRIPT = 'n=0; while read x; do echo $((n+=1)); done'\n"
    "CHILD = subprocess.Popen(['sh', '-c', SCRIPT], stdin=-1, stdout=-1)\n"
    "def count(driver): CHILD.stdin.write(b'\\n'); CHILD.stdin.flush(); return int(CHILD.stdout.readline())",
    "thread": "import queue\nASKED, TOLD = queue.Queue(), queue.Queue()\n"
    "threading.Thread(target=lambda: [TOLD.put(n) for n, _ in enumerate(iter(ASKED.get, None), 1)]).start()\n"
    "def count(driver): ASKED.put(1); return TOLD.get(timeout=60)",
    "awaited-loop": "LOOP, SEEN = asyncio.new_event_loop(), []\n"
    "threading.Thread(target=LOOP.run_forever).start()\n"
    "def on_loop(seconds): asyncio.run_coroutine_threadsafe(asyncio.sleep(seconds), LOOP).result()\n"
    "on_loop(0)\n"
    "def count(driver): on_loop(600); SEEN.append(1); return len(SEEN)",
    "port": "SERVER, SEEN = socket.create_server(('127.0.0.1', int(os.environ['PORT']))), []\n"
    "threading.Thread(target=SERVER.accept).start()\ndef count(driver): SEEN.append(1); return len(SEEN)",
}


def write(folder, text):
    (folder / "adapter.py").write_text(HEAD + textwrap.dedent(text))
    return folder / "adapter.py"


def verdicts(adapter, *names):
    found = adapter.results("Mine", *(f"local.{name}" for name in names))
    return [(one["verdict"], one["message"]) for one in found.values()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@pytest.mark.parametrize(
    ("memory", "forks"), [*((name, True) for name in MEMORIES), ("thread", False), ("port", False)]
)
@pytest.mark.slow
def test_what_a_process_holds_is_lost_with_it(tmp_path, monkeypatch, memory, forks):
    """Without forks it runs as it does on Windows and macOS."""
    monkeypatch.setattr(importing, "CAN_FORK", forks and importing.CAN_FORK)
    with isolated.adapter(write(tmp_path, MEMORIES[memory] + REMEMBERING), PORT=free_port()) as adapter:
        for name in ("starts_afresh", "forgets_in_a_crash"):
            assert verdicts(adapter, name) == [("passed", "")]


def test_a_crash_runs_no_finally_block_and_frees_locks_ports_and_children(tmp_path):
    text = """
    import fcntl
    class Oops(Exception): ...

    class Mine(TurnDriver):
        def setup(self):
            fcntl.flock(os.open("lock", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))

        def daemon(self):
            command = ["sh", "-c", "sleep 600 >/dev/null & echo $!"]
            return int(subprocess.check_output(command, start_new_session=True))

        def run(self, prompt):
            try:
                self.world.store.sync.put("key", b"")
                raise Oops(prompt)
            finally:
                Path(prompt).touch()

    @contract()
    async def dies(world, runtime):
        import psutil
        daemon = psutil.Process(await runtime.daemon())
        world.inject("store.put", crash())
        assert (await attempt(runtime.run("first"))).crashed
        assert isinstance((await attempt(runtime.run("second"))).error, Oops)
        assert (Path("first").exists(), Path("second").exists()) == (False, True)
        assert not daemon.is_running() or daemon.status() == "zombie"
    """
    with isolated.adapter(write(tmp_path, text), Timeouts(step=0.3), PORT=free_port()) as adapter:
        assert verdicts(adapter, "dies") == [("passed", "")]


ENDINGS = """
class Mine(TurnDriver):
    def run(self, prompt):
        self.world.tools["lookup"].call_sync({"query": "x"})
        exec(prompt)

@contract(cases={
    "exit": "os._exit(0)",
    "signal": "os.kill(os.getpid(), 9)",
    "locked": "import re; re.match('(a+)+$', 'a' * 99 + 'b')",
})
async def ends(world, runtime, code):
    await attempt(runtime.run(code))
"""


@pytest.mark.parametrize(
    ("case", "words"), [("exit", "os._exit(0)"), ("signal", "stays alive"), ("locked", "processor time")]
)
def test_a_runtime_that_takes_its_process_with_it_gets_a_verdict_with_a_timeline(tmp_path, case, words):
    with isolated.adapter(write(tmp_path, ENDINGS), Timeouts(step=0.3)) as adapter:
        [result] = adapter.results("Mine", f"local.ends[{case}]").values()
    assert (result["verdict"], words in result["message"]) == ("violated", True), result["message"]
    assert "tool.call" in [line["point"] for line in result["timeline"]]


def test_teardown_follows_a_contract_that_the_harness_ends_as_unsupported(project):
    more = "Loop.teardown = lambda self: open('torn-down', 'a').write('x')"
    project.adapter(
        more=more
        + "\nfrom pytest_agentcontracts import contract, cut, says\n"
        + textwrap.dedent("""
        @contract()
        async def cuts(world, runtime):
            world.provider.script(cut(says("Hi")))
            await runtime.run("go")
    """)
    )
    with isolated.adapter(project.path / "adapter.py") as adapter:
        [result] = adapter.results("Loop", "local.cuts").values()
    assert result["verdict"] == "unsupported"
    assert (project.path / "torn-down").read_text() == "xx"  # the preflight's, and this one


def test_nothing_outlives_the_run_and_no_leak_fails_another_contract(project):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.adapter(
        more="""
        import atexit, socket, subprocess, tempfile, threading
        atexit.register(threading.Event().wait)
        def setup(self):
            socket.socket()
            child = subprocess.Popen(["cat"], stdin=-1, start_new_session=True)
            open("left", "a").write(f"{child.pid} {tempfile.mkdtemp()}\\n")
        Loop.setup = setup
        """
    )
    project.run("--agent-runtime", "adapter.py", "-k", "turn.answers or tool_round_trip").assert_outcomes(
        passed=2
    )
    for pid, folder in map(str.split, (project.path / "left").read_text().splitlines()):
        assert not psutil.pid_exists(int(pid)) or psutil.Process(int(pid)).status() == "zombie"
        assert not os.path.exists(folder)


def test_no_worker_outlives_a_killed_pytest(project):
    project.adapter(
        more="import os\nLoop.setup = lambda self: (open(f'{os.getpid()}.pid', 'w'), exec('while 1: pass'))"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "--agent-runtime", "adapter.py"], stdout=subprocess.DEVNULL
    ) as run:
        while not list(project.path.glob("*.pid")) and run.poll() is None:
            time.sleep(0.05)
        family = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert len(family) >= 3
    assert all(one.status() == "zombie" for one in psutil.wait_procs(family, timeout=20)[1])


APPLICATION = """
import os, threading, time
URL, LOCK = os.environ["OPENAI_BASE_URL"], threading.Event()
def wait(seconds, clock=time.monotonic, sleep=time.sleep):
    began = clock()
    sleep(seconds), LOCK.wait(seconds)
    return round(clock() - began)
"""

USING_IT = """
import application, stubbed
from pytest_agentcontracts import TurnDriver, contract

class TestMine(TurnDriver):
    def run(self, prompt):
        return f"{application.wait(600)} {application.URL == self.world.provider.base_url}"

@contract()
async def waits(world, runtime):
    assert await runtime.run("go") == "1200 True"

@contract()
async def shows_its_values(world, runtime):
    assert world.incarnation == 41 + 1
"""


@pytest.mark.parametrize(
    "how", [["test_mine.py"], ["--agent-runtime", "test_mine.py"]], ids=["class", "option"]
)
def test_an_application_that_pytest_has_imported_gets_the_same_verdicts(project, how):
    project.write("application.py", APPLICATION)
    project.write("test_mine.py", USING_IT)
    project.write(
        "conftest.py",
        """
        import os, sys, types
        os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:1/the-users-own"
        sys.modules["stubbed"] = types.ModuleType("stubbed")
        import application
        """,
    )
    result = project.run(*how, "--agent-suite", "local")
    result.assert_outcomes(passed=1, failed=1)
    assert ("assert 1 == (41 + 1)" in result.text) == (how == ["test_mine.py"])


def test_coverage_counts_what_the_workers_ran(project):
    project.write(
        "measured.py",
        "def used():\n    return 1\ndef after_a_crash():\n    return 2\ndef unused():\n    return 3\n",
    )
    write(
        project.path,
        """
        import measured
        class Mine(TurnDriver):
            def run(self, prompt):
                return getattr(measured, prompt)()

        @contract(cases=["used", "after_a_crash"])
        async def runs(world, runtime, name):
            if name != "used":
                await runtime.run("used")
                world.crash()
            await runtime.run(name)
        """,
    )
    options = "-p", "pytest_cov.plugin", "--cov=measured", "--cov-report=json"
    project.run(*options, "--agent-runtime", "adapter.py", "--agent-suite", "local").assert_outcomes(passed=2)
    assert json.loads(Path("coverage.json").read_text())["files"]["measured.py"]["missing_lines"] == [6]


def test_a_breakpoint_in_the_runtime_gets_the_terminal_and_pdb_stops_at_a_failure(project):
    project.adapter(("        tools = [", "        if 'undo' in prompt: breakpoint()\n        tools = ["))
    contract = "--agent-contract=turn.cut_off_answer_is_not_complete[token-limit]"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--agent-runtime=adapter.py",
        contract,
        "--agent-level=should",
        "--pdb",
    ]
    typed = "p prompt.upper()\ncontinue\np 6 * 7\ncontinue\n"
    done = subprocess.run(command, input=typed, capture_output=True, text=True, timeout=120)
    assert "HOW DO I UNDO" in done.stdout
    assert "(Pdb) 42" in done.stdout
    assert done.returncode == 1


def test_a_runtime_that_streams_is_judged_on_streams_without_saying_so(tmp_path):
    text = """
    from agentcontracts_reference.adapter import DRIVERS
    class Mine(DRIVERS[0]):
        features = set()
        async def setup(self):
            self.features = {"streaming"}
            await super().setup()
    """
    with isolated.adapter(write(tmp_path, text)) as adapter:
        assert adapter.judge("Mine").features == {"streaming"}
        [result] = adapter.results("Mine", "stream.cut_stream_is_not_success[reset]").values()
    assert result["verdict"] == "passed"


def test_a_thread_that_agent_world_leaves_behind_reaches_no_real_service(project):
    project.write(
        "test_leaving.py",
        """
        import asyncio, concurrent.futures, os, socket, threading, time, pytest

        os.environ["OPENAI_API_KEY"] = "the-users-own"
        OWN_SERVICE, POOL = socket.create_server(("127.0.0.1", 0)), concurrent.futures.ThreadPoolExecutor(1)
        LOOP, GO, SEEN = asyncio.new_event_loop(), threading.Event(), []

        def reach():
            try:
                socket.create_connection(OWN_SERVICE.getsockname()).close()
            except OSError:
                return "refused", os.environ["OPENAI_API_KEY"] == "the-users-own"
            return "reached", os.environ["OPENAI_API_KEY"] == "the-users-own"

        def test_leaves(agent_world):
            global THREAD
            (THREAD := threading.Thread(target=lambda: (GO.wait(), SEEN.append(reach()), 1 / 0))).start()
            threading.Thread(target=LOOP.run_forever).start()
            POOL.submit(int).result()
            time.sleep(5)

        @pytest.mark.filterwarnings("error")
        def test_later():
            GO.set(), THREAD.join()
            assert SEEN == [("refused", False)]
            assert POOL.submit(reach).result() == reach() == ("reached", True)
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), LOOP).result(20)
        """,
    )
    project.run().assert_outcomes(passed=2)


def test_a_plain_test_that_waits_for_ever_is_told_where(project):
    project.write(
        "test_waiting.py",
        """
        import asyncio, os, subprocess, threading, time

        async def test_child(agent_world):
            child = await asyncio.create_subprocess_exec("cat", stdin=-1)
            await child.wait()

        def test_pipe(agent_world):
            os.read(os.pipe()[0], 1)

        def test_ticking(agent_world):
            while True:
                time.sleep(5)

        def test_spinning(agent_world):
            while True:
                pass

        def test_sound(agent_world):
            assert subprocess.run(["sleep", "0.1"], timeout=5).returncode == 0
            time.sleep(10**6)
        """,
    )
    result = project.run("--agent-timeout", "0.4")
    result.assert_outcomes(failed=4, passed=1)
    result.stdout.fnmatch_lines(
        [
            "*waits for ever*",
            "* in Process.wait",
            "*waits for ever*",
            "*in test_pipe*",
            "*in test_ticking*",
            "*in test_spinning*",
        ]
    )


@pytest.mark.skipif(not importing.CAN_FORK, reason="there is no template")
def test_what_a_first_turn_imports_is_imported_once_for_all_scenarios(project):
    lazy = "import sys; print('had it:', 'colorsys' in sys.modules); import colorsys; provider = "
    project.adapter(("provider = ", lazy))
    with isolated.adapter(project.path / "adapter.py") as adapter:
        judge = adapter.judge("Loop")
        judge.obstacle(isolated.SUITES["turn"])
        spec = judge._order(Case("turn.answers", None), Pace())
        with contextlib.redirect_stdout(io.StringIO()) as output:
            assert judge.runner.play(isolated.SUITES["turn"], spec).verdict == "passed"
    assert output.getvalue() == "had it: True\n"


@pytest.mark.skipif(not importing.CAN_FORK, reason="there is no template")
def test_so_is_what_a_later_scenario_imports_unless_that_spoils_the_template(project):
    project.write("site-packages/keeps_a_file.py", "import tempfile; FILE = tempfile.NamedTemporaryFile()")
    lazy = (
        "import sys; print('had it:', 'tabnanny' in sys.modules); __import__(prompt.split()[-1]); provider = "
    )
    more = """
        import sys; sys.path.append('site-packages')
        from pytest_agentcontracts import contract, says

        @contract(cases=["tabnanny", "keeps_a_file"])
        async def imports(world, runtime, name):
            world.provider.script(says("Done."))
            assert await runtime.run(f"Import {name}") == "Done."
    """
    project.adapter(("provider = ", lazy), more=textwrap.dedent(more))
    with isolated.adapter(project.path / "adapter.py") as adapter:
        judge = adapter.judge("Loop")
        with contextlib.redirect_stdout(io.StringIO()) as output:
            for name in ("tabnanny", "keeps_a_file", "keeps_a_file"):
                spec = judge._order(Case("local.imports", name), Pace())
                assert (
                    judge.runner.play(Suite("local", driver=judge.driver, contracts=[]), spec).verdict
                    == "passed"
                )
    assert output.getvalue().split("had it: ")[1:] == ["False\n", "True\n", "True\n"]


@pytest.mark.skipif(not importing.CAN_FORK, reason="there is no template")
def test_a_library_that_draws_at_random_does_not_make_each_scenario_import_the_adapter(project):
    project.write("site-packages/styles.py", "import random; LINK = random.getrandbits(24)")
    project.adapter(more="import sys; sys.path.append('site-packages'); import styles")
    with isolated.adapter(project.path / "adapter.py") as adapter:
        assert adapter.template._recipe.libraries is None


def test_a_driver_that_sets_shares_process_is_isolated_all_the_same(tmp_path):
    source = MEMORIES["list"] + REMEMBERING.replace("    def run", "    shares_process = True\n    def run")
    with isolated.adapter(write(tmp_path, source)) as adapter:
        titles = "local.starts_afresh", "local.forgets_in_a_crash"
        assert {one["verdict"] for one in adapter.results("Mine", *titles).values()} == {"passed"}


HOLDINGS = {
    "nothing": "socket.socketpair(), os.pipe(), open(self.world.tmp_path / 'own', 'w')",
    "port": "socket.create_server(('127.0.0.1', 0))",
    "named-socket": "socket.create_server('door', family=socket.AF_UNIX)",
    "connection": "socket.create_connection(('127.0.0.1', int(os.environ['PORT'])))",
    "file": "open('lock', 'w')",
    "child": "subprocess.Popen(['cat'], stdin=subprocess.PIPE)",
}


@pytest.mark.skipif(not importing.CAN_FORK, reason="each worker's end is waited for")
@pytest.mark.parametrize("held", HOLDINGS)
def test_the_next_scenario_waits_for_a_worker_that_holds_what_it_could_want(tmp_path, monkeypatch, held):
    text = f"""
    class Mine(TurnDriver):
        def run(self, prompt):
            sys.kept = {HOLDINGS[held]}

    @contract()
    async def holds(world, runtime):
        await runtime.run("a")
    """
    discarded = []
    with (
        socket.create_server(("127.0.0.1", 0)) as service,
        isolated.adapter(write(tmp_path, text), PORT=str(service.getsockname()[1])) as adapter,
    ):
        monkeypatch.setattr(Forked, "discard", lambda self: (discarded.append(True), self.kill()))
        assert verdicts(adapter, "holds") == [("passed", "")]
    assert len(discarded) == 1 + (held == "nothing")  # the preflight runs no turn


@pytest.mark.skipif(not importing.CAN_FORK, reason="there is no template")
def test_a_library_model_that_a_first_turn_builds_is_built_once_for_all_scenarios(project):
    model = "class {}(BaseModel, defer_build=True): x: int\n"
    head = "from pydantic import BaseModel\n"
    project.write("site-packages/sdk.py", head + model.format("Used") + model.format("Unused"))
    look = (
        "print([one.__pydantic_complete__ for one in (Used, Unused, Own)]); Used(x=1); Own(x=1); provider = "
    )
    imports = "import sys; sys.path.append('site-packages'); from sdk import *\n"
    project.adapter(("provider = ", look), more=imports + model.format("Own"))
    with isolated.adapter(project.path / "adapter.py") as adapter:
        judge = adapter.judge("Loop")
        judge.obstacle(isolated.SUITES["turn"])
        with contextlib.redirect_stdout(io.StringIO()) as output:
            judge.play(isolated.SUITES["turn"], Case("turn.answers", None))
    assert output.getvalue() == "[True, False, False]\n"
