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


@pytest.fixture(scope="module")
def designs():
    with isolated.adapter(Path(__file__).with_name("database_designs.py")) as adapter:
        yield adapter


@pytest.mark.parametrize(
    ("name", "title", "verdict"),
    [
        ("Asyncpg", READ, "passed"),
        ("Asyncpg", OUTAGE, "passed"),
        ("Asyncpg", "session.corrupt_history_is_not_overwritten[null]", "unsupported"),
        ("WithALock", "session.concurrent_turns_do_not_collide", "passed"),
        ("Psycopg", READ, "passed"),
        ("Psycopg", STALL, "unsupported"),
        ("AsyncPsycopg", STALL, "passed"),
        ("Redis", WRITE, "passed"),
        ("Redis", STALL, "passed"),
        ("SwallowsAFailedWrite", WRITE, "violated"),
        ("TakesAFailedReadForNoHistory", READ, "violated"),
        ("WaitsForEver", STALL, "violated"),
        ("KeepsOneConnection", OUTAGE, "violated"),
    ],
)
def test_the_verdict(designs, name, title, verdict):
    result = designs.results(name, title)[title]
    assert result["verdict"] == verdict, result["message"]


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
