"""The invariants read what a runtime prints, and that disturbs nobody else's output."""

import os
import subprocess
import sys

import pytest

from pytest_agentcontracts._kernel.logs import Printed

QUIET = """
def test_first(agent_world):
    pass

def test_second(agent_world):
    pass
"""

LEAKS = """
import pytest

@pytest.fixture
def chatty():
    print("starting up " * 100)

def test_leak(chatty, agent_world):
    print(agent_world.provider.api_key)
    agent_world.check_invariants()
"""


@pytest.mark.parametrize("capture", ["fd", "no"])
def test_a_log_that_pytest_writes_to_is_left_whole(project, capture):
    project.write("test_plain.py", QUIET)
    with (project.path / "ci.log").open("w") as log:
        print("what an earlier step wrote", file=log, flush=True)
        command = [sys.executable, "-m", "pytest", "-v", f"--capture={capture}"]
        subprocess.run(command, stdout=log, stderr=log, check=True, cwd=project.path)
    written = (project.path / "ci.log").read_text()
    assert written.startswith("what an earlier step wrote\n")
    assert written.count("PASSED") == 2 and "2 passed" in written.splitlines()[-1]


def test_what_a_fixture_has_printed_hides_no_key(project):
    project.write("test_plain.py", LEAKS)
    result = project.run()
    result.assert_outcomes(failed=1)
    assert "The invariant key_stays_secret is broken." in result.text


def test_only_what_came_since_is_read_and_only_from_the_same_file(capfd, tmp_path):
    print("before", flush=True)
    printed = Printed()
    print("since")
    assert printed.text() == "since\n"
    (tmp_path / "other").write_text("what another test has printed")
    with (tmp_path / "other").open("r+b") as other, open(os.dup(1), "wb") as own:
        os.dup2(other.fileno(), 1)
        text = printed.text()
        os.dup2(own.fileno(), 1)
    assert text == ""
