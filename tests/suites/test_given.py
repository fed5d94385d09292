"""`@given` tests on `agent_world`, with the exported strategies."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "exploration.md").read_text(encoding="utf-8")
HEAD = """
import httpx, pytest
from hypothesis import HealthCheck, given, settings
from agentcontracts_suites.strategies import conversations, faults_at
from pytest_agentcontracts import expect

quickly = settings(
    deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
"""
PROJECT = """
import httpx
from agentcontracts_reference import agent, provider, tools
from pytest_agentcontracts._http import endpoint

given_to_all = {'api_key': endpoint.API_KEY, 'model': 'any'}

class Memory(dict):
    async def get(self, key): return super().get(key)
    async def put(self, key, value): self[key] = value

def Agent(url, given):
    model = provider.Provider(client=httpx.AsyncClient(), base_url=url, wire='openai-chat', **given_to_all)
    own = [tools.Tool(one.name, one.description, one.parameters, one.call) for one in given]
    return agent.Agent(model, Memory(), own)
"""


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("CI", "1")  # under which Hypothesis draws the same each time

    def run(text):
        pytester.makepyfile(text)
        return pytester.runpytest_subprocess("-p", "no:cacheprovider")

    return run


def test_the_example_in_the_docs_passes(run, pytester):
    pytester.makepyfile(my_project=PROJECT)
    run(re.findall(r"```python\n(.*?)```", PAGE, flags=re.DOTALL)[-1]).assert_outcomes(passed=1)


def test_each_example_has_a_new_world_and_a_failure_is_shrunk_and_shown_with_its_timeline(run):
    result = run(f"""{HEAD}
@quickly
@given(faults_at("tool.call"))
def test_retries_blindly(agent_world, fault):
    assert not agent_world.journal.tool_calls()
    agent_world.inject("tool.call", fault)
    [charge] = [tool for tool in agent_world.tools if tool.name == "charge"]
    try:
        charge.call_sync({{"cents": 5}})
    except Exception:
        charge.call_sync({{"cents": 5}})
    expect([run for run in agent_world.journal.tool_calls() if run.applied], "charges").count(1)

@pytest.fixture
def agent(agent_world):
    return agent_world.provider

@quickly
@given(conversations())
def test_through_a_fixture(agent, conversation): ...
""")
    result.assert_outcomes(failed=1, errors=1)
    result.stdout.fnmatch_lines_random(
        ["*tool.call*charge(cents=5)*", "*no other fixture can use its `provider`*"]
    )
