"""Each test of the guard runs on an island: see island.py. So a fault in the guard lets nothing out."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent
UNSHARE = ["unshare", "--net", "--mount", *([] if os.name != "posix" or os.geteuid() == 0 else ["-r"])]


@dataclass
class Visit:
    status: int
    text: str
    reached: list[str]

    @property
    def refused(self):
        return [
            line.split()[3].rstrip(".") for line in self.text.splitlines() if line.startswith("The guard r")
        ]


class Island:
    def __init__(self, path, unguarded):
        self.path, self._unguarded = path, unguarded
        self.write("pytest.ini", "[pytest]")

    def write(self, name, text):
        (self.path / name).write_text(textwrap.dedent(text))

    def run(self, *command, **variables):
        own = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "HOME": str(self.path), **variables}
        argv = [*UNSHARE, sys.executable, HERE / "island.py", *command]
        options = {"cwd": self.path, "env": own, "capture_output": True, "text": True, "timeout": 300}
        done = self._unguarded(lambda: subprocess.run(argv, **options))
        assert (self.path / "reached.json").exists(), done.stderr
        reached = json.loads((self.path / "reached.json").read_text())
        return Visit(done.returncode, done.stdout + done.stderr, reached)

    def pytest(self, *arguments, before=(), **variables):
        command = [*before, sys.executable, "-m", "pytest", "-q", "-p", "pytest_agentcontracts", *arguments]
        return self.run(*command, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **variables)

    def judge(self, *arguments, contract="turn.answers", **options):
        return self.pytest(
            "--agent-runtime=adapter.py", f"--agent-contract={contract}", *arguments, **options
        )


@pytest.fixture(scope="session")
def can_unshare():
    has_tools = all(shutil.which(one, path=f"{os.defpath}:/usr/sbin") for one in ("unshare", "ip", "setpriv"))
    return has_tools and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


@pytest.fixture
def island(tmp_path, can_unshare, unguarded):
    return Island(tmp_path, unguarded) if can_unshare else pytest.skip("needs a network namespace")


@pytest.fixture(scope="session")
def ways(tmp_path_factory):
    """The path of ways.c as a static binary."""
    binary = tmp_path_factory.mktemp("ways") / "ways"
    if not shutil.which("cc") or subprocess.run(["cc", "-static", "-o", binary, HERE / "ways.c"]).returncode:
        pytest.skip("needs a C compiler with a static C library")
    return str(binary)
