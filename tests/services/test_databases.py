"""The storage contracts on a real Postgres and a real Redis."""

import os
from pathlib import Path

import pytest

import isolated

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        "AGENTCONTRACTS_POSTGRES" not in os.environ, reason="run it under scripts/with-services"
    ),
]

OUTAGE, STALL = "service.usable_after_a_database_outage", "service.stalled_database_is_bounded"
READ, WRITE = "session.failed_read_erases_nothing", "session.failed_write_is_not_success[for-good]"
CRASH, LATER = "session.usable_after_a_crash", "session.turn_extends_the_one_before"
DESIGNS = Path(__file__).with_name("database_designs.py")


@pytest.fixture(scope="module")
def designs():
    """On servers of the user's own."""
    servers = {name: os.environ[f"AGENTCONTRACTS_{name}"] for name in ("POSTGRES", "REDIS")}
    with isolated.adapter(DESIGNS, **servers) as adapter:
        yield adapter


@pytest.fixture(scope="module")
def on_throwaways():
    with isolated.adapter(DESIGNS, POSTGRES="postgres", REDIS="redis") as adapter:
        yield adapter


@pytest.mark.parametrize(
    ("name", "title", "verdict"),
    [
        ("Asyncpg", READ, "passed"),
        ("Asyncpg", OUTAGE, "passed"),
        ("Asyncpg", "session.corrupt_history_is_not_overwritten[null]", "unsupported"),
        ("WithALock", "session.concurrent_turns_do_not_collide", "passed"),
        ("Psycopg", READ, "passed"),
        ("Psycopg", STALL, "passed"),
        ("AsyncPsycopg", STALL, "passed"),
        ("Redis", WRITE, "passed"),
        ("Redis", STALL, "passed"),
        ("SwallowsAFailedWrite", WRITE, "violated"),
        ("TakesAFailedReadForNoHistory", READ, "violated"),
        ("WaitsForEver", STALL, "violated"),
        ("KeepsOneConnection", OUTAGE, "violated"),
        ("PopsBeforeATurn", "turn.answers", "passed"),
        ("HearsItsOwnNotice", "turn.answers", "passed"),
        ("CatchesAnErrorInAPipeline", "turn.answers", "passed"),
        ("LocksInRedis", "turn.answers", "passed"),
    ],
)
def test_the_verdict(designs, name, title, verdict):
    result = designs.results(name, title)[title]
    assert result["verdict"] == verdict, result["message"]


@pytest.mark.parametrize(
    ("name", "title", "verdict"),
    [
        ("LocksInRedis", CRASH, "passed"),
        ("LeasesInPostgres", CRASH, "passed"),
        ("ForgetsInHalfAMinute", LATER, "violated"),
    ],
)
def test_only_a_throwaway_servers_expiry_decides_a_verdict(designs, on_throwaways, name, title, verdict):
    result = on_throwaways.results(name, title)[title]
    assert result["verdict"] == verdict, result["message"]
    result = designs.results(name, title)[title]
    assert (result["verdict"], "Declare a throwaway one" in result["message"]) == ("unsupported", True)


def test_a_run_deletes_nothing_and_meets_nothing_of_an_earlier_one(designs):
    import redis

    with redis.from_url(os.environ["AGENTCONTRACTS_REDIS"]) as client:
        client.set("mine", "kept")
        for _ in range(2):
            before = set(client.keys())
            assert designs.results("Redis", "session.remembers")["session.remembers"]["verdict"] == "passed"
            assert set(client.keys()) > before
        assert client.get("mine") == b"kept"


def test_a_database_that_is_not_running_is_no_fault_of_the_runtimes(designs):
    result = designs.results("NotRunning", READ, "turn.answers")["turn.answers"]
    assert result["verdict"] == "error"
    assert "cannot be reached" in result["message"]
