"""The `cross` suite on sound runtimes."""

import pytest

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
