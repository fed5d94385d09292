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
    for file in ("builds.py", "builds.mjs", "programs.py")
    for name in re.findall(r"^class ([A-Z]\w+)", (HERE / file).read_text(encoding="utf-8"), re.MULTILINE)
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


def is_a_program(build):
    return build.endswith("Service")


def expected(build, judge, flaw=""):
    """Every case passes, but for those that this build cannot be judged on. A flaw violates one."""
    if flaw:
        return {STALL if flaw == "hang" else RETRY: "violated"}
    verdicts = dict.fromkeys(CASES, "passed")
    if not is_async(judge.driver):
        verdicts[CANCEL] = "unsupported"
    if is_a_program(build):  # it has no tools, and does not notice that its client has left
        verdicts = {RETRY: "passed", STALL: "passed"}
    return verdicts


def install(folder):
    """Node's shim, and the compiled services."""
    subprocess.run(["javac", "-d", folder, HERE / "Service.java"], check=True)
    offline = {
        "GOCACHE": str(folder / "cache"),
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "HOME": str(folder),
    }
    subprocess.run(["go", "build", HERE / "service.go"], cwd=folder, env=os.environ | offline, check=True)
    shutil.copytree(Path(pytest_agentcontracts.__file__).with_name("node"), folder / "shim")
    shutil.copy(HERE / "builds.mjs", folder)
    (folder / "package.json").write_text("{}")
    command = ["npm", "install", "--install-links", "./shim", "--silent", "--no-audit", "--prefer-offline"]
    subprocess.run(command, cwd=folder, check=True)
    return folder


@contextlib.contextmanager
def judges(folder, timeouts, flaw=""):
    """A function from a build's name to a new judge of it."""
    with (
        environment({"FLAW": flaw, "BUILT": str(folder)}),
        isolated.adapter(HERE / "programs.py", timeouts) as programs,
        isolated.adapter(HERE / "builds.py", timeouts) as adapter,
        contextlib.closing(Command("node builds.mjs", folder, timeouts)) as command,
    ):
        in_node = {one.driver.__name__: one for one in command.launchers([TurnDriver])}

        def judge_of(name):
            if name in in_node:
                return Judge(in_node[name], timeouts)
            return (programs if is_a_program(name) else adapter).judge(name)

        yield judge_of
