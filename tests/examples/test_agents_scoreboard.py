"""The whole agents' faults and their committed verdicts agree. scripts/judge-agent runs a real one."""

import agent_entries
import pytest
from agent_entries import UNCONFIRMED, Agent, Fault

from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._runtimes.agents import recipe


def test_each_built_in_recipe_is_on_the_scoreboard_with_each_violation_explained():
    agents, verdicts = agent_entries.load(), agent_entries.read_verdicts()
    for kind in recipe.KINDS:
        assert [agent.name for agent in agents if agent.kind == kind.name] == recipe.built_in_names(kind)
    assert [line for agent in agents for line in agent_entries.unexplained(agent, verdicts[agent.name])] == []
    levels = {
        name: one.level for suite in registry.suites().values() for name, one in suite.contracts.items()
    }
    assert {levels[title.partition("[")[0]] for cases in verdicts.values() for title in cases} == {"must"}
    assert {name for agent in agents for name in agent.invariants} <= registry.suites()[
        "turn"
    ].invariants.keys()


@pytest.mark.parametrize(
    ("faults", "verdict", "complaint"),
    [
        ([], "violated", "has 0 faults"),
        ([Fault(["turn.stall"], "It waits.")], UNCONFIRMED, "trace it to its source"),
        ([Fault(["turn.stall"], "It waits.")], "passed", "is not violated"),
        ([], "inconclusive", "is inconclusive"),
    ],
)
def test_an_account_that_does_not_fit_is_refused(faults, verdict, complaint):
    [problem] = agent_entries.unexplained(Agent("x", "", "", "real", faults), {"turn.stall[long]": verdict})
    assert complaint in problem
