"""A slip in a contract is an error. It is neither a check that cannot fail nor the runtime's fault."""

import pytest

from pytest_agentcontracts import Suite, TurnDriver, check, contract, expect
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
