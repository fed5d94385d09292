"""The reference serves ACP. It passes there too, and its mutants are caught there too."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

import mutants
from agentcontracts_suites import session
from pytest_agentcontracts._cli import main
from pytest_agentcontracts._engine.explore.explorer import Explorer

MUTANTS = mutants.everything()
pytestmark = pytest.mark.slow


@pytest.fixture
def starter(agents, monkeypatch):
    monkeypatch.chdir(agents.folder)
    main(["init", "acp"])
    return agents.folder / "my-agent.toml"


def test_the_starter_passes(agents, starter):
    judge = agents.judge(starter.name)
    assert judge.features == {"streaming", "sessions", "durable", "approvals", "mcp", "events"}
    titles = [
        "turn.cancel_stops_the_work[in-a-tool]",
        "turn.failure_is_not_an_ordinary_end[outage]",
        "turn.runaway_loop_is_bounded",
        "stream.stalled_stream_is_bounded",
        "session.completed_turn_is_durable",
        "session.approval_covers_one_call",
        "caller.retry_is_shown_once[reset]",
        "caller.calls_are_shown_truly[failing]",
        "deploy.work_that_fits_the_grace_is_finished[model]",
    ]
    assert agents.verdicts(judge, titles) == dict.fromkeys(titles, "passed")
    explored = Explorer(judge, session.SUITE).explore(2, "1")
    assert (explored["verdict"], explored["scenarios"]) == ("passed", 2), explored["message"]
    workflow = yaml.safe_load((agents.folder / ".github/workflows/agent-contracts.yml").read_text())
    commands = "\n".join(step.get("run", "") for step in workflow["jobs"]["contracts"]["steps"])
    assert "pytest --agent-acp my-agent.toml" in commands
    assert "pip install 'agent-client-protocol" in commands


@pytest.mark.parametrize(
    "title",
    [
        "turn.stall_is_bounded",
        "stream.cut_stream_is_not_success[clean-close]",
        "session.approval_covers_one_call",
        "caller.loaded_session_has_everything_once",
    ],
)
def test_a_mutant_is_caught(agents, starter, title):
    names = {title, title.partition("[")[0]}
    mutant = next(one for one in MUTANTS.values() if names & set(one.catches) and not one.wire)
    copy = shutil.copytree(mutants.SOURCE, agents.folder / "broken" / mutants.SOURCE.name)
    for file, text in mutant.sources().items():
        (copy / file.relative_to(mutants.SOURCE)).write_text(text, encoding="utf-8")
    starter.write_text(starter.read_text().replace("[env]", f"[env]\nPYTHONPATH = '{copy.parent}'"))
    result = agents.result(agents.judge(starter.name), title)
    assert result["verdict"] == "violated", (mutant.name, result["message"])


def test_baselines_reports_and_workers_work_as_for_any_driver(agents):
    def run(*options):
        command = [sys.executable, "-m", "pytest", "--agent-acp", agents.toy("disguises=in-words"), *options]
        selection = [
            "--agent-baseline=known.toml",
            "--agent-suite=turn",
            "-k",
            "ordinary_end or tool_round_trip",
        ]
        return subprocess.run([*command, *selection], cwd=agents.folder, capture_output=True, text=True)

    assert run("--agent-baseline-update").returncode == 0
    assert "failure_is_not_an_ordinary_end" in (agents.folder / "known.toml").read_text()
    done = run("-n2", "--agent-report=report.json")
    assert done.returncode == 0, done.stdout
    report = json.loads((agents.folder / "report.json").read_text())
    assert sorted(one["verdict"] for one in report["results"]) == ["passed", "violated", "violated"]
    assert not any("real clock" in line for line in report["remarks"])
