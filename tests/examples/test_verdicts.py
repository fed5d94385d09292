"""Real frameworks get the committed verdicts, which `python benchmarks/scoreboard.py` renews."""

import re
from pathlib import Path

import pytest
import scoreboard

ENTRIES = scoreboard.load_entries()


def by_case(verdicts):
    return {(driver, *case): verdict for driver, cases in verdicts.items() for case, verdict in cases.items()}


def sample(entry, committed):
    """All cases of all examples would take an hour: this has every third cause and every 60th case."""
    violated = entry.violations(committed)
    causes = {next(case.title for case in violated if cause.covers(case)) for cause in entry.causes}
    titles = sorted({case.title for driver in entry.drivers for case in committed[driver]})
    return {"turn.tool_round_trip", *sorted(causes)[::3], *titles[ENTRIES.index(entry) :: 60]}


@pytest.mark.slow
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_the_verdicts_are_the_committed_ones(entry):
    assert list(scoreboard.off_pin(entry)) == []
    committed = scoreboard.read_verdicts()
    titles = sample(entry, committed)
    found = by_case(scoreboard.verdicts_of(entry.results(*(f"--agent-contract={one}" for one in titles))))
    expected = by_case({driver: committed[driver] for driver in entry.drivers})
    assert found == {key: verdict for key, verdict in expected.items() if key[1] in titles}
    for cause in entry.causes:  # checked here, as a Node entry's sources exist only once it has run
        assert_names_a_real_function(entry, cause)


def assert_names_a_real_function(entry, cause):
    file, _, function = cause.where.partition(":")
    source = Path(scoreboard.ROOT if file.startswith("examples/") else entry.sources(), file)
    assert re.search(rf"\b{function}(\(|<| = | extends )", source.read_text(encoding="utf-8")), cause.where


@pytest.mark.slow
def test_a_runtime_shaped_like_a_production_one_breaks_only_the_must_that_it_ignores():
    arguments = ["--agent-runtime=tests/examples/production_shaped.py", "--agent-suite=turn"]
    musts = [result for result in scoreboard.run_contracts(arguments) if result["level"] == "must"]
    others = {
        (one["id"], *one["invariants"]) for one in musts if one["verdict"] not in ("passed", "unsupported")
    }
    assert others == {("turn.duplicate_call_ids_are_not_sent_back", "requests_are_valid")}
    # The chat wire has no reasoning item, and newer contracts need features that this runtime lacks.
    unjudged = [one["id"] for one in musts if one["verdict"] == "unsupported" and one["edition"] == 1]
    assert all(name.startswith("turn.reasoning_") for name in unjudged)
    round_trip = next(result for result in musts if result["id"] == "turn.tool_round_trip")
    assert "provider.side_request" in [line["point"] for line in round_trip["timeline"]]
