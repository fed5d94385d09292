"""No case runs without end, whatever its runtime does."""

import pytest

from pytest_agentcontracts import attempt, fail
from pytest_agentcontracts._clock import managed
from pytest_agentcontracts._engine import scenario
from pytest_agentcontracts._kernel.timeouts import Timeouts
from pytest_agentcontracts._runtimes.child.children import GUARD
from pytest_agentcontracts._runtimes.lives import Lives
from scenarios import driver, judge, passes


def writes(count):
    def run(self, prompt):
        for _ in range(count):
            managed.real_sleep(0.02)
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


@pytest.mark.parametrize(
    ("owner", "name"),
    [(GUARD, "close"), (scenario, "take_readings"), (Lives, "close")],
    ids=["setting up", "judging", "taking down"],
)
def test_the_limit_may_run_out_in_the_harness_own_work(monkeypatch, owner, name):
    """That work is finished, and the steps that were never played do not count as passed."""
    usual, begun, finished, first_step = getattr(owner, name), [], [], None

    def slow_in_the_first_step(*arguments):
        begun.append(name)
        until = managed.real_monotonic() + (1.2 if len(begun) == first_step else 0)
        while managed.real_monotonic() < until:
            pass
        finished.append(name)
        return usual(*arguments)

    monkeypatch.setattr(owner, name, slow_in_the_first_step)
    steps = passes(writes(3), one_turn)["scenarios"] - 1
    first_step = 2 * len(begun) - steps + 1
    result = judge(writes(3), one_turn, timeouts=Timeouts(case=0.6))
    assert (result["verdict"], finished) == ("inconclusive", begun), result["message"]
    assert "--agent-case-limit" in result["message"]


@pytest.mark.parametrize(
    "timeouts",
    [Timeouts(step=0.2), Timeouts(step=0.2, case=0.05), Timeouts(real_clock=True, real=0.2)],
    ids=["spinning", "past the limit", "on the real clock"],
)
def test_a_contract_that_never_waits_is_stopped(timeouts):
    async def spins(world, runtime):
        while True:
            pass

    assert judge(writes(1), spins, timeouts=timeouts)["verdict"] in ("inconclusive", "unsupported")


def test_a_raised_limit_raises_that_on_a_case():
    assert [one.stretched().case for one in (Timeouts(step=1), Timeouts(real=300))] == [120, 1200]
