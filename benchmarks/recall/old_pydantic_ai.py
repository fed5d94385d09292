"""Pydantic AI at its default settings, through only what its releases before 2.0 have in common."""

from __future__ import annotations

from pydantic_ai import Agent

from pytest_agentcontracts import TurnDriver


class Chat(TurnDriver):
    async def run(self, prompt: str) -> str:
        agent = Agent(f"openai:{self.world.provider.model}", tools=[one.function for one in self.world.tools])
        return (await agent.run(prompt)).output


class StreamedAnthropic(TurnDriver):
    wire = "anthropic-messages"
    features = {"streaming", "usage"}
    tokens = 0, 0

    async def run(self, prompt: str) -> str:
        tools = [one.function for one in self.world.tools]
        async with Agent(f"anthropic:{self.world.provider.model}", tools=tools).run_stream(prompt) as result:
            output = await result.get_output()
        used = result.usage()
        self.tokens = self.tokens[0] + used.input_tokens, self.tokens[1] + used.output_tokens
        return output

    async def usage(self) -> tuple[int, int]:
        return self.tokens
