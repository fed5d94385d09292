"""From an empty folder to a gate, by the commands that ``init`` prints and the workflow that it writes."""

import json
import re
import shlex
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from pytest_agentcontracts._cli import main
from pytest_agentcontracts._cli.init import STARTERS
from pytest_agentcontracts._cli.workflow import WORKFLOW

ROOT = Path(__file__).parents[2]


def steps():
    job = yaml.safe_load(Path(WORKFLOW).read_text())["jobs"]["contracts"]
    return {step["name"]: step["run"] for step in job["steps"] if "run" in step}


def shell(pytester, line):
    program, *arguments = shlex.split(line)
    return pytester.run(
        sys.executable, "-m", {"agentcontracts": "pytest_agentcontracts"}.get(program, program), *arguments
    )


@pytest.mark.slow
def test_a_green_gate_turns_red_when_a_bug_returns(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p xdist.plugin --agent-suite turn")
    printed = shell(pytester, "agentcontracts init").stdout.str()
    first_run, update, gate = re.findall(r"^ +(pytest .*)", printed, re.MULTILINE)

    outcomes = shell(pytester, first_run).parseoutcomes()
    assert outcomes["passed"] > outcomes["failed"] > 0
    assert shell(pytester, update).ret == 0
    assert shell(pytester, gate).ret == 0

    adapter = Path("agent_adapter.py")
    adapter.write_text(adapter.read_text().replace('return f"Error: {error!r}"', "raise error"))
    red = shell(pytester, steps()["Run the contracts"])
    assert red.ret == 1
    fix = "Fix:      catch the tool's exception, and return it as the call's result."
    assert fix in red.stdout.str()
    assert fix in Path("agent-reports/report.md").read_text()
    again = red.outlines[red.outlines.index("Run just this:") + 1]
    shell(pytester, again).assert_outcomes(failed=1)


@pytest.mark.slow
@pytest.mark.parametrize("starter", [name for name in STARTERS if name != "plain"])
def test_each_frameworks_adapter_works_as_written(pytester, starter):
    printed = shell(pytester, f"agentcontracts init {starter}").stdout.str()
    first_run = re.findall(r"^ +(pytest .*)", printed, re.MULTILINE)[0]
    shell(pytester, f"{first_run} --agent-contract turn.answers").assert_outcomes(passed=1)


def test_the_wheel_is_told_to_hold_each_frameworks_adapter():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    wanted = {f"pytest_agentcontracts/_cli/examples/{one.file}" for one in STARTERS.values() if one.packages}
    assert wanted <= set(build["targets"]["wheel"]["force-include"].values())


def test_init_replaces_nothing_unasked(pytester):
    Path("agent_adapter.py").write_text("mine")
    assert main(["init"]) == 2
    assert Path("agent_adapter.py").read_text() == "mine"
    assert not Path(WORKFLOW).exists()
    assert main(["init", "--force"]) == 0
    assert "TurnDriver" in Path("agent_adapter.py").read_text()


def installs(monkeypatch, origin):
    installed = SimpleNamespace(read_text=lambda name: origin and json.dumps(origin))
    monkeypatch.setattr("pytest_agentcontracts._cli.workflow.distribution", lambda name: installed)
    assert main(["init"]) == 0
    assert "is not on PyPI" in steps()["Install"]
    return re.findall(r"^pip install (.*)", steps()["Install"], re.MULTILINE)


def test_the_workflow_installs_the_same_commit_without_its_token(pytester, monkeypatch):
    origin = {"url": "https://me:token@example.com/a.git", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    assert installs(monkeypatch, origin) == ["'pytest-agentcontracts @ git+https://example.com/a.git@abc123'"]


@pytest.mark.parametrize("origin", [None, {"url": "file:///a", "vcs_info": {"vcs": "git", "commit_id": "a"}}])
def test_or_else_the_projects_own_requirements(pytester, monkeypatch, origin):
    Path("requirements-dev.txt").touch()
    Path("pyproject.toml").write_text("[project.optional-dependencies]\ntest = []\ndocs = []\n")
    assert installs(monkeypatch, origin) == ["-r requirements-dev.txt", "-e '.[test]'"]


def test_the_idle_plugin_imports_next_to_nothing(pytester):
    pytester.makepyfile(
        """
        import sys

        def test_idle():
            ours = {one.partition(".")[2] for one in sys.modules if one.startswith("pytest_agentcontracts")}
            assert ours == {
                "", "_engine", "_engine.hookspecs", "_plugin", "_plugin.options", "_plugin.unfinished"
            }
            heavy = "tomlkit", "jinja2", "jsonschema", "respx", "httpx", "time_machine", "agentcontracts_"
            assert not [name for name in sys.modules if name.startswith(heavy)]
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
