"""A framework's setting is named only if it is installed, fits the wire, and the timeline shows its cause."""

import importlib

import pytest

from pytest_agentcontracts import TurnDriver
from pytest_agentcontracts._engine import remedies

LANGCHAIN = "langchain_core.language_models"
ALL = [cause for module in remedies.ENTRIES for cause in remedies._remedies(module)]
HAS_ALL = frozenset({LANGCHAIN, *(one for cause in ALL for one in cause["needs"])})
RAISED = [
    ("tool.call", "charge() [fail] -> ToolError: down"),
    ("driver.return", "run raised ToolError: down"),
]
REFUSED = [
    ("tool.call", "charge()"),
    ("provider.reply", "400"),
    ("driver.return", "run raised BadRequestError"),
]
CUT = [("provider.reply", "says 'A' (stream: close after text)"), ("driver.return", "run returned 'A'")]


def fix(contract, timeline, installed=HAS_ALL, wire="openai-chat"):
    lines = [{"point": point, "detail": detail} for point, detail in timeline]
    contract, _, case = contract.rstrip("]").partition("[")
    result = {"verdict": "violated", "id": contract, "case": case, "fix": "mend it.", "timeline": lines}
    return remedies.with_remedies(result, installed, type("Mine", (TurnDriver,), {"wire": wire}))["fix"]


def test_a_tools_exception_is_the_cause_only_where_a_tool_has_raised():
    assert "ToolErrorMiddleware" in fix("session.usable_after_failure", RAISED)
    assert fix("session.usable_after_failure", REFUSED) == "mend it."


def test_a_setting_that_the_version_or_the_wire_lacks_is_not_named():
    cut = "stream.cut_stream_is_not_success[clean-close]"
    older = {one for one in HAS_ALL if "finish_signal" not in one}
    assert "require_finish_signal" in fix(cut, CUT)
    assert fix(cut, CUT, frozenset(older)) == fix(cut, CUT, wire="anthropic") == "mend it."


@pytest.mark.slow
def test_each_setting_is_found_in_the_versions_that_the_examples_pin_and_no_other_is():
    for setting in HAS_ALL - {LANGCHAIN}:
        importlib.import_module(setting.partition(":")[0])
        assert remedies.is_installed(setting), setting
        assert not remedies.is_installed(f"{setting}_of_tomorrow")
