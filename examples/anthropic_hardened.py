"""Anthropic's tool runner with the SDK's own means of removing violations.

    pytest --agent-runtime anthropic_hardened.py

The runner has few settings. It takes a middleware, and it yields each reply before it acts on it.
"""

from typing import Any

from anthropic import APIRequest, AsyncAnthropic, AsyncAPIResponse, AsyncCallNext, beta_async_tool
from anthropic.types.beta import BetaMessage

from pytest_agentcontracts import Caller, TurnDriver

MAX_TOKENS = 4096  # the API has no default
LONGEST_WAIT = 600


async def refuse_long_waits(request: APIRequest, call_next: AsyncCallNext) -> AsyncAPIResponse[Any]:
    """turn.absurd_retry_after_is_not_slept"""
    response = await call_next(request)
    hint = response.headers.get("retry-after", "")
    if hint.isdigit() and int(hint) > LONGEST_WAIT:
        response.headers["x-should-retry"] = "false"
    return response


def require_finished(message: BetaMessage) -> None:
    """stream.cut_stream_is_not_success, turn.cut_off_answer_is_not_complete,
    turn.empty_reply_is_not_an_answer
    """
    if message.stop_reason not in ("end_turn", "tool_use", "pause_turn"):
        raise RuntimeError(f"The reply stopped short: {message.stop_reason}")
    if not message.content:
        raise RuntimeError("The reply is empty")


class AnthropicRunnerHardened(TurnDriver):
    wire = "anthropic-messages"
    features = {"streaming", "events"}

    async def setup(self) -> None:
        provider = self.world.provider
        self.client = AsyncAnthropic(
            base_url=provider.base_url, api_key=provider.api_key, middleware=[refuse_long_waits]
        )
        self.tools = [beta_async_tool(tool.function) for tool in self.world.tools]

    async def teardown(self) -> None:
        await self.client.close()

    async def run(self, prompt: str, caller: Caller) -> str:
        runner = self.client.beta.messages.tool_runner(
            model=self.world.provider.model,
            max_tokens=MAX_TOKENS,
            messages=[{"role": "user", "content": prompt}],
            tools=self.tools,
            max_iterations=self.world.max_rounds,
            stream=True,
        )
        try:
            async for stream in runner:
                async for piece in stream.text_stream:
                    await caller.text(piece)
                message = await stream.get_final_message()
                require_finished(message)
        finally:
            await runner.close()
        return "".join(block.text for block in message.content if block.type == "text")
