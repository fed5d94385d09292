"""Each case of the specialised suites, and not only each contract, is violated by some mutant."""

import pytest

import mutants
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge

MUTANTS = mutants.everything().values()


def cases_that_nothing_violates(suite, name):
    """A case that a mutant names is checked in `test_mutants.py`. The others meet the contract's mutants."""
    contract = suite.contracts[name]
    left = [case for case in contract.cases if not any(f"{name}[{case}]" in one.catches for one in MUTANTS)]
    for mutant in MUTANTS:
        if left and any(caught.partition("[")[0] == name for caught in mutant.catches):
            with mutant.drivers() as drivers:
                judge = Judge(mutant.pick(drivers, suite, contract))
                left = [case for case in left if judge.judge(suite, contract, case)["verdict"] != "violated"]
    return [f"{name}[{case}]" for case in left]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hold", "host", "host_core", "launch", "rooms", "verbs"])
def test_every_case_is_violated_by_a_mutant(name):
    suite = registry.suites()[name]
    assert [case for one in suite.contracts for case in cases_that_nothing_violates(suite, one)] == []
