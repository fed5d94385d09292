"""Violations with one cause are grouped, and a table has no empty row or column."""

from pytest_agentcontracts._reports.report import Report
from pytest_agentcontracts._reports.terminal import in_full, in_short


def result(id, verdict="violated", observed="it went on", level="must", reference=None):
    return {
        **dict.fromkeys(("case", "step", "check")),
        "id": id,
        "driver": "Mine",
        "level": level,
        "verdict": verdict,
        "rule": "",
        "timeline": [],
        "scenarios": 1,
        "fix": f"mend {id}",
        "message": f"Expected: better\nObserved: {observed}",
        "reference": reference or id,
    }


def test_violations_are_grouped_by_their_error_or_their_fix_with_the_most_musts_first():
    stumble = "run raised KeyError: 'choices'"
    results = [
        *(result(f"turn.{name}", level="should", reference="retry") for name in "abc"),
        *(result(f"turn.{name}", observed=stumble) for name in "de"),
        result("turn.f", observed="it raised ValueError: alone"),
        result("session.g", "unsupported"),
    ]
    assert list(in_full(Report({"level": "should"}, [], results))) == [
        "driver  suite  level   violated",
        "Mine    turn   must           3",
        "Mine    turn   should         3",
        "6 violations have 3 likely causes, the costliest first:",
        "  Mine::turn.d and 1 more",
        "      KeyError: 'choices'",
        "  Mine::turn.f",
        "      mend turn.f",
        "  Mine::turn.a and 2 more",
        "      mend turn.a",
        "Not judged.",
        "  1 case on Mine: Expected: better\\nObserved: it went on",
    ]


def test_the_short_summary_has_a_row_for_each_driver():
    results = [result("turn.a"), result("turn.b", level="should"), result("session.c", "passed")]
    assert list(in_short(Report({"level": "must"}, [], results))) == [
        "driver  passed  violated  violated (should)",
        "Mine         1         1                  1",
        "Tolerated: 1 violation at the level should (-v lists them; --agent-level should fails on them).",
    ]
