"""The reference's MCP clients, with real crashes."""

import pytest

import isolated
from pytest_agentcontracts._engine.scripts import Case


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
