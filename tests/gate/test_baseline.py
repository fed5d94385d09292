"""What fails a run that has a baseline, and what an update writes."""

import pytest
from pytest import ExitCode

BOTH_WAYS = pytest.mark.parametrize(
    "how", [(), pytest.param(("-n", "2"), marks=pytest.mark.slow)], ids=["serial", "xdist"]
)


def test_a_known_violation_passes_the_gate_and_shows_its_reason(project):
    project.driver({"first": "bad"})
    project.know("first")
    result = project.gate("-rx")
    result.assert_outcomes(passed=4, skipped=1, xfailed=1)
    result.stdout.fnmatch_lines(["*violated (known): why"])
    assert result.ret == ExitCode.OK
    project.gate("--runxfail").stdout.fnmatch_lines(["Fix: *make it hold."])


def test_an_entry_excuses_only_its_own_case(project):
    project.driver({"second[a]": "bad", "second[b]": "bad"})
    project.know("second[a]")
    result = project.gate()
    result.assert_outcomes(passed=3, skipped=1, xfailed=1, failed=1)
    assert "toy.second[b] on Toy, and not in the baseline" in result.stdout.str()


@pytest.mark.parametrize(
    ("verdict", "words"),
    [
        ("passed", "known.toml, line 5 lists it as violated, but it passes now"),
        ("unsupported", "it is unsupported now"),
        ("error", "ERROR (must)"),
        ("inconclusive", "INCONCLUSIVE (must)"),
    ],
)
def test_an_entry_that_is_not_violated_fails(project, verdict, words):
    project.driver({"first": verdict})
    project.know("first")
    result = project.gate()
    result.assert_outcomes(passed=4, skipped=1, failed=1)
    assert words in result.stdout.str()


@pytest.mark.parametrize("entry", ["frist", "second", "second[c]", "first[a]"])
def test_an_entry_that_names_no_contract_fails_even_a_partial_run(project, entry):
    project.know(entry)
    result = project.gate("-k", "polite")
    assert result.ret == ExitCode.TESTS_FAILED
    assert f"line 5: 'toy.{entry}' names no contract of Toy" in result.stdout.str()


@BOTH_WAYS
def test_dropping_a_recorded_feature_fails(project, how):
    project.know(features=["extra"])
    result = project.gate(*how)
    assert result.ret == ExitCode.TESTS_FAILED
    assert result.stdout.str().count("line 3: Toy no longer declares the feature 'extra'") == 1


def test_a_new_feature_and_an_absent_driver_are_mentioned(project):
    project.driver(features=["extra"])
    project.baseline.write_text('version = 1\n[drivers.Other.violations]\n"toy.first" = ""\n')
    result = project.gate()
    assert result.ret == ExitCode.OK
    result.stdout.fnmatch_lines(["*also lists Other*", "*does not record that Toy has extra*"])


def test_the_level_decides_whether_a_new_should_fails(project):
    project.driver({"polite": "bad"})
    project.know()
    assert project.gate().ret == ExitCode.OK
    assert project.gate("--agent-level", "should").ret == ExitCode.TESTS_FAILED
    project.update()
    assert project.gate("--agent-level", "should").ret == ExitCode.OK


@BOTH_WAYS
def test_an_update_adds_removes_and_keeps_what_people_wrote(project, how):
    project.driver({"first": "bad", "second[b]": "bad"}, features=["spare"])
    project.baseline.write_text(
        "# ours\nversion = 1\n\n[drivers.Toy]\nfeatures = ['extra']\n\n[drivers.Toy.violations]\n"
        "# hard one\n'toy.first'   = 'TICKET-7'  # soon\n'toy.polite' = 'fixed'\n'toy.gone' = ''\n"
        "'toy.extra' = ''\n\n[drivers.Other.violations]\n'toy.polite' = 'theirs'\n"
    )
    assert project.update(*how).ret == ExitCode.OK
    assert project.read("known.toml") == (
        '# ours\nversion = 3\n\n[drivers.Toy]\nfeatures = ["spare"]\nsource = "adapter.py"\nbounds = {}\n'
        'passed = [\n    "toy.newer",\n    "toy.polite",\n    "toy.second[a]",\n]\n'
        "\n[drivers.Toy.violations]\n"
        """# hard one\n'toy.first'   = {reason = "TICKET-7", check = "passed"}  # soon\n"""
        '"toy.second[b]" = {reason = "", check = "passed"}\n'
        "\n[drivers.Other.violations]\n'toy.polite' = 'theirs'\n"
    )
    assert project.gate().ret == ExitCode.OK
    assert "known.toml is unchanged" in project.update().stdout.str()


def test_an_update_neither_records_nor_removes_what_was_not_judged(project):
    project.driver({"first": "error", "second[a]": "inconclusive", "second[b]": "error"})
    project.know("first", "second[a]")
    project.update().assert_outcomes(passed=2, skipped=1, failed=3)
    assert project.known() == {"toy.first": "why", "toy.second[a]": "why"}


@pytest.mark.parametrize(
    ("verdict", "arguments", "status"),
    [
        ("passed", ["-k", "first or second"], ExitCode.OK),
        ("error", ["-x"], ExitCode.TESTS_FAILED),
        ("interrupt", [], ExitCode.INTERRUPTED),
    ],
)
@pytest.mark.slow
def test_a_partial_update_leaves_the_rest_alone(project, verdict, arguments, status):
    project.driver({"second[a]": "bad", "second[b]": verdict})
    project.know("first", "polite")
    assert project.update(*arguments, apart=True).ret == status
    assert project.known() == {"toy.polite": "why", "toy.second[a]": ""}


def test_one_step_of_a_sweep_does_not_make_an_entry_stale(project):
    project.know("first")
    assert project.update("--agent-step", "1").ret == ExitCode.OK
    assert project.known() == {"toy.first": "why"}


def test_an_exploration_is_never_recorded(project):
    project.driver({"explore": "bad"})
    assert project.update("--agent-explore", "2").ret == ExitCode.TESTS_FAILED
    assert project.known() == {}


@BOTH_WAYS
def test_two_drivers_of_one_name_are_kept_apart(project, how):
    project.driver({"first": "bad"}, name="TestToy", file="test_a.py")
    project.driver({"second[a]": "bad"}, name="TestToy", file="test_b.py")
    gate = ["--agent-baseline", "known.toml", *how]
    project.pytest(*gate, "--agent-baseline-update", "--agent-report", "r.json")
    assert project.known("test_a.py::TestToy") == {"toy.first": ""}
    assert project.known("test_b.py::TestToy") == {"toy.second[a]": ""}
    violated = [
        (r["driver"], r["id"]) for r in project.read("r.json")["results"] if r["verdict"] == "violated"
    ]
    assert violated == [("test_a.py::TestToy", "toy.first"), ("test_b.py::TestToy", "toy.second")]
    assert project.pytest("test_b.py", *gate).ret == ExitCode.OK


def test_a_test_files_own_contracts_are_no_orphans_when_it_is_not_collected(project):
    project.pytester.makepyfile(
        test_own="""
        from pytest_agentcontracts import check, contract

        @contract()
        async def ours(world, runtime):
            check(False, expected="this", observed="that")
        """
    )
    project.update("test_own.py")
    assert project.known("test_own.py::Toy") == {"local.ours": ""}
    assert project.gate().ret == ExitCode.OK
    assert project.gate("test_own.py").ret == ExitCode.OK


def test_a_broken_baseline_is_refused_and_never_overwritten(project):
    project.baseline.write_text("version = 1\n[drivers\n")
    result = project.update()
    assert result.ret == ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*known.toml, line 2: *"])
    assert project.read("known.toml") == "version = 1\n[drivers\n"


def test_a_missing_baseline_is_no_empty_one(project):
    project.gate().stderr.fnmatch_lines(["*does not exist. Add --agent-baseline-update*"])
    project.run("--agent-baseline-update").stderr.fnmatch_lines(["*add --agent-baseline FILE*"])
    project.update("--collect-only")
    assert not project.baseline.exists()
