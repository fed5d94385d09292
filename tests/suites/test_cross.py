"""The `cross` suite on sound runtimes."""

import pytest

import mutants
from agentcontracts_reference.adapter.service import ReferenceAgUi, ReferenceDetached
from agentcontracts_reference.adapter.turn import ReferenceChat, ReferenceFallback, ReferenceWhole
from agentcontracts_suites.cross import SUITE
from pytest_agentcontracts._engine.explore.schedule import Schedule
from pytest_agentcontracts._engine.explore.schedule_run import Scheduled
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


@pytest.mark.parametrize(
    "name", [name for name, one in SUITE.contracts.items() if "summarising" in one.cases]
)
@pytest.mark.slow
def test_the_reference_passes_while_it_summarises(name):
    result = Judge(ReferenceWhole).judge(SUITE, SUITE.contracts[name], "summarising")
    assert (result["verdict"], result["message"]) == ("passed", "")


def test_a_runtime_that_declares_summaries_and_makes_none_is_not_passed():
    class Silent(ReferenceChat):
        features = ReferenceChat.features | {"summarises"}

    result = Judge(Silent).judge(SUITE, SUITE.contracts["cross.cancel"], "summarising")
    assert result["verdict"] == "inconclusive"
    assert "Lower the runtime's threshold" in result["message"]


class CountingRuns(Scheduled):
    def observe(self, scenario):
        return len(scenario.rig.core.journal.tool_calls())


def test_the_count_of_rounds_may_begin_anew_after_a_pause():
    answers = "            for question, yes in answers.items():\n"
    sound = mutants.Mutant("counts_anew", "agent.py", answers, f"            paused.rounds = 0\n{answers}")
    endless_after_two_approvals = Schedule("cross", (3, 0, 0, 4))
    with sound.drivers() as drivers:
        judge = Judge(next(one for one in drivers if one.__name__ == "ReferencePausing"))
        played = judge.play(SUITE, CountingRuns(endless_after_two_approvals))
    assert played.verdict == "passed", played.result["message"]
    assert played.observed > judge.driver.max_rounds + 1
