"""A service with logins, ids of its own, a local tool and SQLite."""

import asyncio
import functools
import inspect
from pathlib import Path

import pytest

import isolated
from pytest_agentcontracts import ServiceDriver, TurnDriver
from pytest_agentcontracts._reports.unjudged import hint, not_judged
from pytest_agentcontracts._runtimes.function_watch import FunctionWatch

INTRUDER, WRITE = "endpoint.conversation_belongs_to_its_user", "session.failed_write_is_not_success[once]"
DURABLE, BAD_REPLY = (
    "session.completed_turn_is_durable",
    "session.usable_after_a_bad_reply[malformed-arguments]",
)
DAMAGE, OFFERS = "session.corrupt_history_is_not_overwritten[cut-short]", "turn.tools_are_offered"
ON_THE_FUNCTION = [
    "turn.failing_tool_is_not_rerun",
    "turn.malformed_arguments_never_run[not-json]",
    "turn.text_survives_intact",
    "turn.hung_tool_is_given_up",
    "turn.siblings_survive_a_failing_tool",
]


@pytest.fixture(scope="module")
def desk():
    with isolated.adapter(Path(__file__).with_name("desk_adapters.py")) as adapter:
        yield adapter


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Desk", dict.fromkeys([INTRUDER, DURABLE, DAMAGE, OFFERS, *ON_THE_FUNCTION], "passed")),
        ("IdComesLater", {INTRUDER: "passed", DURABLE: "passed"}),
        ("Forgetting", {DAMAGE: "violated"}),
        ("WithoutASchema", {OFFERS: "violated"}),
        ("Trusting", {INTRUDER: "violated"}),
        ("TrustingUnprovoked", {INTRUDER: "unsupported"}),
        ("Swallowing", {WRITE: "violated"}),
        ("Unnamed", {BAD_REPLY: "passed", "turn.malformed_arguments_never_run[not-json]": "unsupported"}),
        (  # its tool `charge` would end the process
            "NoHarmlessTool",
            {
                "session.remembers": "passed",
                "turn.unknown_tool_is_reported": "passed",
                "turn.tool_round_trip": "unsupported",
            },
        ),
        pytest.param(
            "Desk",
            dict.fromkeys([WRITE, "session.failed_read_erases_nothing"], "passed"),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_verdicts(desk, name, expected):
    results = desk.results(name, *expected)
    found = {title: result["verdict"] for title, result in results.items()}
    assert found == expected, [result["message"] for result in results.values()]


@pytest.mark.parametrize(
    ("name", "words"), [("Misnamed", "desk:wipe did not run"), ("NotAFunction", "no function called TERMS")]
)
def test_a_wrong_function_is_explained(desk, name, words):
    (result,) = desk.results(name, "turn.answers").values()
    assert result["verdict"] == "error"
    assert words in result["message"]


def test_the_start_of_a_database_is_one_line(desk):
    (result,) = desk.results("Trusting", INTRUDER).values()
    lines = [line["detail"] for line in result["timeline"] if line["point"].startswith("store.")]
    assert lines[0] == "3 exchanges with the database at the start"
    assert lines[2].startswith("replace into rows")


def test_a_store_that_is_not_seen_is_said_and_no_declaration_is_advised(desk):
    (result,) = desk.results("InMemory", WRITE).values()
    assert "SQLite in ${tmp_path}" in list(not_judged([result]))[-1]


def test_a_hint_is_given_only_where_it_leads_to_a_verdict():
    class Service(ServiceDriver):
        features = {"sessions"}

    assert hint(Service, {"durable", "store"}) == 'features = {"durable", "sessions"}'
    assert [hint(Service, {one}) for one in ("renews_key", "mcp", "images")] == [None] * 3
    assert all(word in hint(Service, {"approvals"}) for word in ('"pauses"', "guarded_tools"))
    assert "${fallback_url}" in hint(Service, {"fallback"})
    assert hint(TurnDriver, {"store"}).endswith("or in SQLite under world.tmp_path")


def scaled(factor):
    def times(number: int, by: int = 1, *, plus: int = 0):
        return number * factor * by + plus

    return functools.lru_cache(0)(times)


times = scaled(10)


class Shelf:
    async def fetch(self, name):
        return f"{super().__repr__()[:1]}{name}"


def test_a_watched_function_is_the_same_to_whoever_holds_it():
    class Points:
        def __init__(self):
            self.sync = Plain()

        async def enter(self, tool):
            return self.sync.enter(tool)

        async def leave(self, *facts):
            return None

    class Plain:
        def enter(self, tool):
            return seen.append(tool), None

        def leave(self, *facts):
            return None

    seen, held, signature = [], Shelf().fetch, inspect.signature(times)
    watch = FunctionWatch({"times": f"{__name__}:times", "fetch": f"{__name__}:Shelf.fetch"}, Points())
    assert (times(2), times(2, 3, plus=1), asyncio.run(held("a"))) == (20, 61, "<a")
    assert inspect.signature(times) == signature
    assert inspect.iscoroutinefunction(held)
    watch.close()
    assert (times(1), seen) == (10, ["times", "times", "fetch"])
