"""A runtime is judged on its own tools: no sound design is accused, and no faulty one passes."""

import re
from pathlib import Path

import pytest

import isolated
from pytest_agentcontracts._engine.explore.explorer import Explorer
from pytest_agentcontracts._kernel.verdicts import Misuse

LOST = "service.lost_reply_repeats_no_effect"
ABOUT_TOOLS = [
    "turn.tool_round_trip",
    "turn.retry_does_not_rerun_tools[500]",
    "turn.failing_tool_is_not_rerun",
    "turn.truncated_call_never_runs",
    "turn.malformed_arguments_are_not_sent_back",
    "session.finished_work_is_remembered",
    f"{LOST}[reset-each-time]",
]


@pytest.fixture(scope="module")
def designs():
    with isolated.adapter(Path(__file__).with_name("own_designs.py")) as adapter:
        yield adapter


def verdicts(results):
    return {title: result["verdict"] for title, result in results.items()}


@pytest.mark.parametrize("name", ["Keyed", "NeverRetries", "KeyedByOrder", "TwoEntries"])
def test_a_sound_design_passes(designs, name):
    results = designs.results(name, *ABOUT_TOOLS)
    assert verdicts(results) == dict.fromkeys(ABOUT_TOOLS, "passed"), [
        one["message"] for one in results.values()
    ]


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("Keyless", f"{LOST}[late-once]"),
        ("BillsWithoutAKey", f"{LOST}[reset-once]"),
        ("RetriesTheTurn", "turn.retry_does_not_rerun_tools[500]"),
    ],
)
def test_a_faulty_design_is_caught(designs, name, title):
    assert verdicts(designs.results(name, title)) == {title: "violated"}


def test_a_repeated_effect_is_not_blamed_on_the_call_beside_it(designs):
    (result,) = designs.results("KeylessInTurn", "turn.siblings_survive_a_failing_tool").values()
    assert [breach["invariant"] for breach in result["breaches"]] == ["no_effect_twice"]
    assert "as charge" in result["message"]
    assert "Here refund plays charge" in result["message"]


def test_a_tool_with_no_upstream_is_judged_by_its_result_and_the_rest_say_what_they_need(designs):
    needs = {
        "turn.failing_tool_is_not_rerun": "asks an HTTP service",
        "turn.malformed_arguments_never_run[not-json]": "asks an HTTP service",
        "turn.truncated_call_never_runs": "tool_functions",
        "turn.text_survives_intact": "offer self.world.tools",
        f"{LOST}[reset-once]": "changes something",
    }
    results = designs.results("Unseen", "turn.tool_round_trip", *needs)
    assert results.pop("turn.tool_round_trip")["verdict"] == "passed"
    for title, result in results.items():
        assert result["verdict"] == "unsupported"
        assert needs[title] in result["message"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Misspelt", "names refunds, which the runtime does not offer. It offers status, refund"),
        ("WrongArguments", "'order' is a required property"),
        ("LacksARoute", '"POST /refunds": {...}'),
    ],
)
def test_a_wrong_declaration_is_explained(designs, name, message):
    (result,) = designs.results(name, "turn.answers").values()
    assert result["verdict"] == "error"
    assert message in result["message"]


def test_one_run_lists_every_missing_route(designs):
    (result,) = designs.results("LacksThreeRoutes", "turn.answers").values()
    assert (
        '{"GET /orders/A1": {...}, "POST /refunds": {...}, "POST /v2/bookings": {...}}' in result["message"]
    )


@pytest.mark.parametrize(
    ("name", "verdict", "words"),
    [
        ("Searches", "unsupported", '"POST /query (reads)" or "POST /query (writes)"'),
        ("SearchesAndIsKeyless", "violated", "/refunds"),
        ("SearchReads", "passed", ""),
        ("SearchWrites", "violated", "/query"),
        ("HasANonce", "unsupported", '"POST /refunds (key: body.refund.nonce)" or'),
        ("NonceIsDeclared", "passed", ""),
    ],
)
def test_an_unclear_route_is_asked_about_and_hides_no_other(designs, name, verdict, words):
    (result,) = designs.results(name, f"{LOST}[reset-once]").values()
    assert result["verdict"] == verdict, result["message"]
    assert words in result["message"] + str(result["timeline"])


@pytest.mark.parametrize("name", ["Keyed", "KeyedByOrder", "NeverRetries", "TwoEntries"])
def test_a_key_for_each_call_or_order_is_sound(designs, name):
    (result,) = designs.results(name, "service.each_change_has_its_own_key[next-turn]").values()
    assert result["verdict"] == "passed", result["message"]


def test_a_failed_first_turn_gives_a_declaration_to_paste(designs):
    (result,) = designs.results("Undeclared", "turn.answers").values()
    exec(re.search(r"(?s)own_tools = \{.*\}", result["message"])[0], pasted := {})
    assert pasted["own_tools"] == {"status": {"order": "A1"}, "refund": {"order": "A1"}}


def test_an_import_that_asks_an_upstream_is_not_kept_waiting(tmp_path):
    (tmp_path / "early.py").write_text(
        "import os, urllib.request\nurllib.request.urlopen(os.environ['API'])\n"
        "class Mine:\n    upstreams = {'API': {}}\n"
    )
    with pytest.raises(Misuse, match="during the import"), isolated.adapter(tmp_path / "early.py"):
        pass


@pytest.mark.parametrize("suite", ["turn", "session"])
def test_exploration_accuses_no_sound_design(designs, suite):
    result = Explorer(designs.judge("Keyed"), isolated.SUITES[suite]).explore(15, "own tools")
    assert (result["verdict"], result["message"]) == ("passed", "")


def test_a_late_reply_fires_a_childs_timeout(designs):
    title = f"{LOST}[late-once]"
    assert verdicts(designs.results("KeylessInAChild", title)) == {title: "violated"}
