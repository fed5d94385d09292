"""The examples of docs/gate.md and docs/reports.md."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from pytest_agentcontracts._baseline.reading import parse_baseline
from pytest_agentcontracts._engine.registry import named_suite

DOCS = Path(__file__).parents[2] / "docs"
MODULES = {"agentcontracts": "pytest_agentcontracts", "pytest": "pytest"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["gate.md", "reports.md"])
@pytest.mark.slow
def test_the_commands_run(pytester, monkeypatch, page):
    # test_new_user.py runs the whole catalogue. Here a few contracts show that the commands are right.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k 'retry_after or verbs or launch'")
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert pytester.run(sys.executable, "-m", MODULES[program], *arguments).ret == ("# fails" in line)


def test_the_ini_keys_make_a_gate_of_plain_pytest(pytester):
    pytester.run(sys.executable, "-m", "pytest_agentcontracts", "init")
    pytester.makepyprojecttoml(blocks("gate.md", "toml")[0])
    pytester.runpytest_subprocess("-k", "retry_after", "--agent-baseline-update")
    result = pytester.runpytest_subprocess("-k", "retry_after")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["The baseline excuses *"])


def test_the_baseline_names_real_contracts():
    baseline = parse_baseline(Path("example.toml"), blocks("gate.md", "toml")[1])
    names = {entry.partition("[")[0] for entry in baseline.section("MyRuntime").violations}
    assert len(names & named_suite("turn").contracts.keys()) == 2
