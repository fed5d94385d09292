"""The adapter between the agent contracts and your runtime.

    pytest --agent-runtime plain.py

`Agent` stands in for your runtime, so that this file runs as it is. Like most first drafts, it breaks some
contracts. Delete it, and build your own runtime in `MyRuntime.setup`.
"""

import asyncio
import json
from collections.abc import Iterable
from typing import Any

import httpx

from pytest_agentcontracts import Tool, TurnDriver


class Agent:
    def __init__(self, http: httpx.AsyncClient, model: str, tools: Iterable[Tool], max_rounds: int) -> None:
        self.http, self.model, self.max_rounds = http, model, max_rounds
        self.tools = {tool.name: tool for tool in tools}

    async def answer(self, prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        for _ in range(self.max_rounds):
            reply = await self.ask(messages)
            if not reply.get("tool_calls"):
                return str(reply["content"] or "")
            messages.append(reply)
            for call in reply["tool_calls"]:
                result = await self.run_tool(call["function"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        raise RuntimeError(f"No answer after {self.max_rounds} rounds")

    async def ask(self, messages: list[Any]) -> Any:
        tools = [{"type": "function", "function": describe(tool)} for tool in self.tools.values()]
        body = {"model": self.model, "messages": messages, **({"tools": tools} if tools else {})}
        response = await self.http.post("chat/completions", json=body)
        for wait in (1, 2, 4):
            if response.status_code != 429 and response.status_code < 500:
                break
            await asyncio.sleep(wait)
            response = await self.http.post("chat/completions", json=body)
        return response.raise_for_status().json()["choices"][0]["message"]

    async def run_tool(self, function: dict[str, str]) -> str:
        try:
            return await self.tools[function["name"]].call(json.loads(function["arguments"]))
        except Exception as error:
            return f"Error: {error!r}"


def describe(tool: Tool) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


class MyRuntime(TurnDriver):
    """Only translate here. A retry or a fallback in this class would hide what your runtime does."""

    wire = "openai-chat"  # the API that your runtime speaks: docs/provider.md lists them
    features = ()  # each one that you declare, such as {"streaming", "sessions"}, turns more contracts on

    async def setup(self) -> None:
        """Give your runtime the scripted provider and tools in place of the real ones."""
        provider = self.world.provider
        headers = {"Authorization": f"Bearer {provider.api_key}"}
        self.http = httpx.AsyncClient(base_url=provider.base_url, headers=headers, timeout=120)
        self.agent = Agent(self.http, provider.model, self.world.tools, self.world.max_rounds)

    async def teardown(self) -> None:
        await self.http.aclose()

    async def run(self, prompt: str) -> str:
        """One turn. Return the final text, or raise if the turn failed."""
        return await self.agent.answer(prompt)
