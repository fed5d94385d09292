"""A database that the harness starts: migrated once, new in each scenario, and gone at the end."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import isolated
from pytest_agentcontracts._clock import preload
from pytest_agentcontracts._clock.clock import Clock
from pytest_agentcontracts._services.upstreams.servers import SERVERS, Redis

ADAPTER = """
import os, sys, time
import psycopg, redis
from pytest_agentcontracts import ServiceDriver, TurnDriver, check, contract

MIGRATION = '''
import os, psycopg, redis
open("migrations", "a").write("one")
with psycopg.connect(os.environ["DATABASE_URL"]) as database:
    database.execute("create table turns (n int); insert into turns values (0)")
redis.from_url(os.environ["REDIS_URL"]).set("turns", 1)
'''

FUNCTIONS = '''
import psycopg
database = psycopg.connect(autocommit=True)
database.execute("create table turns (n int)")
database.execute("create function save(int) returns void language sql as 'insert into turns values ($1)'")
database.execute("create function latest() returns int stable language sql as 'select 1'")
'''

class Counts(TurnDriver):
    upstreams = {"DATABASE_URL": "postgres", "REDIS_URL": "redis"}
    migrate = [sys.executable, "-c", MIGRATION]

    def run(self, prompt):
        with psycopg.connect(os.environ["DATABASE_URL"]) as database:
            database.execute("insert into turns values (1)")
            rows = database.execute("select count(*) from turns").fetchone()[0]
        count = redis.from_url(os.environ["REDIS_URL"]).incr("turns")
        while prompt == "stay":
            open("staying", "w").close()
        return f"{rows} {count}"

class ByParts(ServiceDriver):
    upstreams = {"UNUSED": "postgres"}
    env = {f"PG{name.upper()}": f"${{postgres_{name}}}" for name in ("host", "port", "user", "password")}
    env |= {"PGDATABASE": "${postgres_name}"}
    migrate = [sys.executable, "-c", FUNCTIONS]

    async def app(scope, receive, send):
        raise NotImplementedError

    async def ask(self, user, prompt):
        with psycopg.connect() as database:
            database.execute("select save(%s)", [7])
            database.execute("select latest()")
            return str(database.execute("select max(n) from turns").fetchone()[0])

@contract()
async def a_function_may_write(world, runtime):
    \"""The catalogue says which can.\"""
    assert await runtime.run("save") == "7"
    seen = [(one.point, one.data["durable"]) for one in world.journal.events("store.*")[-4:]]
    assert seen == [("store.put", False), ("store.get", False), ("store.get", False), ("store.commit", True)]

class FailsToMigrate(Counts):
    migrate = "sh -c 'echo no such revision; exit 3'"

class MigratesElsewhere(Counts):
    migrate = "true"

@contract(cases={"first": 1, "second": 2})
async def finds_only_the_migration(world, runtime, case):
    \"""It has the migration's row and key, and its own.\"""
    assert await runtime.run("count") == "2 2"

@contract()
async def stays(world, runtime):
    \"""It is still running when pytest is killed.\"""
    await runtime.run("stay")
"""
FIRST, SECOND = (f"local.finds_only_the_migration[{case}]" for case in ("first", "second"))

with_servers = pytest.mark.skipif(not all(one.find() for one in SERVERS.values()), reason="needs the servers")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "adapter.py").write_text(ADAPTER)
    return tmp_path / "adapter.py"


@pytest.mark.slow
@with_servers
def test_a_service_is_handed_the_parts_of_the_url_and_a_select_may_be_a_write(file):
    with isolated.adapter(file) as adapter:
        (result,) = adapter.results("ByParts", "local.a_function_may_write").values()
    assert (result["verdict"], result["message"]) == ("passed", "")


@pytest.mark.slow
@with_servers
def test_each_scenario_starts_from_the_one_migration_and_a_bad_one_is_named(file):
    with isolated.adapter(file) as adapter:
        results = adapter.results("Counts", FIRST, SECOND)
        failed, astray = (
            adapter.results(name, FIRST)[FIRST] for name in ("FailsToMigrate", "MigratesElsewhere")
        )
    assert [(one["verdict"], one["message"]) for one in results.values()] == [("passed", "")] * 2
    assert file.with_name("migrations").read_text() == "one"
    assert (failed["verdict"], astray["verdict"]) == ("error", "error")
    assert "`migrate` exited with status 3" in failed["message"] and "no such revision" in failed["message"]
    assert "has connected to no throwaway server" in astray["message"]


@pytest.mark.slow
@with_servers
def test_a_killed_pytest_leaves_no_server_and_no_file(file, tmp_path):
    (temporary := tmp_path / "tmp").mkdir(0o700)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--agent-runtime=adapter.py:Counts",
        "--agent-contract=local.stays",
    ]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(temporary)}) as run:
        while not (tmp_path / "staying").exists():
            assert run.poll() is None
            time.sleep(0.05)
        tree = psutil.Process(run.pid).children(recursive=True)
        assert {"postgres", "redis-server"} <= {one.name() for one in tree}
        (pid_file,) = temporary.rglob("postmaster.pid")
        segment = pid_file.read_text().splitlines()[6].split()[1]
        run.send_signal(signal.SIGKILL)
    alive = psutil.wait_procs(tree, 30)[1]
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
    assert list(temporary.iterdir()) == []
    with open("/proc/sysvipc/shm") as segments:
        assert segment not in [line.split()[1] for line in segments]


def test_a_missing_program_gets_one_message_that_says_what_to_install(pytester, monkeypatch):
    pytester.makepyfile(adapter=ADAPTER.replace('"DATABASE_URL": "postgres", ', ""))
    monkeypatch.setenv("PATH", str(pytester.path))
    result = pytester.runpytest_subprocess("--agent-runtime=adapter.py:Counts", "--agent-suite=turn", "-q")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*throwaway Redis, and this machine has none*apt-get install redis-server*"])
    assert result.parseoutcomes()["failed"] == 1


@pytest.mark.skipif(preload.obstacle() is not None, reason="needs the clock's library")
@pytest.mark.parametrize("seconds", [0, 0.0045])
def test_a_server_that_sleeps_as_it_starts_is_given_that_time_and_no_more(tmp_path, seconds):
    class Sleepy(Redis):
        find = classmethod(lambda cls: sys.executable)

        def _arguments(self, inside):
            script = f"time.sleep({seconds}); print('Ready to accept connections'); time.sleep(60)"
            return ["-ISuc", f"import time; {script}"]

    server, clock = Sleepy(tmp_path), Clock()
    with contextlib.closing(clock.page), contextlib.ExitStack() as running:
        running.callback(server.kill)
        server.launch(30, clock)
    assert seconds <= clock.now < seconds + 0.001
