"""Judges the builds. The tests and ``benchmarks/build_matrix.py`` share it."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import isolated
import pytest_agentcontracts
from pytest_agentcontracts import TurnDriver
from pytest_agentcontracts._clock.patching import environment
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._runtimes.child.command import Command
from pytest_agentcontracts._runtimes.driver import is_async

HERE = Path(__file__).parent
BUILDS = [
    name
    for file in ("builds.py", "builds.mjs")
    for name in re.findall(r"^class (\w+)", (HERE / file).read_text(encoding="utf-8"), re.MULTILINE)
]

STALL, RETRY = "turn.stall_is_bounded", "turn.retry_after_is_honoured[seconds]"
CANCEL = "turn.cancel_stops_the_work[in-a-backoff]"
CASES = [
    "turn.tool_round_trip",
    RETRY,
    "turn.transient_error_is_retried[429-with-a-hint]",
    "turn.retries_are_bounded[500]",
    STALL,
    CANCEL,
]


def missing_service(build):
    variable = "REDIS" if "Redis" in build else "POSTGRES" if re.search("pg|Psycopg", build) else None
    return variable is not None and f"AGENTCONTRACTS_{variable}" not in os.environ


def expected(build, judge):
    """Every case passes, but for those that this build cannot be judged on."""
    verdicts = dict.fromkeys(CASES, "passed")
    if not is_async(judge.driver):
        verdicts[CANCEL] = "unsupported"
    if build == "Pycurl":
        verdicts[STALL] = "unsupported"
    return verdicts


def install_for_node(folder):
    shutil.copytree(Path(pytest_agentcontracts.__file__).with_name("node"), folder / "shim")
    shutil.copy(HERE / "builds.mjs", folder)
    (folder / "package.json").write_text("{}")
    command = ["npm", "install", "--install-links", "./shim", "--silent", "--no-audit", "--prefer-offline"]
    subprocess.run(command, cwd=folder, check=True)
    return folder


@contextlib.contextmanager
def judges(node_folder, timeouts, flaw=""):
    """A function from a build's name to a new judge of it."""
    with (
        environment({"FLAW": flaw}),
        isolated.adapter(HERE / "builds.py", timeouts) as adapter,
        contextlib.closing(Command("node builds.mjs", node_folder, timeouts)) as command,
    ):
        in_node = {one.driver.__name__: one for one in command.launchers([TurnDriver])}
        yield lambda name: Judge(in_node[name], timeouts) if name in in_node else adapter.judge(name)
