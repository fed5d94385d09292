"""A sub-agent may work in the background, and report in a later message."""

import asyncio

import pytest

from agentcontracts_reference.adapter.turn import build_agent
from agentcontracts_reference.agent import Agent
from agentcontracts_reference.helpers import helper_tool
from agentcontracts_reference.tools import Tool
from pytest_agentcontracts import TurnDriver
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge

TURN = registry.suites()["turn"]
TITLES = [
    "helper_reports_to_its_parent",
    "helper_failure_is_not_success[refused]",
    "helper_failure_is_not_success[provider-error]",
    "parent_outlives_its_helper[cut-off]",
]


class StartsATurn(TurnDriver):
    """The report, which quotes the task, starts a turn of the parent's."""

    features = {"sessions", "delegation"}
    delegate_tool = "start_helper"

    async def setup(self):
        plain = build_agent(self.world, self.wire, stream=False)
        tools = plain.toolbox.tools
        inline = helper_tool(lambda store: Agent(plain.provider, store, tools))
        self.tasks, self.inbox = [], []

        async def work(arguments):
            try:
                report = await inline.run(arguments)
            except Exception as error:
                report = self.failure(error)
            await self.deliver(f"The task '{arguments['task']}' is over: {report}")

        async def begin(arguments):
            self.tasks.append(asyncio.create_task(work(arguments)))
            return "Started."

        tool = Tool(inline.name, inline.description, inline.parameters, begin)
        self.agent = Agent(plain.provider, plain.store, [*tools, tool])

    def failure(self, error):
        return f"It failed: {error}"

    async def deliver(self, message):
        await self.agent.run(message)

    async def run(self, prompt):
        news, self.inbox = self.inbox, []
        return await self.agent.run("\n".join([*news, prompt]))


class WaitsForTheNextPrompt(StartsATurn):
    async def deliver(self, message):
        self.inbox.append(message)


class HidesTheFailure(StartsATurn):
    def failure(self, error):
        return ""


class NeverReports(StartsATurn):
    async def deliver(self, message):
        pass


@pytest.mark.parametrize(
    ("design", "violated"),
    [(StartsATurn, []), (WaitsForTheNextPrompt, []), (HidesTheFailure, TITLES[1:]), (NeverReports, TITLES)],
)
def test_the_parent_has_to_be_told_but_not_in_the_calls_result(design, violated):
    judge, verdicts = Judge(design), {}
    for title in TITLES:
        name, _, case = title.removesuffix("]").partition("[")
        verdicts[title] = judge.judge(TURN, TURN.contracts[f"turn.{name}"], case or None)["verdict"]
    assert verdicts == {title: "violated" if title in violated else "passed" for title in TITLES}
