"""What surrounds a run neither changes a verdict, nor is changed by the runtime."""

import sys
from pathlib import Path

import pytest

import isolated
from pytest_agentcontracts._kernel.text import printable

KEEPS_NOTES = """
from pytest_agentcontracts import TurnDriver, contract

import application

class Mine(TurnDriver):
    def run(self, prompt):
        owner = self.world.fresh_id("owner")
        with application.DATABASE as database:
            database.execute("insert into notes values (?, ?)", [owner, prompt])
            mine = database.execute("select text from notes where owner = ?", [owner])
            return "".join(text for (text,) in mine)

@contract(cases={"one-crash": "ab", "many": "abcde"})
async def remembers(world, runtime, notes):
    for note in notes:
        remembered = await runtime.run(note)
        world.crash()
    assert remembered == notes

@contract()
async def is_wrong(world, runtime):
    await runtime.run("a")
    world.crash()
    assert await runtime.run("b") == "never"
"""

APPLICATION = """
import sqlite3
DATABASE = sqlite3.connect("notes.db", check_same_thread=False)
DATABASE.execute("create table if not exists notes (owner, text)")
"""

RESET = "import sqlite3; sqlite3.connect('notes.db').executescript('drop table if exists notes;')\n"
RESET += "sqlite3.connect('notes.db').executescript('create table notes (owner, text);')\n"


@pytest.mark.parametrize(
    ("conftest", "application", "verdict"),
    [
        (RESET, APPLICATION, "passed"),
        pytest.param(f"import application\n{RESET}", APPLICATION, "inconclusive", marks=pytest.mark.slow),
        pytest.param("", APPLICATION + RESET, "violated", marks=pytest.mark.slow),
    ],
    ids=["conftest-resets", "conftest-imports-and-resets", "application-resets"],
)
def test_only_the_runtimes_own_reset_is_its_fault(project, conftest, application, verdict):
    for name, text in {"adapter": KEEPS_NOTES, "application": application, "conftest": conftest}.items():
        project.write(f"{name}.py", text)
    project.run("--agent-runtime=adapter.py", "--agent-suite=local", "--agent-report=report.json")
    found = {one["case"]: one for one in project.results()}
    verdicts = {case: one["verdict"] for case, one in found.items()}
    assert verdicts == {"one-crash": verdict, "many": verdict, None: "violated"}
    assert ("conftest.py" in found["many"]["message"]) == (verdict == "inconclusive")


SPEAKS = """
from pytest_agentcontracts import TurnDriver, contract

class Mine(TurnDriver):
    def run(self, prompt):
        print("::error file=app.py::printed\\n  ::stop-commands::x\\nand ##[error]older")
        return "wrong\\n::error::answered"

@contract()
async def is_right(world, runtime):
    answer = await runtime.run("a")
    assert answer == "right", answer
"""


def test_an_assert_counts_under_pythonoptimize_and_a_runtime_gives_the_log_no_commands(project, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    project.write("adapter.py", SPEAKS)
    result = project.run("--agent-runtime=adapter.py", "--agent-suite=local", "--agent-report=report.json")
    assert [one["verdict"] for one in project.results()] == ["violated"]
    assert all(word in result.text for word in ("printed", "older", "answered"))
    assert [line for line in result.text.splitlines() if line.strip().startswith("::") or "##[" in line] == []


@pytest.mark.slow
def test_a_contract_that_has_to_run_in_an_optimized_pytest_is_refused(project, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    project.write("adapter.py", SPEAKS)
    project.write("test_own.py", "from adapter import is_right")
    command = f"--agent-command={sys.executable} -m pytest_agentcontracts.shim adapter.py"
    project.run("test_own.py", command, "--agent-suite=local", "--agent-report=report.json")
    [result] = project.results()
    assert (result["verdict"], "PYTHONOPTIMIZE" in result["message"]) == ("error", True)


@pytest.mark.parametrize("text", ["::1 is loopback", "test_a.py::test_b::c", "## A heading [1]"])
def test_text_that_is_no_command_stays_as_it_is(text):
    assert printable(text) == text


SHARES_MEMORY = """
import multiprocessing.shared_memory
from pytest_agentcontracts import TurnDriver, contract

class Mine(TurnDriver):
    def run(self, prompt):
        self.lock = multiprocessing.get_context("spawn").Lock()
        self.memory = multiprocessing.shared_memory.SharedMemory(create=True, size=8)
        with open("names", "a") as names:
            print(f"sem.{self.lock._semlock.name[1:]}", self.memory.name, file=names)

@contract()
async def crashes(world, runtime):
    await runtime.run("a")
    world.crash()
    await runtime.run("b")
"""


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="only there can they be seen")
def test_semaphores_and_shared_memory_end_with_their_incarnation(tmp_path):
    (tmp_path / "adapter.py").write_text(SHARES_MEMORY)
    with isolated.adapter(tmp_path / "adapter.py") as adapter:
        assert adapter.results("Mine", "local.crashes")["local.crashes"]["verdict"] == "passed"
    names = (tmp_path / "names").read_text().split()
    assert len(names) >= 4
    assert [name for name in names if Path("/dev/shm", name).exists()] == []
