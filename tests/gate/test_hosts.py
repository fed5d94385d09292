"""One run, spread over pytest-xdist hosts that share no process and no folder."""

import contextlib
import shutil
import socket
import subprocess
import sys

import pytest

REPORTS = ["r.json", "r.md", "r.html"]

SERVE = """
import socket, sys
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("main_thread_only")
socketserver.exec_from_one_connection(socket.socket(fileno=int(sys.argv[1])))
"""

LEAVES_A_MARK = """
import pytest

@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    open("has_judged", "w").close()
"""


@contextlib.contextmanager
def host(checkout):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", SERVE, str(listener.fileno())]
        with subprocess.Popen(command, cwd=checkout.parent, pass_fds=[listener.fileno()]) as server:
            try:
                yield f"--tx=socket=127.0.0.1:{listener.getsockname()[1]}//chdir={checkout}"
            finally:
                server.kill()


@pytest.mark.slow
def test_several_hosts_give_the_reports_of_one_process(project, tmp_path_factory):
    project.driver({"first": "bad", "second[a]": "error", "second[b]": "bad", "explore": "bad"})
    project.know("first", "newer")
    with open(project.path / "conftest.py", "a") as conftest:
        conftest.write(f"\n{LEAVES_A_MARK}")
    checkouts = [shutil.copytree(project.path, tmp_path_factory.mktemp("host") / "checkout") for _ in "ab"]
    gate = ["--agent-runtime=adapter.py", "--agent-baseline=known.toml", "--agent-explore=2"]
    gate += ["--agent-seed=1", *(f"--agent-report={name}" for name in REPORTS)]
    alone = project.pytest(*gate, apart=True)
    expected = [project.read((project.path / name).rename(f"alone.{name}").name) for name in REPORTS]

    with host(checkouts[0]) as one, host(checkouts[1]) as other:
        spread = project.pytest(*gate, "--dist=load", one, other, apart=True)

    assert spread.ret == alone.ret == pytest.ExitCode.TESTS_FAILED
    assert all((checkout / "has_judged").exists() for checkout in checkouts)
    assert [project.read(name) for name in REPORTS] == expected
