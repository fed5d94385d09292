"""The designs as real frameworks build them, on each wire that they speak."""

import agents
import openai
import pydantic_ai
from langchain.agents import create_agent, structured_output
from langchain_openai import ChatOpenAI
from pydantic_ai.capabilities import ToolSearch

from model.loops import Report
from pytest_agentcontracts import TurnDriver


class _Pydantic(TurnDriver):
    features = {"sessions"}
    options, messages = {}, None

    async def run(self, prompt):
        service = {"openai-chat": "openai-chat", "openai-responses": "openai-responses"}.get(
            self.wire, "anthropic"
        )
        tools = [one.function for one in self.world.tools]
        agent = pydantic_ai.Agent(f"{service}:{self.world.provider.model}", tools=tools, **self.options)
        limits = pydantic_ai.UsageLimits(request_limit=self.world.max_rounds)
        result = await agent.run(prompt, message_history=self.messages, usage_limits=limits)
        self.messages = result.all_messages()
        return result.output


def _pydantic(wire, **options):
    return type("Pydantic", (_Pydantic,), {"wire": wire, "options": options})


class _Agents(TurnDriver):
    wire = "openai-responses"
    features = {"sessions"}
    items = ()

    def agent(self, tools):
        return agents.Agent(name="Orders", tools=tools)

    async def run(self, prompt):
        models = agents.OpenAIProvider(openai_client=openai.AsyncOpenAI())
        config = agents.RunConfig(
            model=self.world.provider.model, model_provider=models, tracing_disabled=True
        )
        agent = self.agent([agents.function_tool(one.function) for one in self.world.tools])
        items = [*self.items, {"role": "user", "content": prompt}]
        result = await agents.Runner.run(agent, items, run_config=config, max_turns=self.world.max_rounds)
        self.items = result.to_input_list()
        return result.final_output


class AgentsHandoff(_Agents):
    def agent(self, tools):
        return agents.Agent(name="Triage", handoffs=[agents.Agent(name="Careers"), super().agent(tools)])


class AgentsAsTool(_Agents):
    def agent(self, tools):
        return agents.Agent(
            name="Lead", tools=[super().agent(tools).as_tool("orders_agent", "Handles orders.")]
        )


class AgentsNamespace(_Agents):
    def agent(self, tools):
        return super().agent(agents.tool_namespace(name="shop", description="The shop.", tools=tools))


class AgentsHostedSearch(_Agents):
    def agent(self, tools):
        deferred = [agents.function_tool(one.function, defer_loading=True) for one in self.world.tools]
        return super().agent([*deferred, agents.ToolSearchTool()])


class AgentsRequiredOnce(_Agents):
    def agent(self, tools):
        return super().agent(tools).clone(model_settings=agents.ModelSettings(tool_choice="required"))


class LangChainToolStrategy(TurnDriver):
    async def run(self, prompt):
        agent = create_agent(
            ChatOpenAI(model=self.world.provider.model),
            [one.function for one in self.world.tools],
            response_format=structured_output.ToolStrategy(Report),
        )
        state = await agent.ainvoke(
            {"messages": [("user", prompt)]}, {"recursion_limit": 2 * self.world.max_rounds}
        )
        return state["structured_response"]


def _by_name(context, queries, tools):
    return [tool.name for tool in tools if tool.name in queries]


_NATIVE = {"output_type": pydantic_ai.NativeOutput(Report)}
_SEARCH = {"capabilities": [ToolSearch(tools="all", strategy=_by_name)]}
DESIGNS = {
    "pydantic-output-tool-responses": _pydantic("openai-responses", output_type=Report),
    "pydantic-output-tool-anthropic": _pydantic("anthropic-messages", output_type=Report),
    "pydantic-native-output-chat": _pydantic("openai-chat", **_NATIVE),
    "pydantic-native-output-responses": _pydantic("openai-responses", **_NATIVE),
    "pydantic-prompted-output": _pydantic("openai-chat", output_type=pydantic_ai.PromptedOutput(Report)),
    "pydantic-search-chat": _pydantic("openai-chat", **_SEARCH),
    "pydantic-search-responses": _pydantic("openai-responses", **_SEARCH),
    "pydantic-search-anthropic": _pydantic("anthropic-messages", **_SEARCH),
    "agents-handoff": AgentsHandoff,
    "agents-as-tool": AgentsAsTool,
    "agents-namespace": AgentsNamespace,
    "agents-hosted-search": AgentsHostedSearch,
    "agents-required-once": AgentsRequiredOnce,
    "langchain-tool-strategy": LangChainToolStrategy,
}
