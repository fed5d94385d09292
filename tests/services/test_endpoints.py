"""The ready drivers: an ASGI application, a served command, AG-UI and an endpoint like OpenAI's."""

from pathlib import Path

import pytest

import isolated
from agentcontracts_reference.adapter.service import ReferenceDetached, ReferenceService
from pytest_agentcontracts._engine.judge import Judge

HERE = Path(__file__).parent
DISCONNECT, LATE = "endpoint.disconnect_stops_the_run", "service.lost_reply_repeats_no_effect[late-once]"
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def shop():
    with isolated.adapter(HERE / "shop_adapters.py") as adapter:
        yield adapter


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Compatible", {DISCONNECT: "passed", "session.completed_turn_is_durable": "passed"}),
        ("Compatible", {"turn.malformed_arguments_are_not_sent_back": "violated"}),
        ("NotStreaming", {DISCONNECT: "violated", "endpoint.conversation_belongs_to_its_user": "passed"}),
        (
            "WithoutTools",
            {
                "session.remembers": "passed",
                "turn.empty_reply_is_not_an_answer[plain-stop]": "violated",
                "turn.tool_round_trip": "unsupported",
                "turn.tools_are_offered": "unsupported",
            },
        ),
        (
            "Detached",
            {
                "endpoint.detached_run_keeps_its_answer": "passed",
                "turn.cancel_stops_the_work[in-a-request]": "unsupported",
            },
        ),
        pytest.param(
            "Served",
            dict.fromkeys(
                [DISCONNECT, LATE, "session.completed_turn_is_durable", "turn.stall_is_bounded"], "passed"
            ),
            marks=slow,
        ),
        pytest.param("ServedWithoutAKey", {LATE: "violated"}, marks=slow),
    ],
)
def test_the_verdicts(shop, name, expected):
    results = shop.results(name, *expected)
    found = {title: result["verdict"] for title, result in results.items()}
    assert found == expected, [result["message"] for result in results.values()]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("FailsToStart", "no settings"),
        ("Exits", "exited with 7"),
        ("FailsInItsHandler", "because the application raised PermissionError: wrong password"),
        ("LacksAVariable", "'NO_SUCH_URL'. That environment variable is not set"),
    ],
)
def test_a_service_that_does_not_start_gets_its_cause(shop, name, cause):
    (result,) = shop.results(name, "turn.answers").values()
    assert result["verdict"] == "error"
    assert cause in result["message"]


def test_a_handler_that_no_cancel_reaches_is_told_why(shop):
    (result,) = shop.results("NotStreaming", "turn.cancel_stops_the_work[in-a-request]").values()
    assert result["verdict"] == "violated"
    assert "a cancel is a closed connection" in result["fix"]


@slow
def test_ag_ui_needs_no_code_and_a_failure_names_the_frameworks_setting():
    sound = ["turn.tool_round_trip", "turn.retries_are_bounded[500]", DISCONNECT, LATE]
    cut = "stream.cut_stream_is_not_success[clean-close]"
    with isolated.adapter(HERE / "ag_ui_adapter.py") as adapter:
        results = adapter.results("AgUi", *sound, cut)
    assert {title: one["verdict"] for title, one in results.items()} == dict.fromkeys(sound, "passed") | {
        cut: "violated"
    }
    assert results[cut]["fix"].startswith("With Pydantic AI: `openai_chat_streaming_requires_finish_reason`")


@slow
def test_the_reference_service_passes_both_suites():
    verdicts = {}
    for driver, suite in (
        (ReferenceService, "service"),
        (ReferenceService, "endpoint"),
        (ReferenceDetached, "endpoint"),
    ):
        contracts = isolated.SUITES[suite].contracts
        titles = [
            f"{name}[{case}]" if case else name
            for name in contracts
            for case in contracts[name].cases or [None]
        ]
        for title, result in isolated.results(Judge(driver), titles).items():
            verdicts.setdefault(title, set()).add(result["verdict"])
    assert {title: found - {"unsupported"} for title, found in verdicts.items()} == {
        one: {"passed"} for one in verdicts
    }
