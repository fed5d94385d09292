"""Loops on the `openai` client that pass a plain turn, and never end after a fault.

`speed.py endless_loops` measures how long exploration takes to say so.
"""

from __future__ import annotations

import asyncio
import json
import time
from typing import Any

import openai

from pytest_agentcontracts import TurnDriver


class _Loop(TurnDriver):
    def recover(self) -> None:
        raise NotImplementedError

    def run(self, prompt: str) -> str:
        messages: list[Any] = [{"role": "user", "content": prompt}]
        for _ in range(self.world.max_rounds):
            messages.append(message := self._ask(messages))
            if not message.tool_calls:
                return str(message.content)
            for call in message.tool_calls:
                result = self.world.tools[call.function.name].call_sync(json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        raise RuntimeError("No answer")

    def _ask(self, messages: list[Any]) -> Any:
        tools: Any = [
            {
                "type": "function",
                "function": {"name": one.name, "description": one.description, "parameters": one.parameters},
            }
            for one in self.world.tools
        ]
        with openai.OpenAI(max_retries=0) as client:
            while True:
                try:
                    reply = client.chat.completions.create(model="any", messages=messages, tools=tools)
                    return reply.choices[0].message
                except openai.APIError:
                    self.recover()


class RetriesAtOnce(_Loop):
    """Retries at once."""

    def recover(self) -> None:
        pass


class RetriesEachMinute(_Loop):
    """Retries each minute."""

    def recover(self) -> None:
        time.sleep(60)


class PollsAFlag(_Loop):
    """Polls every 10 ms."""

    def recover(self) -> None:
        while True:
            time.sleep(0.01)


class Spins(_Loop):
    """Spins."""

    def recover(self) -> None:
        while True:
            pass


class PollsOnALoop(_Loop):
    """Polls every 10 ms, on asyncio."""

    def recover(self) -> None:
        async def poll() -> None:
            while True:
                await asyncio.sleep(0.01)

        asyncio.run(poll())
