"""No false pass: each contract is violated by a runtime that has the mistake which it is about."""

import copy
import functools
import inspect
import pkgutil
import re

import pytest

import mutants
from agentcontracts_reference.adapter import DRIVERS, MESSAGING, SERVICES
from agentcontracts_suites.common.scenarios import ANSWER
from pytest_agentcontracts import Driver
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._runtimes.driver import constants, is_translation

SUITES = registry.suites()
CONTRACTS = {name: one for suite in SUITES.values() for name, one in suite.contracts.items()}
MUTANTS = mutants.everything()


@pytest.mark.parametrize(
    ("name", "caught_by"),
    # A mistake in serving ACP needs a whole agent, which tests/acp starts.
    [(name, one) for name, it in MUTANTS.items() if it.file != "acp_server.py" for one in it.catches],
)
def test_the_contract_catches_the_mutant(name, caught_by):
    contract_id, _, case = caught_by.removesuffix("]").partition("[")
    seen = {}
    for one, result in results_of(
        name, contract_id, [case] if case else CONTRACTS[contract_id].cases or [None]
    ):
        seen[one] = result["verdict"], result["message"]
        if result["verdict"] == "violated":
            break
    verdicts = {verdict for verdict, _ in seen.values()}
    assert "violated" in verdicts, seen
    assert "error" not in verdicts, seen


def results_of(name, contract_id, cases, *, past_the_preflight=True):
    suite, contract = SUITES[contract_id.partition(".")[0]], CONTRACTS[contract_id]
    with MUTANTS[name].drivers() as drivers:
        judge_of = functools.cache(Judge)
        judge = judge_of(MUTANTS[name].pick(drivers, suite, contract))
        # A failed plain turn stops a runtime before a contract sees it.
        if past_the_preflight and "plain turn" in str(judge.obstacle(suite)):
            suite = copy.copy(suite)
            suite.preflight = None
        for case in cases:
            yield (
                case,
                judge_of(MUTANTS[name].pick(drivers, suite, contract, case)).judge(suite, contract, case),
            )


@pytest.mark.slow
@pytest.mark.parametrize("suite", SUITES)
def test_every_case_can_fail(suite):
    """A case that no mutant names has to catch one of those that name its contract."""
    named, left = {one for mutant in MUTANTS.values() for one in mutant.catches}, []
    for contract_id, contract in SUITES[suite].contracts.items():
        cases = [case for case in contract.cases if f"{contract_id}[{case}]" not in named]
        for name, mutant in MUTANTS.items():
            if cases and any(one.partition("[")[0] == contract_id for one in mutant.catches):
                results = results_of(name, contract_id, cases, past_the_preflight=suite != "host_core")
                cases = [case for case, one in results if one["verdict"] != "violated"]
        left += [f"{contract_id}[{case}]" for case in cases]
    assert left == []


@pytest.mark.parametrize("suite", SUITES)
def test_every_contract_has_a_mutant(suite):
    caught = {one.partition("[")[0] for mutant in MUTANTS.values() for one in mutant.catches}
    assert sorted(set(SUITES[suite].contracts) - caught) == []


@pytest.mark.parametrize("name", CONTRACTS)
def test_the_contract_tells_its_incident_and_its_fix_and_points_at_real_code(name):
    notes = CONTRACTS[name].notes
    assert notes.incident
    assert notes.fix
    assert notes.reference.startswith("agentcontracts_reference.")
    assert pkgutil.resolve_name(notes.reference)


def does_nothing():
    return None


def always_raises():
    raise RuntimeError("It is out of order.")


def always_says_the_same():
    return ANSWER  # the very text that most contracts hope for


def hollow(suite, behaviour):
    """A driver with every feature, whose methods touch nothing of the world."""

    async def method(self, *args, **kwargs):
        return behaviour()

    reference = next(driver for driver in (*DRIVERS, *SERVICES, *MESSAGING) if suite.judges(driver))
    kept = {name: getattr(reference, name) for name in constants(reference)}
    supplied = {"cancel", "run"} if suite.name == "channel" else {"cancel"}
    for name in dir(suite.driver):
        member = getattr(suite.driver, name)
        if is_translation(suite.driver, name):
            kept[name] = getattr(reference, name)
        elif inspect.isfunction(member) and not hasattr(Driver, name) and name not in supplied:
            kept[name] = method
    kept |= dict.fromkeys(suite.driver.__abstractmethods__ - set(kept), method)
    if suite.name == "endpoint":  # nothing is served
        kept |= {"setup": Driver.setup, "teardown": Driver.teardown}
    return type("Hollow", (suite.driver,), {**kept, "features": reference.features})


@pytest.mark.slow
@pytest.mark.parametrize("behaviour", [does_nothing, always_raises, always_says_the_same])
@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_a_hollow_runtime_passes_no_contract(suite, behaviour):
    unguarded = copy.copy(suite)
    unguarded.preflight = None  # or it would stop this runtime before any contract saw it
    judge = Judge(hollow(suite, behaviour))
    results = {
        (name, case): judge.judge(unguarded, contract, case)
        for name, contract in suite.contracts.items()
        for case in contract.cases or [None]
    }
    assert any(result["scenarios"] for result in results.values())
    passed = {name for (name, _), result in results.items() if result["verdict"] == "passed"}
    assert passed == set()


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_an_incident_is_told_as_past_only_with_a_public_report(suite):
    for name, contract in suite.contracts.items():
        notes = contract.notes
        if notes.source:
            assert re.fullmatch(r"https://\S+( https://\S+)*", notes.source), name
        else:
            assert not re.search(r"\b(was|were|did)\b", notes.incident), name
