"""Strands Agents in its main configurations, through what all the measured releases have in common."""

from __future__ import annotations

import os
from typing import Any

import pytest
from mcp.client.streamable_http import streamable_http_client
from strands import Agent, tool
from strands.agent.conversation_manager import SummarizingConversationManager
from strands.models import BedrockModel, Model
from strands.models.anthropic import AnthropicModel
from strands.models.openai import OpenAIModel
from strands.models.openai_responses import OpenAIResponsesModel
from strands.session import FileSessionManager
from strands.tools.mcp import MCPClient

from pytest_agentcontracts import TurnDriver

BEDROCK, CHAT, RESPONSES = "bedrock-converse", "openai-chat", "openai-responses"
USUAL = {"streaming", "sessions", "durable", "compaction"}

CONFIGURATIONS: dict[str, tuple[str, set[str], dict[str, Any]]] = {
    "bedrock": (BEDROCK, USUAL, {}),
    "anthropic": ("anthropic-messages", USUAL, {}),
    "chat": (CHAT, USUAL, {}),
    "responses": (RESPONSES, USUAL, {}),
    "litellm-gemini": ("gemini", USUAL, {}),
    "summarizing": (BEDROCK, USUAL, {"summarizes": True}),
    "mcp": (BEDROCK, USUAL | {"mcp"}, {}),
}


@pytest.mark.parametrize(("wire", "features", "options"), CONFIGURATIONS.values(), ids=list(CONFIGURATIONS))
class Driver(TurnDriver):
    options: dict[str, Any]
    max_attempts = 18  # on throttling: Strands' 6 attempts, each with its client's 3

    async def setup(self) -> None:
        url = self.world.url("mcp") if "mcp" in self.features else None
        tools = [tool(one.function) for one in self.world.tools]
        self.agent = Agent(
            model=self.model(),
            tools=[MCPClient(lambda: streamable_http_client(url))] if url else tools,
            conversation_manager=SummarizingConversationManager() if self.options.get("summarizes") else None,
            session_manager=FileSessionManager("chat", str(self.world.tmp_path)),
            callback_handler=None,
        )

    def model(self) -> Model:
        endpoint = self.world.provider
        client = {"base_url": endpoint.base_url, "api_key": endpoint.api_key}
        if self.wire == BEDROCK:
            return BedrockModel(
                model_id=endpoint.model, endpoint_url=endpoint.base_url, region_name="us-east-1"
            )
        if self.wire == "anthropic-messages":
            return AnthropicModel(client_args=client, model_id=endpoint.model, max_tokens=4096)
        if self.wire == "gemini":
            os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or its import asks GitHub for prices
            from strands.models.litellm import LiteLLMModel

            given = {"api_base": f"{endpoint.base_url}/v1beta", "api_key": endpoint.api_key}
            return LiteLLMModel(client_args=given, model_id=f"gemini/{endpoint.model}")
        kind = OpenAIModel if self.wire == CHAT else OpenAIResponsesModel
        return kind(client_args=client, model_id=endpoint.model)

    async def run(self, prompt: str) -> str:
        result = await self.agent.invoke_async(prompt)
        if result.stop_reason not in ("end_turn", "stop_sequence"):  # it reports limits and cancels that way
            raise RuntimeError(f"The agent stopped: {result.stop_reason}")
        return str(result)

    async def cancel(self) -> None:
        self.agent.cancel()
