"""Pydantic AI with all that it has: a sub-agent, usage, a fallback, tools over MCP, and compaction.

pytest --agent-runtime pydantic_ai_equipped.py
"""

from typing import Any

import pytest
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext, Tool, UsageLimits
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks, ModelFallback, NativeCompaction
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset
from pydantic_ai.usage import RunUsage
from pydantic_ai_agent import PydanticAISession, questions_in

FEATURES = PydanticAISession.features | {"delegation", "usage", "fallback"}


@pytest.mark.parametrize(
    ("wire", "features"),
    [("openai-responses", FEATURES | {"compaction"}), ("anthropic-messages", FEATURES | {"mcp"})],
    ids=["responses", "mcp"],
)
class PydanticAIEquipped(PydanticAISession):
    delegate_tool = "ask_helper"

    def new_agent(self, *_: object, **__: object) -> Agent[Any, Any]:
        self.counts: list[tuple[RunUsage, int, int]] = []
        model, toolsets = self.model(self.world.provider), [self.toolset()]
        both = [ModelFallback(self.model(self.world.fallback)), NativeCompaction()]
        helper = Agent(
            model, toolsets=toolsets, capabilities=[*both, HandleDeferredToolCalls(self.ask_owner)]
        )

        async def ask_helper(context: RunContext[None], task: str) -> str:
            """Hands a task to a helper."""
            limits = UsageLimits(request_limit=context.usage.requests + self.world.max_rounds)
            return (await helper.run(task, usage=context.usage, usage_limits=limits)).output

        return Agent(
            model,
            tools=[ask_helper],
            toolsets=toolsets,
            capabilities=[*both, Hooks(before_run=self.count)],
            output_type=[str, DeferredToolRequests],
        )

    async def ask_owner(self, _: RunContext[Any], requests: DeferredToolRequests) -> DeferredToolResults:
        """A sub-agent runs within its parent's call, so it cannot pause."""
        ask = self.world.owner.approve
        answers = {one.id: await ask(one.name, one.arguments) for one in questions_in(requests)}
        return requests.build_results(approvals=answers)

    def model(self, endpoint: Any) -> Model:
        given = {"base_url": endpoint.base_url, "api_key": endpoint.api_key}
        if self.wire == "anthropic-messages":
            return AnthropicModel(endpoint.model, provider=AnthropicProvider(**given))
        return OpenAIResponsesModel(endpoint.model, provider=OpenAIProvider(**given))

    def toolset(self) -> AbstractToolset[Any]:
        tools = self.world.tools
        if "mcp" not in self.features:
            return FunctionToolset(
                [Tool(one.function, requires_approval=one.needs_approval) for one in tools]
            )
        served = MCPToolset(self.world.url("mcp"))
        return served.approval_required(lambda _, tool, __: tools[tool.name].needs_approval)

    async def count(self, context: RunContext[Any], /) -> None:
        """A run begins with what its conversation has used so far."""
        self.counts.append((context.usage, context.usage.input_tokens, context.usage.output_tokens))

    async def usage(self) -> tuple[int, int]:
        return (
            sum(used.input_tokens - before for used, before, _ in self.counts),
            sum(used.output_tokens - before for used, _, before in self.counts),
        )
