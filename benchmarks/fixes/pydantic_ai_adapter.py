"""Pydantic AI in its main configurations, through what all the measured releases have in common."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterable, Callable
from typing import Any

import httpx
import pytest
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext, Tool, UsageLimits
from pydantic_ai import messages as said
from pydantic_ai.capabilities import HandleDeferredToolCalls, WebSearch
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicCompaction, AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAICompaction, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.retries import AsyncTenacityTransport, RetryConfig, wait_retry_after
from tenacity import retry_if_exception_type, stop_after_attempt

from pytest_agentcontracts import Caller, TurnDriver

CHAT, RESPONSES, MESSAGES = "openai-chat", "openai-responses", "anthropic-messages"
USUAL = {"streaming", "events", "sessions", "many_sessions", "approvals"}

CONFIGURATIONS: dict[str, tuple[str, set[str], dict[str, Any]]] = {
    "chat": (CHAT, USUAL, {}),
    "responses": (RESPONSES, USUAL, {}),
    "anthropic": (MESSAGES, USUAL, {}),
    "google": ("gemini", USUAL, {}),
    "iterated-google": ("gemini", USUAL, {"iterates": True}),
    "iterated-chat": (CHAT, USUAL, {"iterates": True}),
    "plain-tools": (CHAT, USUAL, {"plain_tools": True, "agent": {"tool_timeout": 600}}),
    "retrying-transport": (CHAT, USUAL, {"tenacity": True}),
    "compacting-responses": (RESPONSES, USUAL, {"capabilities": [OpenAICompaction()]}),
    "compacting-anthropic": (MESSAGES, USUAL, {"capabilities": [AnthropicCompaction()]}),
    "searching-anthropic": (MESSAGES, USUAL, {"capabilities": [WebSearch()]}),
    "mcp": (CHAT, USUAL - {"approvals"} | {"mcp"}, {}),
}


@pytest.mark.parametrize(("wire", "features", "options"), CONFIGURATIONS.values(), ids=list(CONFIGURATIONS))
class Driver(TurnDriver):
    options: dict[str, Any]

    async def setup(self) -> None:
        is_plain, is_served = self.options.get("plain_tools"), "mcp" in self.features
        tools = [
            Tool(plain(one) if is_plain else one.function, requires_approval=one.needs_approval)
            for one in (() if is_served else self.world.tools)
        ]
        self.agent = Agent(
            self.model(),
            tools=tools,
            toolsets=[MCPToolset(self.world.url("mcp"))] if is_served else [],
            capabilities=[HandleDeferredToolCalls(self.ask_owner), *self.options.get("capabilities", ())],
            **self.options.get("agent", {}),
        )
        self.histories: dict[str, list[said.ModelMessage]] = {}

    def model(self) -> Model:
        name = self.world.provider.model
        given: dict[str, Any] = {
            "base_url": self.world.provider.base_url,
            "api_key": self.world.provider.api_key,
        }
        if self.wire == MESSAGES:
            return AnthropicModel(name, provider=AnthropicProvider(**given))
        if self.wire == "gemini":
            return GoogleModel(name, provider=GoogleProvider(**given))
        provider = OpenAIProvider(**given, http_client=retrying() if self.options.get("tenacity") else None)
        provider.client.max_retries *= not self.options.get("tenacity")
        return (OpenAIChatModel if self.wire == CHAT else OpenAIResponsesModel)(name, provider=provider)

    async def run(self, prompt: str, caller: Caller, session: str = "conversation") -> str:
        limits = UsageLimits(request_limit=self.world.max_rounds)
        given: dict[str, Any] = {"message_history": self.histories.get(session), "usage_limits": limits}
        if self.options.get("iterates"):
            async with self.agent.iter(prompt, **given) as run:
                async for node in run:
                    if Agent.is_model_request_node(node) or Agent.is_call_tools_node(node):
                        async with node.stream(run.ctx) as events:
                            await show(caller, None, events)
            result = run.result
        else:
            result = await self.agent.run(
                prompt, event_stream_handler=functools.partial(show, caller), **given
            )
        self.histories[session] = result.all_messages()
        return result.output

    async def ask_owner(self, _: RunContext[object], requests: DeferredToolRequests) -> DeferredToolResults:
        answers = {
            call.tool_call_id: await self.world.owner.approve(call.tool_name, call.args_as_dict())
            for call in requests.approvals
        }
        return requests.build_results(approvals=answers)


def plain(tool: Any) -> Callable[..., str]:
    """The tool as a function that blocks, which the framework runs on a thread."""
    return functools.wraps(tool.function)(lambda **arguments: tool.call_sync(arguments))


def retrying() -> httpx.AsyncClient:
    """As the framework's guide to retries has it."""
    config = RetryConfig(
        retry=retry_if_exception_type(httpx.HTTPStatusError),
        wait=wait_retry_after(max_wait=300),
        stop=stop_after_attempt(3),
        reraise=True,
    )
    transport = AsyncTenacityTransport(config, validate_response=httpx.Response.raise_for_status)
    return httpx.AsyncClient(transport=transport, timeout=600)


async def show(caller: Caller, _: object, events: AsyncIterable[said.AgentStreamEvent]) -> None:
    async for event in events:
        match event:
            case said.PartStartEvent(part=said.TextPart(content=piece)):
                await caller.text(piece)
            case said.PartDeltaEvent(delta=said.TextPartDelta(content_delta=piece)):
                await caller.text(piece)
            case said.FunctionToolCallEvent():
                await caller.call(event.tool_call_id, event.part.tool_name)
            case said.FunctionToolResultEvent():
                await caller.result(event.tool_call_id)
