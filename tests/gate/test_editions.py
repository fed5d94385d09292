import pytest
from pytest import ExitCode


def test_a_pin_keeps_newer_contracts_out_and_says_so(project):
    project.driver({"newer": "bad"})
    assert project.run().ret == ExitCode.TESTS_FAILED
    assert project.run("--agent-edition", "2").ret == ExitCode.TESTS_FAILED
    result = project.run("-o", "agent_edition=1")
    result.assert_outcomes(passed=4, skipped=1)
    result.stdout.fnmatch_lines(["--agent-edition 1 leaves out 1 newer case and the newer invariants."])


def test_a_contract_that_is_named_runs_despite_the_pin(project):
    project.run("--agent-edition", "1", "--agent-contract", "toy.newer").assert_outcomes(passed=1)


def test_a_pin_keeps_out_a_new_case_of_an_old_contract(project):
    toy = project.path / "toy.py"
    toy.write_text(toy.read_text().replace('cases=["a", "b"]', 'cases=["a", "b"], case_editions={"b": 2}'))
    project.driver({"second[b]": "bad"})
    assert project.run("--agent-edition", "2").ret == ExitCode.TESTS_FAILED
    project.run("--agent-edition", "1").assert_outcomes(passed=3, skipped=1)
    project.run("--agent-edition", "1", "--agent-contract", "toy.second").assert_outcomes(passed=1)
    project.run("--agent-edition", "1", "--agent-contract", "toy.second[b]").assert_outcomes(failed=1)


def test_a_failure_cites_its_source_on_one_line(project):
    project.driver({"first": "bad"})
    project.run().stdout.fnmatch_lines(["Source:   https://example.com/an-incident-report"])


def test_a_pin_leaves_the_entries_of_newer_contracts_alone(project):
    project.know("newer")
    assert project.gate("--agent-edition", "1").ret == ExitCode.OK
    project.update("--agent-edition", "1")
    assert project.known() == {"toy.newer": "why"}


@pytest.mark.parametrize(("pin", "words"), [("0", "begin at 1"), ("999", "Upgrade"), ("x", "whole number")])
def test_an_edition_that_does_not_exist_is_refused(project, pin, words):
    result = project.run("--agent-edition", pin)
    assert result.ret == ExitCode.USAGE_ERROR
    assert words in result.stderr.str()
