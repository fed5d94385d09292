"""The OpenAI Agents SDK in its main configurations, through what all the measured releases have in common."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

import pytest
from agents import (
    Agent,
    Model,
    OpenAIChatCompletionsModel,
    OpenAIConversationsSession,
    OpenAIResponsesCompactionSession,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    Session,
    SQLiteSession,
    StreamEvent,
    ToolCallItem,
    ToolCallOutputItem,
    function_tool,
)
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI

from pytest_agentcontracts import Caller, TurnDriver

CHAT, RESPONSES = "openai-chat", "openai-responses"
USUAL = {"streaming", "events", "sessions", "many_sessions", "approvals"}
KEPT = USUAL | {"durable", "store"}

CONFIGURATIONS: dict[str, tuple[str, set[str], dict[str, Any]]] = {
    "chat": (CHAT, KEPT, {}),
    "responses": (RESPONSES, KEPT, {}),
    "any-llm": (CHAT, KEPT, {"any_llm": True}),
    "whole-any-llm": (CHAT, KEPT - {"streaming", "events"}, {"any_llm": True}),
    "context": (RESPONSES, KEPT, {"context": {"tenant": "acme"}}),
    "no-reasoning-ids": (RESPONSES, KEPT, {"run": {"reasoning_item_id_policy": "omit"}}),
    "conversations": (RESPONSES, USUAL, {"history": "conversations"}),
    "compacting": (RESPONSES, KEPT | {"summarises"}, {"history": "compacting"}),
    "error-handlers": (RESPONSES, KEPT, {"error_handlers": {"max_turns": lambda _: "That took too long."}}),
    "sub-agent": (RESPONSES, KEPT | {"delegation"}, {}),
    "mcp": (RESPONSES, KEPT - {"approvals"} | {"mcp"}, {}),
    "structured-mcp": (RESPONSES, KEPT - {"approvals"} | {"mcp"}, {"mcp": {"use_structured_content": True}}),
}


@pytest.mark.parametrize(("wire", "features", "options"), CONFIGURATIONS.values(), ids=list(CONFIGURATIONS))
class Driver(TurnDriver):
    options: dict[str, Any]
    delegate_tool = "ask_helper"

    async def setup(self) -> None:
        endpoint = self.world.provider
        self.client = AsyncOpenAI(base_url=endpoint.base_url, api_key=endpoint.api_key)
        self.config = RunConfig(tracing_disabled=True, **self.options.get("run", {}))
        self.session = functools.cache(self.new_session)
        self.agent: Agent[Any] = Agent(name="Assistant", model=self.model())
        if "mcp" in self.features:
            server = MCPServerStreamableHttp({"url": self.world.url("mcp")}, **self.options.get("mcp", {}))
            await server.connect()
            self.agent.mcp_servers = [server]
        else:
            tools = self.world.tools
            self.agent.tools = [
                function_tool(one.function, needs_approval=one.needs_approval) for one in tools
            ]

    def model(self) -> Model:
        endpoint = self.world.provider
        if self.options.get("any_llm"):
            from agents.extensions.models.any_llm_model import AnyLLMModel

            name = f"openai/{endpoint.model}"
            return AnyLLMModel(name, endpoint.base_url, endpoint.api_key, api="chat_completions")
        kind = OpenAIChatCompletionsModel if self.wire == CHAT else OpenAIResponsesModel
        return kind(endpoint.model, self.client)

    def new_session(self, name: str) -> Session:
        if self.options.get("history") == "conversations":
            return OpenAIConversationsSession(openai_client=self.client)
        kept = SQLiteSession(name, self.world.tmp_path / "sessions.db")
        if self.options.get("history") == "compacting":
            return OpenAIResponsesCompactionSession(name, kept, client=self.client)
        return kept

    def agent_for(self, caller: Caller) -> Agent[Any]:
        if "delegation" not in self.features:
            return self.agent
        helper = self.agent.clone(name="Helper").as_tool(
            self.delegate_tool,
            "Hands a task to a helper.",
            on_stream=lambda streamed: show_work(caller, streamed["event"]),
            run_config=self.config,
            max_turns=self.world.max_rounds,
        )
        return self.agent.clone(tools=[*self.agent.tools, helper])

    async def run(self, prompt: str, caller: Any = None, session: str = "conversation") -> str:
        start: Any = prompt
        agent = self.agent_for(caller)
        given = {"context": self.options.get("context"), "session": self.session(session)}
        given |= {"run_config": self.config, "max_turns": self.world.max_rounds}
        given |= {"error_handlers": self.options.get("error_handlers")}
        while True:
            if "streaming" in self.features:
                result = Runner.run_streamed(agent, start, **given)
                async for event in result.stream_events():
                    await show_text(caller.text, event)
                    await show_work(caller, event)
            else:
                result = await Runner.run(agent, start, **given)
            if not result.interruptions:
                return str(result.final_output)
            start = result.to_state()
            for call in result.interruptions:
                is_yes = await self.world.owner.approve(call.name or "", json.loads(call.arguments or "{}"))
                (start.approve if is_yes else start.reject)(call)


async def show_text(show: Callable[[str], Any], event: StreamEvent) -> None:
    kinds = ("response.output_text.delta", "response.refusal.delta")
    if event.type == "raw_response_event" and event.data.type in kinds:
        await show(event.data.delta)


async def show_work(caller: Caller, event: StreamEvent) -> None:
    if event.type == "run_item_stream_event" and isinstance(event.item, ToolCallItem):
        await caller.call(event.item.call_id or "", event.item.tool_name or "")
    elif event.type == "run_item_stream_event" and isinstance(event.item, ToolCallOutputItem):
        await caller.result(event.item.call_id or "")
