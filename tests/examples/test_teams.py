"""The contracts about sub-agents, fallbacks, usage and MCP judge real frameworks, and spare sound parts."""

import pytest
import scoreboard

HELPERS = [
    "turn.helper_reports_to_its_parent",
    "turn.cancel_reaches_the_helper",
    "turn.helper_is_bounded",
    "turn.helper_failure_is_not_success",
]
CONTRACTS = {
    "OpenAIAgentsHelper": [*HELPERS, "turn.parallel_helpers_are_kept_apart"],
    "OpenAIAgentsHandoff": HELPERS,
    "OpenAIAgentsMcp": ["turn.server_death_ends_its_call"],
    "PydanticAIMcp": ["turn.one_http_error_costs_one_call", "turn.structured_result_reaches_the_model"],
    "PydanticAIFallback": [
        "turn.fallback_answers",
        "turn.fallback_takes_over_mid_turn",
        "turn.first_provider_is_tried_again",
        "turn.usage_is_the_providers_count",
        "turn.usage_includes_the_fallback",
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("driver", CONTRACTS)
def test_the_framework_passes(driver):
    chosen = [f"--agent-contract={one}" for one in CONTRACTS[driver]]
    results = scoreboard.run_contracts([f"--agent-runtime=tests/examples/teams.py:{driver}", *chosen])
    assert {one["id"] for one in results} == set(CONTRACTS[driver])
    assert [(one["id"], one["message"]) for one in results if one["verdict"] != "passed"] == []
