"""No case runs without end, whatever its runtime does."""

from pytest_agentcontracts import attempt, fail
from pytest_agentcontracts._clock.managed import real_sleep
from pytest_agentcontracts._kernel.timeouts import Timeouts
from scenarios import driver, judge


def writes(count):
    def run(self, prompt):
        for _ in range(count):
            real_sleep(0.02)
            self.world.store.sync.put("key", b"value")

    return driver(run)


async def one_turn(world, runtime):
    with world.sweep(fail(), on="store.put"):
        await attempt(runtime.run("go"))


def test_a_runtime_that_keeps_touching_the_world_is_stopped_and_told_where_it_was():
    result = judge(writes(10**9), one_turn, timeouts=Timeouts(case=0.3))
    assert (result["verdict"], result["scenarios"]) == ("inconclusive", 1)
    assert "was last at: store.put" in result["message"] and "--agent-case-limit" in result["message"]


def test_the_steps_of_a_sweep_share_the_limit():
    result = judge(writes(20), one_turn, timeouts=Timeouts(case=1))
    assert (result["verdict"], result["scenarios"] < 20) == ("inconclusive", True), result["message"]


def test_a_raised_limit_raises_that_on_a_case():
    assert [one.stretched().case for one in (Timeouts(step=1), Timeouts(real=300))] == [120, 1200]
