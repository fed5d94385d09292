"""The clock jumps when everything waits, and never before."""

import asyncio
import datetime
import multiprocessing
import os
import queue
import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from time import monotonic as imported_monotonic
from time import sleep as imported_sleep

import aiosqlite
import anyio
import pytest

from pytest_agentcontracts._clock import clock, internals, keeper
from scenarios import driver, judge, passes, run_once

OLD_POOL = ThreadPoolExecutor(1)


def compute():
    return sum(range(20_000))


async def by_to_thread():
    await asyncio.to_thread(compute)


async def by_own_pool():
    with ThreadPoolExecutor(2) as pool:
        await asyncio.wrap_future(pool.submit(compute))


async def by_a_pool_older_than_the_scenario():
    await asyncio.wrap_future(OLD_POOL.submit(compute))


async def by_anyio():
    await anyio.to_thread.run_sync(compute)


async def by_aiosqlite():
    async with aiosqlite.connect(":memory:") as database:
        await database.execute("create table t (x)")


@pytest.mark.parametrize(
    "work", [by_to_thread, by_own_pool, by_a_pool_older_than_the_scenario, by_anyio, by_aiosqlite]
)
def test_no_timeout_fires_while_a_thread_works(work):
    OLD_POOL.submit(compute).result()

    async def run(self, prompt):
        for _ in range(25):
            async with asyncio.timeout(30):
                await work()
        return "done"

    assert run_once(run) == ("done", 0)


def test_no_timeout_fires_while_a_child_process_works():
    async def run(self, prompt):
        async with asyncio.timeout(3000):
            child = await asyncio.create_subprocess_exec(
                sys.executable, "-Sc", "print(1)", stdout=subprocess.PIPE
            )
            return (await child.communicate())[0].decode().strip()

    async def body(world, runtime):
        await runtime.run("go")

    if sys.platform == "win32":
        assert judge(driver(run), body)["verdict"] == "error"
    else:
        assert run_once(run)[0] == "1"


def test_a_local_service_is_waited_for_and_its_idle_connection_stops_no_clock():
    server = socket.create_server(("127.0.0.1", 0))

    def serve():
        with server, server.accept()[0] as connection:
            connection.recv(10)
            time.sleep(0.1)
            connection.sendall(b"pong")
            connection.recv(10)

    async def run(self, prompt):
        reader, writer = await asyncio.open_connection(*server.getsockname())
        writer.write(b"ping")
        answer = await asyncio.wait_for(reader.read(4), 3000)
        await asyncio.sleep(3600)
        writer.close()
        return answer.decode()

    threading.Thread(target=serve, daemon=True).start()
    answer, now = run_once(run)
    assert answer == "pong"
    assert 3600 <= now < 3700


def locked():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire(timeout=3600)


def empty_queue(kind):
    with pytest.raises(queue.Empty):
        kind().get(timeout=3600)


def joined():
    thread = threading.Thread(target=time.sleep, args=(3600,))
    thread.start()
    thread.join()


@pytest.mark.parametrize(
    "wait",
    [
        lambda: time.sleep(3600),
        lambda: imported_sleep(3600),
        lambda: threading.Event().wait(3600),
        lambda: threading.Semaphore(0).acquire(timeout=3600),
        lambda: asyncio.run(asyncio.sleep(3600)),
        lambda: ThreadPoolExecutor().submit(time.sleep, 3600).result(),
        lambda: empty_queue(queue.Queue),
        lambda: empty_queue(queue.SimpleQueue),
        locked,
        joined,
    ],
)
def test_plain_waits_take_virtual_time_and_every_clock_agrees(wait):
    def run(self, prompt):
        clocks = time.monotonic, imported_monotonic, time.perf_counter, time.time
        clocks += (lambda: datetime.datetime.now().timestamp(), lambda: time.monotonic_ns() / 1e9)
        before = [read() for read in clocks]
        wait()
        return {round(read() - then) for read, then in zip(clocks, before, strict=True)}

    assert run_once(run) == ({3600}, 3600)


def test_a_worker_that_began_to_wait_before_the_scenario_is_waited_for():
    jobs = queue.Queue()
    worker = threading.Thread(target=lambda: [job() for job in iter(jobs.get, None)], daemon=True)
    worker.start()
    while not jobs.not_empty._waiters:
        time.sleep(0.001)

    def run(self, prompt):
        done = threading.Event()
        jobs.put(lambda: (compute(), done.set()))
        return done.wait(30)

    assert run_once(run) == (True, 0)
    jobs.put(None)
    worker.join()


def test_threads_take_turns_so_the_timeline_repeats():
    def run(self, prompt):
        with ThreadPoolExecutor(4) as pool:
            return str(list(pool.map(lambda n: self.world.tools["charge"].call_sync({"cents": n}), range(8))))

    async def one_turn(world, runtime):
        await runtime.run("go")

    first, *others = [passes(driver(run), one_turn)["timeline"] for _ in range(5)]
    assert all(other == first for other in others)


def test_a_busy_wait_on_the_clock_ends_by_real_time(monkeypatch):
    monkeypatch.setattr(keeper, "GRACE", 0.05)

    def run(self, prompt):
        loop = asyncio.new_event_loop()
        deadline = loop.time() + 0.1
        while loop.time() < deadline:
            pass
        loop.close()
        return "done"

    assert run_once(run)[0] == "done"


def test_a_poll_that_waits_for_its_deadline_to_pass_ends_at_once():
    def run(self, prompt):
        near, far = multiprocessing.Pipe()
        with near, far:
            return near.poll()

    assert run_once(run) == (False, 0)


def test_files_are_new_when_written_and_grow_old_with_the_clock():
    def run(self, prompt):
        def age(name):
            return round(time.time() - (self.world.tmp_path / name).stat().st_mtime, -1)

        (self.world.tmp_path / "old").touch()
        time.sleep(1800)
        for name in ("new", "dated"):
            (self.world.tmp_path / name).touch()
        os.utime(self.world.tmp_path / "dated", (time.time() - 600,) * 2)
        return age("old"), age("new"), age("dated")

    assert run_once(run)[0] == (1800, 0, 600)


def test_each_scenario_begins_today_and_the_monotonic_clock_never_runs_backwards():
    def run(self, prompt):
        time.sleep(1000)
        return time.monotonic(), time.time_ns(), time.time_ns()

    (first, _), (second, _) = run_once(run), run_once(run)
    assert first[1] < first[2]
    assert second[1] / 1e9 - time.time() == pytest.approx(1000, abs=60)
    assert first[0] < second[0]


@pytest.mark.parametrize("scenarios", [1_000, 250_000])
def test_a_due_timer_fires_when_the_clock_has_run_for_many_scenarios(monkeypatch, scenarios):
    monkeypatch.setattr(clock.Clock, "_lead", scenarios * 86_400)

    async def run(self, prompt):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0):
                await asyncio.Event().wait()
        await asyncio.sleep(0.123)

    assert run_once(run) == (None, 0.123)
    assert clock.Clock._lead < 10**8


def test_every_patch_ends_with_the_scenario():
    def snapshot():
        names = time.sleep, time.monotonic, imported_sleep, threading.Lock, queue.SimpleQueue
        methods = threading.Thread.start, asyncio.BaseEventLoop._run_once, socket.socket.connect
        return names, methods, socket.getaddrinfo, dict(os.environ), random.getstate()

    async def raises(world, runtime):
        await runtime.run("go")
        raise RuntimeError

    before = snapshot()
    assert judge(driver(lambda self, prompt: time.sleep(5)), raises)["verdict"] == "error"
    assert snapshot() == before


def test_scenarios_leave_no_threads_behind():
    async def run(self, prompt):
        await asyncio.sleep(1)

    async def three_lives(world, runtime):
        for _ in range(3):
            await runtime.run("go")
            world.crash()

    passes(driver(run), three_lives)
    before = set(threading.enumerate())
    for _ in range(10):
        passes(driver(run), three_lives)
    for thread in set(threading.enumerate()) - before:
        thread.join(0.2)
    assert len(set(threading.enumerate()) - before) <= 1


def test_an_interpreter_that_lacks_a_private_name_is_refused(monkeypatch):
    internals.check()
    monkeypatch.delattr(threading, "_PyRLock")
    with pytest.raises(internals.UnknownInterpreter, match=r"it lacks _PyRLock\. Use CPython"):
        internals.check()
