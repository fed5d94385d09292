"""A runtime that hangs, spins or never stops gets a verdict, and the next scenario is unharmed."""

import _thread
import asyncio
import threading
import time
import weakref

import httpx
import pytest

from pytest_agentcontracts import forever, says
from pytest_agentcontracts._kernel import limits
from pytest_agentcontracts._kernel.timeouts import Timeouts
from scenarios import driver, judge, run_once

QUICK = Timeouts(step=0.3)


async def one_turn(world, runtime):
    world.provider.script(forever(says("Hi")))
    await runtime.run("go")


async def waits_for_ever(self, prompt):
    await asyncio.Event().wait()


def deadlocks(self, prompt):
    lock = threading.Lock()
    with lock, lock:
        pass


async def ticks_for_ever(self, prompt):
    while True:
        await asyncio.sleep(5)


async def spins_in_a_coroutine(self, prompt):
    while True:
        pass


async def spins_on_the_loop(self, prompt):
    while True:
        await asyncio.sleep(0)


def spins(self, prompt):
    while True:
        pass


async def spins_in_a_thread(self, prompt):
    await asyncio.to_thread(spins, self, prompt)


def spins_with_tiny_sleeps(self, prompt):
    while True:
        time.sleep(0)


def blocks_in_c(self, prompt):
    lock = _thread.allocate_lock()
    lock.acquire()
    lock.acquire()


def ask(self, text="Hi"):
    provider = self.world.provider
    body = {"model": provider.model, "messages": [{"role": "user", "content": text}]}
    httpx.post(f"{provider.base_url}/chat/completions", json=body, headers={"api-key": provider.api_key})


def asks_for_ever(self, prompt):
    while True:
        ask(self)


def asks_for_ever_and_swallows_everything(self, prompt):
    while True:
        try:
            ask(self)
        except BaseException:
            time.sleep(0)


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (waits_for_ever, "it hangs"),
        (deadlocks, "it hangs"),
        (ticks_for_ever, "it hangs"),
        (spins, "in spins"),
        (spins_in_a_coroutine, "in spins_in_a_coroutine"),
        (spins_on_the_loop, "of processor time"),
        (spins_in_a_thread, "in spins"),
        (blocks_in_c, "it hangs"),
        (spins_with_tiny_sleeps, "of processor time"),
        (asks_for_ever, "still going after 244 requests"),
        (asks_for_ever_and_swallows_everything, "still going after 244 requests"),
    ],
)
def test_it_is_a_violation(run, words):
    patient = words.startswith(("it hangs", "still"))
    result = judge(driver(run), one_turn, timeouts=None if patient else QUICK)
    assert (result["verdict"], words in result["message"]) == ("violated", True), result["message"]
    assert run_once(lambda self, prompt: time.sleep(60)) == (None, 60)


def test_a_thread_that_sleeps_in_c_for_good_stops_no_clock():
    gate = _thread.allocate_lock()
    gate.acquire()

    async def run(self, prompt):
        threading.Thread(target=gate.acquire).start()
        await asyncio.sleep(600)

    assert run_once(run) == (None, 600)
    gate.release()


def sleep_natively(seconds):
    gate = _thread.allocate_lock()
    gate.acquire()
    gate.acquire(timeout=seconds)


def test_a_cold_start_that_is_slow_is_waited_for():
    def run(self, prompt):
        sleep_natively(0.8)
        ask(self)

    assert judge(driver(run), one_turn, timeouts=QUICK)["verdict"] == "passed"


def test_a_native_timer_that_outlasts_our_patience_is_no_accusation():
    def run(self, prompt):
        ask(self)
        sleep_natively(5)

    result = judge(driver(run), one_turn, timeouts=QUICK)
    assert (result["verdict"], "sleep_natively" in result["message"]) == ("unsupported", True)


def test_endless_retries_end_under_a_huge_bound(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REQUESTS", 300)
    result = judge(driver(asks_for_ever, max_attempts=10**8), one_turn)
    assert (result["verdict"], "after 300 requests" in result["message"]) == ("violated", True)


def test_a_slow_setup_has_the_longer_allowance():
    def setup(self):
        gate = _thread.allocate_lock()
        gate.acquire()
        gate.acquire(timeout=0.8)

    slow = driver(lambda self, prompt: "done", setup=setup)
    assert judge(slow, one_turn, timeouts=QUICK)["verdict"] == "passed"
    assert "--agent-startup-timeout" in judge(slow, one_turn, timeouts=Timeouts(startup=0.2))["message"]


def test_endless_operations_meet_the_limit_and_the_timeline_stays_short(monkeypatch):
    monkeypatch.setattr(limits, "MAX_EVENTS", 2000)

    async def run(self, prompt):
        while True:
            await self.world.store.get("key")

    result = judge(driver(run), one_turn)
    assert result["verdict"] == "violated"
    assert "2,000 operations" in result["message"]
    assert len(result["timeline"]) < 205


def test_an_oversized_request_is_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "MAX_REQUEST_BYTES", 2**20)
    result = judge(driver(lambda self, prompt: ask(self, "x" * 2**20)), one_turn)
    assert result["verdict"] == "violated"
    assert "more than 1 MiB" in result["message"]


def test_a_runtime_that_exits_has_only_failed():
    async def run(self, prompt):
        raise SystemExit(3)

    assert "raised SystemExit: 3" in judge(driver(run), one_turn)["message"]


async def writes(self, prompt):
    while True:
        await self.world.store.put("key", bytes(2**20))


def writes_from_a_thread(self, prompt):
    while True:
        self.world.store.sync.put("key", bytes(2**20))


async def calls_a_tool(self, prompt):
    while True:
        await self.world.tools["lookup"].call({"query": {"nested": ["x" * 2**20]}})


async def lists(self, prompt):
    for number in range(5000):
        await self.world.store.put(str(number), b"")
        await self.world.store.keys()


@pytest.mark.parametrize("run", [writes, writes_from_a_thread, calls_a_tool, lists])
def test_endless_data_meets_a_limit_and_is_let_go_before_the_next_scenario(run, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DATA_BYTES", 10 * 2**20)
    monkeypatch.setattr(limits, "_MOST_GARBAGE", 5 * 2**20)
    worlds = []

    async def remembered(world, runtime):
        worlds.append(weakref.ref(world))
        await one_turn(world, runtime)

    result = judge(driver(run), remembered)
    assert (result["verdict"], "more than 10 MiB" in result["message"]) == ("violated", True)
    run_once(lambda self, prompt: None)
    assert worlds[0]() is None


def test_to_read_one_value_often_meets_no_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DATA_BYTES", 2 * 2**20)

    async def run(self, prompt):
        await self.world.store.put("key", bytes(2**20))
        return [len(await self.world.store.get("key")) for _ in range(5)]

    assert run_once(run)[0] == [2**20] * 5


def test_endless_history_meets_a_limit_and_text_that_quotes_messages_does_not(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGES", 20)
    assert "more than 20 messages" in judge(driver(asks_for_ever), one_turn)["message"]
    quoting = driver(lambda self, prompt: ask(self, '{"role": "user"}' * 30))
    assert judge(quoting, one_turn)["verdict"] == "passed"
