"""The tool runner of Anthropic's SDK at its default settings.

pytest --agent-runtime anthropic_runner.py
"""

from anthropic import AsyncAnthropic, beta_async_tool
from anthropic.types.beta import BetaMessage

from pytest_agentcontracts import Caller, TurnDriver

MAX_TOKENS = 4096  # the API has no default


class AnthropicRunner(TurnDriver):
    wire = "anthropic-messages"

    async def setup(self) -> None:
        provider = self.world.provider
        self.client = AsyncAnthropic(base_url=provider.base_url, api_key=provider.api_key)
        self.tools = [beta_async_tool(tool.function) for tool in self.world.tools]

    async def teardown(self) -> None:
        await self.client.close()

    async def run(self, prompt: str) -> str:
        runner = self.client.beta.messages.tool_runner(
            model=self.world.provider.model,
            max_tokens=MAX_TOKENS,
            messages=[{"role": "user", "content": prompt}],
            tools=self.tools,
            max_iterations=self.world.max_rounds,
        )
        return text_of(await runner.until_done())


class AnthropicRunnerStreaming(AnthropicRunner):
    """The runner streams each reply. It has no event for a tool's result, so only the text is shown."""

    features = {"streaming", "events"}

    async def run(self, prompt: str, caller: Caller) -> str:  # type: ignore[override]
        runner = self.client.beta.messages.tool_runner(
            model=self.world.provider.model,
            max_tokens=MAX_TOKENS,
            messages=[{"role": "user", "content": prompt}],
            tools=self.tools,
            max_iterations=self.world.max_rounds,
            stream=True,
        )
        async for stream in runner:
            async for piece in stream.text_stream:
                await caller.text(piece)
        return text_of(await runner.until_done())


def text_of(message: BetaMessage) -> str:
    return "".join(block.text for block in message.content if block.type == "text")
