"""The study of real fixes: its pages say what its results say. Nothing here installs a release."""

import pytest
import real_fixes
import recall

from pytest_agentcontracts._engine import registry

FRAMEWORKS = list(real_fixes.frameworks())


def test_the_pages_are_made_from_the_results():
    results = real_fixes.read_results()
    assert real_fixes.PAGE.read_text(encoding="utf-8") == real_fixes.page(results)
    readme = (real_fixes.PAGE.parents[2] / "README.md").read_text(encoding="utf-8")
    for name, figure in real_fixes.headlines(results).items():
        assert f"<!--{name}-->{figure}<!--/{name}-->" in readme


@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda one: one.name)
def test_each_of_twenty_fixes_names_real_cases_and_has_been_run(framework):
    assert len({fix.number for fix in framework.fixes}) == 20
    for fix in framework.fixes:
        assert (framework.key(fix) in real_fixes.read_results()["current"]) == bool(fix.about)
        for title in fix.about:
            name, _, case = title.removesuffix("]").partition("[")
            contract = registry.named_suite(name.partition(".")[0]).contracts[name]
            assert not case or case in contract.cases


def test_a_fix_is_caught_only_by_a_violation_that_it_turns_into_a_pass():
    verdicts = ["violated", "passed", "error", "inconclusive", "unsupported"]
    before = {f"{old} {new}": (old, "must") for old in verdicts for new in verdicts}
    after = {case: (case.split()[1], "must") for case in before}
    assert recall.outcome_of(before, after) == {"violated passed": "must"}
