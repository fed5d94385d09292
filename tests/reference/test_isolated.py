"""The reference says that it can share a process. It has to pass without that too, with real crashes."""

import json
from pathlib import Path

import pytest

import isolated
from agentcontracts_reference.adapter import MAIN
from pytest_agentcontracts._engine.scripts import Case


@pytest.mark.slow
@pytest.mark.parametrize("name", [one.__name__ for one in MAIN])
def test_it_gets_the_same_verdicts_in_a_process_for_each_scenario(pytester, name):
    def judged(source):
        options = f"--agent-runtime={source}:{name}", "--agent-level=should", "--agent-report=report.json"
        assert pytester.runpytest_subprocess(*options).ret == 0
        report = json.loads((pytester.path / "report.json").read_text())
        shares = any("shares_process" in remark for remark in report["remarks"])
        return shares, {(one["id"], one["case"]): one["verdict"] for one in report["results"]}

    shares, verdicts = judged("reference")
    assert shares
    assert judged(Path(__file__).with_name("each_in_a_process.py")) == (False, verdicts)


@pytest.mark.parametrize("name", ["ReferenceMcpStdio", "ReferenceMcpHttp"])
def test_an_mcp_server_is_waited_for_in_a_scenario_with_a_crash(tmp_path, name):
    (tmp_path / "adapter.py").write_text(
        f"from agentcontracts_reference import adapter\nclass Mine(adapter.{name}): ..."
    )
    with isolated.adapter(tmp_path / "adapter.py") as adapter:
        judge, turn = adapter.judge("Mine"), isolated.SUITES["turn"]
        assert judge.obstacle(turn) is None
        for case in (Case("turn.tool_round_trip", None), Case("turn.server_death_ends_its_call", None)):
            result = judge.play(turn, case, apart=True).result
            assert result["verdict"] == "passed", result["message"]
            assert result["timeline"][-1]["time"] < 10
