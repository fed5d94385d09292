"""The tool loop that people write by hand on the sync `openai` client.

    pytest --agent-runtime openai_loop.py

The loops stand in for your runtime. The drivers under them are the adapter.
"""

import json
from collections.abc import Iterable
from typing import Any

from openai import OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessage

from pytest_agentcontracts import Tool, TurnDriver


class Loop:
    """Ask the model, run its tools, ask again."""

    def __init__(self, client: OpenAI, model: str, tools: Iterable[Tool], max_rounds: int) -> None:
        self.client, self.model, self.max_rounds = client, model, max_rounds
        self.tools = {tool.name: tool for tool in tools}
        self.schemas: list[ChatCompletionFunctionToolParam] = [
            {
                "type": "function",
                "function": {"name": one.name, "description": one.description, "parameters": one.parameters},
            }
            for one in self.tools.values()
        ]

    def run(self, messages: list[Any], prompt: str) -> str:
        messages.append({"role": "user", "content": prompt})
        for _ in range(self.max_rounds):
            message = self.ask(messages)
            messages.append(message)
            if not message.tool_calls:
                return message.content or ""
            for call in message.tool_calls:
                assert call.type == "function"
                result = self.tools[call.function.name].call_sync(json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        raise RuntimeError(f"No answer after {self.max_rounds} rounds")

    def ask(self, messages: list[Any]) -> ChatCompletionMessage:
        reply = self.client.chat.completions.create(model=self.model, messages=messages, tools=self.schemas)
        return reply.choices[0].message


class StreamingLoop(Loop):
    def ask(self, messages: list[Any]) -> ChatCompletionMessage:
        with self.client.chat.completions.stream(
            model=self.model, messages=messages, tools=self.schemas
        ) as stream:
            return stream.get_final_completion().choices[0].message


class OpenAILoop(TurnDriver):
    def setup(self) -> None:
        provider = self.world.provider
        self.client = OpenAI(base_url=provider.base_url, api_key=provider.api_key)
        self.loop = Loop(self.client, provider.model, self.world.tools, self.world.max_rounds)

    def teardown(self) -> None:
        self.client.close()

    def run(self, prompt: str) -> str:
        return self.loop.run([], prompt)


class OpenAILoopSession(OpenAILoop):
    """Streams with the SDK's helper, and keeps the conversation in a list."""

    features = {"streaming", "sessions"}

    def setup(self) -> None:
        provider = self.world.provider
        self.client = OpenAI(base_url=provider.base_url, api_key=provider.api_key)
        self.loop = StreamingLoop(self.client, provider.model, self.world.tools, self.world.max_rounds)
        self.messages: list[Any] = []

    def run(self, prompt: str) -> str:
        return self.loop.run(self.messages, prompt)
