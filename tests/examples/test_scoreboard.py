"""The page, the causes and the committed verdicts agree. Nothing here runs a framework."""

from dataclasses import replace

import pytest
import repeatability
import scoreboard
import virtualenvs
from scoreboard import Case, Cause, Entry

ENTRIES = scoreboard.load_entries()
each_entry = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)


def test_the_page_is_current():
    for page, text in scoreboard.render(ENTRIES, scoreboard.read_verdicts()).items():
        assert page.read_text(encoding="utf-8") == text


def test_the_readme_has_the_current_figures():
    readme = scoreboard.README.read_text(encoding="utf-8")
    assert "| defaults | hardened |" in readme
    assert readme == scoreboard.with_figures(readme, ENTRIES, scoreboard.read_verdicts())


@each_entry
def test_every_driver_has_a_verdict_on_every_case(entry):
    verdicts = scoreboard.read_verdicts()
    assert scoreboard.missing(entry, verdicts) == []
    for driver in entry.drivers:
        assert {case.title.partition(".")[0] for case in verdicts[driver]} >= {"turn", "stream", "session"}


def test_every_example_is_in_an_entry():
    listed = " ".join(argument for entry in ENTRIES for argument in entry.runtimes)
    for path in scoreboard.ROOT.glob("examples/*.py"):
        assert path.relative_to(scoreboard.ROOT).as_posix() in listed
    pinned = {f"examples/{path.parent.name}" for path in scoreboard.ROOT.glob("examples/*/requirements.txt")}
    assert pinned == {entry.virtualenv for entry in ENTRIES} - {None}


def test_a_framework_in_its_own_virtualenv_sees_nothing_of_the_users(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_PROFILE", "production")
    environment = virtualenvs.clean_environment(tmp_path, {})
    assert (environment["HOME"], "AWS_PROFILE" in environment) == (str(tmp_path), False)


@each_entry
def test_every_violation_has_its_cause(entry):
    assert list(scoreboard.unexplained(entry, scoreboard.read_verdicts())) == []


@each_entry
def test_what_hardening_breaks_is_marked(entry):
    for case, drivers in entry.violations(scoreboard.read_verdicts()).items():
        is_marked = any(cause.by_hardening for cause in entry.causes if cause.covers(case))
        assert (drivers == [entry.hardened]) == is_marked, case


STALL = Cause(["turn.stall"], "client.py:ask", "No timeout.", remedy="timeout=600")
ENTRY = Entry("x", "X", [], {"Plain": "", "Hard": ""}, "", causes=[STALL], hardened="Hard")


@pytest.mark.parametrize(
    ("causes", "plain", "hard", "complaint"),
    [
        ([], "violated", "passed", "has 0 causes"),
        ([STALL, STALL], "violated", "passed", "has 2 causes"),
        ([STALL], "passed", "passed", "no driver violates it"),
        ([STALL], "violated", "violated", "has a remedy only if"),
        ([STALL], "violated", "unsupported", "has a remedy only if"),
        ([], "inconclusive", "passed", "is inconclusive"),
    ],
)
def test_an_account_that_does_not_fit_is_refused(causes, plain, hard, complaint):
    case = Case("turn.stall[long]", "must")
    verdicts = {"Plain": {case: plain}, "Hard": {case: hard}}
    [problem] = scoreboard.unexplained(replace(ENTRY, causes=causes), verdicts)
    assert complaint in problem


def test_no_violation_may_vanish_by_becoming_unsupported():
    case, entry = Case("turn.stall", "must"), replace(ENTRY, readme={"Plain": "X"})
    verdicts = {"Plain": {case: "violated"}, "Hard": {case: "unsupported"}}
    assert "not judged when hardened" in next(scoreboard.unexplained(entry, verdicts))


def test_repeatability_names_what_differs():
    result = {"driver": "D", "id": "turn.answers", "case": None, "verdict": "passed", "timeline": []}
    later = {**result, "timeline": [{"time": 1.0}]}
    assert list(repeatability.differences([result], [result])) == []
    assert list(repeatability.differences([result], [later])) == ["D turn.answers : timeline"]
