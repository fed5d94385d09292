"""Real frameworks' structured outputs, searches, handoffs and namespaces read what the model sends."""

import pytest

from model.frameworks import DESIGNS
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge

SUITES = registry.suites()


@pytest.mark.parametrize("name", DESIGNS)
def test_the_design_passes(name):
    judge = Judge(DESIGNS[name])
    titles = [
        "turn.parallel_calls_are_all_answered",
        "turn.text_survives_intact",
        "turn.runaway_loop_is_bounded",
    ]
    for title in titles + ["session.remembers"] * ("sessions" in DESIGNS[name].features):
        suite = SUITES[title.partition(".")[0]]
        result = judge.judge(suite, suite.contracts[title], None)
        assert result["verdict"] == "passed", (title, result["message"])
