"""`--agent-quick` leaves out the costly cases, and says so."""

import quick

from pytest_agentcontracts._engine import registry

COSTLY = registry.named_suite("turn").costly


def test_the_last_line_says_that_the_run_was_partial(project):
    toy = project.path / "toy.py"
    toy.write_text(
        toy.read_text().replace("    driver=ToyDriver,", '    driver=ToyDriver, costly=["toy.first"],')
    )
    result = project.run("--agent-quick", "--agent-report=r.json")
    assert result.outlines[-2] == "This run was partial: --agent-quick leaves out 1 costly case."
    assert project.read("r.json")["remarks"][-1] == result.outlines[-2]
    assert "toy.first" not in {one["id"] for one in project.read("r.json")["results"]}
    project.run("--agent-quick", "--agent-contract=toy.first").assert_outcomes(passed=1, deselected=None)


def test_what_is_left_catches_nine_in_ten_of_the_must_mutants():
    dropped = frozenset().union(*map(quick.cases_of, COSTLY))
    assert dropped <= frozenset().union(*map(quick.cases_of, quick.CONTRACTS))
    assert len(quick.caught(quick.must_mutants(), dropped)) >= 0.9 * len(quick.must_mutants())
