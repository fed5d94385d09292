"""A slip in a contract is an error. It is neither a check that cannot fail nor the runtime's fault."""

import pytest

from pytest_agentcontracts import Fake, Suite, TurnDriver, TypedEvent, check, contract, expect, operation
from pytest_agentcontracts._engine.judge import Judge


class Echo(TurnDriver):
    async def run(self, prompt):
        return prompt


SLIPS = {
    "not-awaited": lambda world, runtime: check(runtime.run(""), expected="text", observed="none"),
    "not-called": lambda world, runtime: check(world.journal.requests, expected="some", observed="none"),
    "no-all": lambda world, runtime: check((n > 1 for n in [1]), expected="more", observed="one"),
    "compared": lambda world, runtime: expect(runtime.run("Hi")).equals("Hi"),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_what_has_no_value_yet_is_not_judged(slip):
    @contract()
    async def slipped(world, runtime):
        SLIPS[slip](world, runtime)

    result = Judge(Echo).judge(Suite("own", driver=TurnDriver, contracts=[slipped]), slipped, None)
    assert (result["verdict"], "Await it" in result["message"]) == ("error", True)


class Mailer(Fake):
    name = "mailer"

    @operation
    async def send(self, to):
        self.note("bounced", to)


def verdict_of(body):
    async def own(world, runtime):
        body(world)

    one = contract()(own)
    result = Judge(Echo).judge(Suite("own", driver=TurnDriver, contracts=[one], fakes=[Mailer]), one, None)
    return result["verdict"], result["message"]


CANNOT_FAIL = {
    "expect(False)": "checks nothing",
    "expect([1]).none": "checks nothing",
    "bool(expect(False))": "neither true nor false",
    "expect(world.journal.events('tools.call')).none()": "Did you mean 'tool.call'?",
    "expect(world.journal.events('tools.call')).count(1)": "Did you mean 'tool.call'?",
    "world.journal.events(('tool.call', 'stor.*'))": "'stor.*'",
    "world.journal.events('store.putt')": "Did you mean 'store.put'?",
    "expect(world.journal.tool_calls('chrage')).none()": "Did you mean 'charge'?",
}


@pytest.mark.parametrize("line", CANNOT_FAIL)
def test_a_check_that_cannot_fail_is_an_error(line):
    verdict, message = verdict_of(lambda world: eval(line, {"world": world, "expect": expect}))
    assert (verdict, CANNOT_FAIL[line] in message) == ("error", True)


def test_under_the_fixture_it_fails_the_test(pytester):
    tests = [
        f"def test_{n}(agent_world):\n    world = agent_world\n    {line}\n"
        for n, line in enumerate(CANNOT_FAIL)
    ]
    pytester.makepyfile("\n".join(["from pytest_agentcontracts import expect", *tests]))
    result = pytester.runpytest_subprocess("-p", "no:asyncio")
    result.assert_outcomes(failed=len(CANNOT_FAIL))
    assert all(words in result.stdout.str() for words in CANNOT_FAIL.values())


def test_what_could_have_happened_may_be_asked_for():
    def body(world):
        for point in ("mailer.send", "mailer.bounced", "runtime.crash", "store.*", "client.gave_up"):
            expect(world.journal.events(point)).none()
        later = expect(world.journal.tool_calls("refund"))
        world.tools.add(refund)
        later.none()
        if world.crashed:
            world.note("client.gave_up")

    def refund():
        pass

    assert verdict_of(body) == ("passed", "")
    assert verdict_of(lambda world: world.journal.events("mailer.sendd"))[0] == "error"


def test_a_count_says_what_happened():
    def body(world):
        world.note("tool.call", "clean_up(folder='logs')", name="clean_up", arguments={})
        expect(world.journal.tool_calls(), "tools run").none()

    assert verdict_of(body) == (
        "violated",
        "Expected: tools run: none\nObserved: clean_up(folder='logs') ran",
    )


def test_a_typed_event_is_the_journals_own_and_keeps_each_type():
    class Bounced(TypedEvent, point="mailer.bounced"):
        to: str

    class Mail(TypedEvent, point="mailer.*"):
        size: int

    def body(world):
        noted = world.note("mailer.bounced", to="ada", size=3)
        (bounced,), (mail,) = world.journal.events(Bounced), world.journal.events(Mail)
        assert bounced is mail is noted
        assert (bounced.to, mail.size, noted.data["to"]) == ("ada", 3, "ada")

    assert verdict_of(body) == ("passed", "")
    assert "is no Bounced" in verdict_of(lambda world: Bounced.of(world.note("other")))[1]


@pytest.mark.slow
def test_a_misspelt_import_or_fact_fails_mypy(tmp_path):
    from mypy import api

    source = (
        "from pytest_agentcontracts import Journal, TurnDriver, TurnDrivr\nJournal().tool_calls()[0].nmae\n"
    )
    (tmp_path / "adapter.py").write_text(source)
    errors = [line for line in api.run([str(tmp_path / "adapter.py")])[0].splitlines() if ": error:" in line]
    assert len(errors) == 2
    assert ("TurnDrivr" in errors[0], "nmae" in errors[1]) == (True, True)
