"""Runs one ad hoc contract against one ad hoc driver."""

from pytest_agentcontracts import Contract, Suite, TurnDriver, contract
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.timeouts import Timeouts


def driver(run, **members):
    return type("AdHoc", (TurnDriver,), {"run": run, **members})


def judge(driver, body, *, timeouts=None, fakes=(), only=None):
    one = body if isinstance(body, Contract) else contract()(body)
    suite = Suite("adhoc", driver=driver, contracts=[one], fakes=fakes)
    return Judge(driver, timeouts or Timeouts()).judge(suite, one, None, only)


def passes(driver, body, **options):
    result = judge(driver, body, **options)
    assert result["verdict"] == "passed", result["message"]
    return result


def run_once(run, **members):
    """What `run` returns, and the virtual time at which it does."""
    seen = []

    async def one_turn(world, runtime):
        seen.extend([await runtime.run("go"), world.now])

    passes(driver(run, **members), one_turn)
    return seen[0], round(seen[1], 3)
