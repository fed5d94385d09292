"""Faults are rules on points, for any fake."""

import pytest

from pytest_agentcontracts import (
    Fake,
    answer,
    attempt,
    contract,
    delay,
    error,
    fail,
    hold,
    lose_reply,
    meanwhile,
    operation,
    says,
    start,
)
from scenarios import driver, judge, passes


class Counter(Fake):
    name = "counter"
    value = 0

    @operation
    async def add(self, amount: int = 1) -> int:
        self.value += amount
        return self.value


async def adds(self, prompt):
    return await self.world.counter.add()


def adds_plainly(self, prompt):
    return self.world.counter.sync.add()


@pytest.mark.parametrize("run", [adds, adds_plainly])
@pytest.mark.parametrize(
    ("fault", "ending", "value", "time"),
    [
        (fail(), "raised ConnectionError: counter.add failed", 0, 0),
        (fail(KeyError("k")), "raised KeyError: 'k'", 0, 0),
        (lose_reply(), "raised ConnectionError: counter.add failed", 1, 0),
        (delay(9000), "returned 1", 1, 9000),
        (answer(7), "returned 7", 0, 0),
    ],
)
def test_each_fault(run, fault, ending, value, time):
    async def body(world, runtime):
        rule = world.inject("counter.add", fault)
        assert str(await attempt(runtime.run(""))) == ending
        assert (world[Counter].value, rule.fired[0].applied, round(world.now)) == (value, bool(value), time)

    passes(driver(run), body, fakes=[Counter])


@pytest.mark.parametrize("run", [adds, adds_plainly])
def test_a_held_operation_is_overtaken_until_it_is_released(run):
    async def body(world, runtime):
        rule = world.inject("counter.add", hold())
        first = start(runtime.run(""))
        await rule.reached()
        assert await runtime.run("") == 1
        rule.release()
        assert await first == 2

    passes(driver(run), body, fakes=[Counter])


def test_nth_times_and_meanwhile():
    async def body(world, runtime):
        world.inject("counter.*", meanwhile(lambda: setattr(world[Counter], "value", 100)), nth=2, times=2)
        assert [await runtime.run("") for _ in range(4)] == [1, 101, 101, 102]

    passes(driver(adds), body, fakes=[Counter])


def expects_an_error(world):
    with pytest.raises(KeyError):
        pass


@pytest.mark.parametrize(
    ("arrange", "verdict", "words"),
    [
        (lambda world: world.inject("store.put", fail()), "inconclusive", "never reached"),
        (lambda world: world.provider.script(error(500), says("Hi")), "inconclusive", "never made"),
        (lambda world: world.inject("store.putt", fail()), "error", "Did you mean 'store.put'?"),
        (lambda world: world.inject("store.put", fail), "error", "is no fault"),
        (lambda world: world.inject("counter.add", fail(), where=lambda e: 1 / 0), "error", "`where` raised"),
        (lambda world: world.provider.script("Hi"), "error", "is no script entry"),
        (lambda world: 1 / 0, "error", "The contract raised ZeroDivisionError"),
        (lambda world: pytest.fail("It is wrong."), "violated", "It is wrong."),
        (expects_an_error, "violated", "test_faults.py"),
        (lambda world: pytest.skip("It has no such thing."), "unsupported", "It has no such thing."),
        (lambda world: contract(needs="sessions"), "error", "write needs=['sessions']"),
    ],
)
def test_a_script_that_misses_is_no_pass(arrange, verdict, words):
    async def body(world, runtime):
        arrange(world)
        await attempt(runtime.run(""))

    result = judge(driver(adds), body, fakes=[Counter])
    assert (result["verdict"], words in result["message"]) == (verdict, True), result["message"]


def test_an_adapter_cannot_read_the_script():
    async def body(world, runtime):
        assert "has no operation 'value'" in str((await attempt(runtime.run(""))).error)

    passes(driver(lambda self, prompt: self.world.counter.value), body, fakes=[Counter])


def test_a_runtimes_text_stays_text():
    async def body(world, runtime):
        await runtime.run("")

    def run(self, prompt):
        raise RuntimeError("\x1b[2J\r\u202e\ud83d at 0x7f12345678 with sk-abcdefghijk")

    message = judge(driver(run), body)["message"]
    assert message.endswith(r"\x1b[2J\r\u202e\ud83d at <address> with <key>")
