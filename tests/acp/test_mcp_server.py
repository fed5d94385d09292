"""The reference keeps the contracts about MCP servers, on both transports and as a whole agent's client."""

from functools import partial

import pytest

from agentcontracts_reference import mcp_tools
from agentcontracts_reference.adapter import MCP_CLIENTS
from agentcontracts_suites import turn
from pytest_agentcontracts._engine.judge import Judge

CONTRACTS = [one for one in turn.SUITE.contracts.values() if "mcp" in one.needs]


@pytest.mark.parametrize("driver", MCP_CLIENTS)
def test_the_reference_passes(driver):
    judge = Judge(driver)
    results = [judge.judge(turn.SUITE, one, case) for one in CONTRACTS for case in one.cases or [None]]
    assert len(results) >= 12
    others = {one["id"]: one["verdict"] for one in results if one["verdict"] != "passed"}
    on_stdio = {"turn.one_http_error_costs_one_call": "unsupported"}
    assert others == (on_stdio if "Stdio" in driver.__name__ else {})


def test_a_whole_agent_that_never_starts_its_server_again_is_caught(agents):
    result = agents.result(agents.judge(agents.toy()), "turn.tools_return_after_a_restart[between-turns]")
    assert (result["verdict"], "tools run afterwards" in result["message"]) == ("violated", True)


@pytest.mark.parametrize("quirks", [(), ("exits",)])
def test_a_whole_agent_may_refuse_to_start_without_its_server(agents, quirks):
    result = agents.result(agents.judge(agents.toy(*quirks)), "turn.tools_arrive_after_a_failed_start")
    assert result["verdict"] == "passed", result["message"]
    assert any("setup raised" in line["detail"] for line in result["timeline"])


def test_a_client_that_is_pinned_to_the_revision_without_sessions_is_judged(monkeypatch):
    monkeypatch.setattr(mcp_tools, "Client", partial(mcp_tools.Client, mode="2026-07-28"))
    judge = Judge(MCP_CLIENTS[0])
    for name in ("turn.server_death_ends_its_call", "turn.one_http_error_costs_one_call"):
        result = judge.judge(turn.SUITE, turn.SUITE.contracts[name], None)
        assert result["verdict"] == "passed", result["message"]
