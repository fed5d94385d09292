"""`world.parts`: several incidents to a scenario, and the one at fault in the report."""

import pytest

from agentcontracts_reference.adapter.turn import ReferenceChat
from pytest_agentcontracts import Suite, TurnDriver, check, contract, invariant, unsupported
from pytest_agentcontracts._engine.judge import Judge


def judged(body, count, *invariants, **options):
    @contract()
    async def incidents(world, runtime):
        for number in world.parts({f"p{number}": number for number in range(count)}):
            earlier = [int(one.detail) for one in world.journal.events("test.played")]
            if body(number, earlier) == "break":
                break
            world.note("test.played", str(number))
        played.extend(int(one.detail) for one in world.journal.events("test.played"))

    played = []
    suite = Suite("parts", driver=TurnDriver, contracts=[incidents], invariants=invariants)
    return Judge(ReferenceChat).judge(suite, incidents, None, **options), played


def fails(*numbers):
    return lambda number, _: check(
        number not in numbers, expected=f"not {'ab'[number % 2]}", observed="it is"
    )


def test_each_part_is_played_once_and_many_share_a_scenario():
    result, played = judged(lambda *_: None, 40)
    assert (result["verdict"], result["scenarios"], played) == ("passed", 3, [*range(40)])


def test_the_part_at_fault_is_reported_with_a_timeline_of_its_own_and_can_be_played_alone():
    result, _ = judged(fails(19), 40)
    assert (result["verdict"], result["step"]) == ("violated", "p19")
    assert [line["detail"] for line in result["timeline"] if line["point"] == "scenario.part"] == ["p19"]
    verdicts = [judged(fails(19), 40, only=name)[0]["verdict"] for name in ("p19", "p18", "p99")]
    assert verdicts == ["violated", "passed", "error"]


def test_for_a_baseline_the_parts_after_a_failure_are_played_too():
    result, _ = judged(fails(1, 4), 6, every_step=True)
    assert [breach["step"] for breach in result["breaches"]] == ["p1", "p4"]


def test_a_part_that_is_broken_off_gets_a_scenario_of_its_own():
    result, played = judged(lambda number, earlier: "break" if number == 2 and earlier else None, 4)
    assert (result["verdict"], result["scenarios"], played) == ("passed", 2, [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("body", "verdict", "scenarios"),
    [(lambda *_: "break", "inconclusive", 5), (lambda *_: unsupported("No."), "unsupported", 1)],
)
def test_a_case_in_which_no_part_was_played_is_no_pass(body, verdict, scenarios):
    result, _ = judged(body, 5)
    assert (result["verdict"], result["scenarios"]) == (verdict, scenarios)


def test_a_check_that_only_the_packing_fails_is_no_accusation():
    result, _ = judged(lambda _, earlier: check(len(earlier) < 2, expected="few", observed="many"), 4)
    assert result["verdict"] == "passed"


@pytest.mark.parametrize(("shows_at", "scenarios"), [(9, 3), (10, 2), (12, 5)])
def test_the_search_for_the_part_at_fault_begins_where_the_offence_shows(shows_at, scenarios):
    @invariant()
    def plays_no_nine(history):
        played = {int(one.detail): one for one in history.events("test.played")}
        check(9 not in played, expected="no 9", observed="one", at=played.get(shows_at))

    result, _ = judged(lambda *_: None, 16, plays_no_nine)
    assert (result["step"], result["scenarios"]) == ("p9", scenarios)


def test_an_invariant_that_only_several_parts_break_is_reported_with_those():
    @invariant()
    def plays_little(history):
        check(len(history.events("test.played")) < 3, expected="two at most", observed="more")

    result, _ = judged(lambda *_: None, 4, plays_little)
    assert (result["invariants"], result["step"]) == (["plays_little"], "p0+3")
    assert judged(lambda *_: None, 4, plays_little, only="p0+3")[0]["verdict"] == "violated"
