"""The `cross` suite on sound runtimes."""

import pytest

import mutants
from agentcontracts_reference.adapter.service import ReferenceAgUi, ReferenceDetached
from agentcontracts_reference.adapter.turn import ReferenceChat, ReferenceFallback
from agentcontracts_suites.cross import SUITE
from pytest_agentcontracts._engine.judge import Judge


@pytest.mark.parametrize(
    ("driver", "verdict"),
    [(ReferenceChat, "passed"), (ReferenceAgUi, "passed"), (ReferenceDetached, "unsupported")],
)
def test_only_a_driver_that_can_be_cancelled_is_cancelled_at_its_awaits(driver, verdict):
    result = Judge(driver).judge(SUITE, SUITE.contracts["cross.cancel_at_an_await"], "answer")
    assert result["verdict"] == verdict, result["message"]


@pytest.mark.slow
@pytest.mark.parametrize("name", SUITE.contracts)
def test_the_reference_passes_with_the_features_that_the_second_runtime_lacks(name):
    judge, contract = Judge(ReferenceFallback), SUITE.contracts[name]
    results = [judge.judge(SUITE, contract, case) for case in ("sub-agent", "fallback", "images")]
    assert [(one["verdict"], one["message"]) for one in results] == [("passed", "")] * 3


@pytest.mark.parametrize(
    ("mistake", "name", "step", "broken"),
    [
        ("turn.accepts_an_empty_reply", "cross.no_answer", "provider.request#4:empty-reply", []),
        (
            "stream.takes_a_closed_stream_for_a_finished_one",
            "cross.broken_stream",
            "provider.request#4:close-in-arguments",
            ["no_false_success"],
        ),
    ],
)
def test_a_sub_agents_report_is_not_taken_for_the_turns_answer(mistake, name, step, broken):
    mutant, contract = mutants.everything()[mistake], SUITE.contracts[name]
    with mutant.drivers() as drivers:
        result = Judge(mutant.pick(drivers, SUITE, contract, "sub-agent")).judge(
            SUITE, contract, "sub-agent", step
        )
    assert result["verdict"] != "error", result["message"]
    assert [one for one in result.get("invariants", []) if one == "no_false_success"] == broken
