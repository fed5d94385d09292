"""No false pass: each contract is violated by a runtime that has the mistake which it is about."""

import pytest

import mutants
from pytest_agentcontracts import _registry
from pytest_agentcontracts._judge import Judge

SUITES = _registry.suites()
MUTANTS = mutants.everything()


@pytest.mark.parametrize(
    ("name", "caught_by"), [(name, one) for name, mutant in MUTANTS.items() for one in mutant.catches]
)
def test_the_contract_catches_the_mutant(name, caught_by):
    contract_id, _, case = caught_by.removesuffix("]").partition("[")
    suite = SUITES[contract_id.partition(".")[0]]
    contract = suite.contracts[contract_id]
    seen = {}
    with MUTANTS[name].drivers() as drivers:
        judge = Judge(MUTANTS[name].pick(drivers, suite, contract))
        for one in [case] if case else list(contract.cases) or [None]:
            result = judge.judge(suite, contract, one)
            seen[one] = result["verdict"], result["message"]
            if result["verdict"] == "violated":
                break
    verdicts = {verdict for verdict, _ in seen.values()}
    assert "violated" in verdicts, seen
    assert "error" not in verdicts, seen


@pytest.mark.parametrize("suite", SUITES)
def test_every_contract_has_a_mutant(suite):
    caught = {one.partition("[")[0] for mutant in MUTANTS.values() for one in mutant.catches}
    assert sorted(set(SUITES[suite].contracts) - caught) == []
