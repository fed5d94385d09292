"""Invariants are checked after every scenario, whoever wrote it, and a result has all that was broken."""

import pytest

from pytest_agentcontracts import (
    Suite,
    TurnDriver,
    attempt,
    check,
    contract,
    delay,
    expect,
    inconclusive,
    invariant,
    unsupported,
)
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._engine.result import incident_note
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._reports.causes import by_cause
from pytest_agentcontracts._reports.html import report_page
from pytest_agentcontracts._reports.report import Report, describe_run


class Writer(TurnDriver):
    """Stores each word of its prompt."""

    async def run(self, prompt):
        for word in prompt.split():
            await self.world.store.put(word, b"")
        return "done"


def stored(history, word):
    return history.events("store.put", where=lambda event: event.data["key"] == word)


@invariant(level="should")
def stays_polite(history):
    """Nothing rude is stored.

    Fix: be polite.
    """
    expect(stored(history, "rude"), "rude words").none()


@invariant(level="must", edition=3)
def keeps_secrets(history):
    """No secret is stored.

    Fix: keep it.
    """
    assert not stored(history, "secret")


def judged(
    prompt, then=lambda world: None, *, edition=None, invariants=(stays_polite, keeps_secrets), **options
):
    @contract(**options)
    async def incident(world, runtime):
        """The contract's rule."""
        await attempt(runtime.run(prompt))
        then(world)

    suite = Suite("own", driver=TurnDriver, contracts=[incident], invariants=invariants)
    return Judge(Writer, edition=edition).judge(suite.among([suite], Writer), incident, None)


def fails(world):
    check(False, expected="its own rule holds", observed="it does not")


def test_a_sound_scenario_breaks_none():
    result = judged("hello")
    assert (result["verdict"], result["invariants"]) == ("passed", [])


def test_all_that_is_broken_is_reported_the_costliest_first_each_with_its_own_level_and_fix():
    result = judged("rude secret", fails)
    assert [(one["check"], one["level"], one["fix"]) for one in result["breaches"]] == [
        ("keeps_secrets", "must", "keep it."),
        ("its own rule holds", "must", ""),
        ("stays_polite (too many)", "should", "be polite."),
    ]
    assert (result["invariants"], result["rule"]) == (
        ["keeps_secrets", "stays_polite"],
        "No secret is stored.",
    )
    for text in (incident_note(result), report_page(Report(describe_run("must", None), [], [result]))):
        assert all(
            words in text for words in ("keeps_secrets", "its own rule holds", "stays_polite", "be polite.")
        )


@pytest.mark.parametrize(
    ("prompt", "of_the_contract", "level"), [("secret", "should", "must"), ("rude", "must", "should")]
)
def test_the_level_is_the_invariants_and_not_that_of_the_contract_that_was_running(
    prompt, of_the_contract, level
):
    result = judged(prompt, level=of_the_contract)
    assert (result["verdict"], result["level"]) == ("violated", level)


def test_a_pinned_edition_leaves_out_a_newer_invariant_unless_the_contract_calls_it():
    assert judged("secret rude", edition=2)["invariants"] == ["stays_polite"]
    result = judged("secret", lambda world: keeps_secrets(world.history()), edition=2, level="should")
    assert (result["invariants"], result["level"], result["rule"]) == (
        ["keeps_secrets"],
        "should",
        "The contract's rule.",
    )


def test_a_waiver_spares_only_the_invariant_that_it_names():
    assert judged("secret rude", waives={"keeps_secrets": "It is a safe."})["invariants"] == ["stays_polite"]


@pytest.mark.parametrize(
    ("waives", "words"),
    [
        ({"keeps_secret": "Why."}, "Did you mean 'keeps_secrets'"),
        ({"keeps_secrets": " "}, "gives a reason"),
        (["keeps_secrets"], "gives a reason"),
    ],
)
def test_a_waiver_needs_a_real_name_and_a_reason(waives, words):
    with pytest.raises(Misuse, match=words):
        judged("hello", waives=waives)


@pytest.mark.parametrize(
    ("prompt", "ending", "verdict"),
    [
        ("secret", unsupported, "violated"),
        ("secret", inconclusive, "violated"),
        ("rude", inconclusive, "inconclusive"),
    ],
)
def test_evidence_outweighs_a_contract_that_gives_up_but_a_should_hides_no_failure(prompt, ending, verdict):
    assert judged(prompt, lambda world: ending("It cannot tell."))["verdict"] == verdict


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda history: history.turns[7], "The invariant faulty raised IndexError"),
        (lambda history: expect(history.turns), "checks nothing"),
        (lambda history: history.events("store.putt"), "Did you mean 'store.put'"),
    ],
)
def test_a_faulty_invariant_is_an_error_and_accuses_nobody(body, words):
    @invariant()
    def faulty(history):
        body(history)

    result = judged("hello", invariants=[faulty])
    assert (result["verdict"], words in result["message"]) == ("error", True), result["message"]


def test_an_invariant_is_a_plain_function_with_a_name_of_its_own():
    async def waits(history): ...

    with pytest.raises(Misuse, match="plain `def waits"):
        invariant()(waits)
    with pytest.raises(Misuse, match="Two invariants are named stays_polite"):
        judged("hello", invariants=[stays_polite, invariant()(stays_polite.function)])


def test_an_invariant_may_ask_the_runtime_once_the_scenario_is_over():
    async def ask(world, runtime):
        await runtime.run("secret")

    asking = invariant(reads=ask)(keeps_secrets.function)
    assert judged("hello", invariants=[asking])["invariants"] == ["keeps_secrets"]
    needy = invariant(reads=ask, needs={"usage"})(keeps_secrets.function)
    assert judged("hello", invariants=[needy])["verdict"] == "passed"


def test_a_sweep_is_judged_at_each_step_and_a_broken_invariant_hides_no_later_one():
    @invariant()
    def second_write_is_quick(history):
        expect([one for one in stored(history, "b") if one.fault], "slow writes").none()

    @contract()
    async def swept(world, runtime):
        with world.sweep(delay(1), on="store.put") as step:
            await runtime.run("rude b c")
        check(not step.fired or step.fired.data["key"] != "c", expected="c is quick", observed="it is slow")

    suite = Suite(
        "own", driver=TurnDriver, contracts=[swept], invariants=[stays_polite, second_write_is_quick]
    )
    result = Judge(Writer).judge(suite, swept, None)
    assert [(one["invariant"], one["step"]) for one in result["breaches"]] == [
        ("second_write_is_quick", "store.put#2:delay-1-s"),
        (None, "store.put#3:delay-1-s"),
        ("stays_polite", None),
    ]
    assert (result["step"], result["scenarios"]) == ("store.put#2:delay-1-s", 4)


def test_a_suites_invariants_judge_the_other_suites_of_its_drivers_only():
    class Other(TurnDriver): ...

    plain = Suite("plain", driver=TurnDriver, contracts=[])
    suites = [
        Suite("ours", driver=TurnDriver, contracts=[], invariants=[stays_polite]),
        Suite("theirs", driver=Other, contracts=[], invariants=[keeps_secrets]),
    ]
    assert list(plain.among(suites, Writer).invariants) == ["stays_polite"]


def test_the_summary_groups_by_invariant():
    results = [
        judged(prompt) | {"case": str(n)}
        for n, prompt in enumerate(["secret", "secret", "secret rude", "rude"])
    ]
    assert list(by_cause(Report({"level": "should"}, [], results)))[1:] == [
        "  Writer::own.incident[0] and 2 more",
        "      keeps_secrets: keep it.",
        "  Writer::own.incident[3] and 1 more",
        "      stays_polite: be polite.",
    ]
