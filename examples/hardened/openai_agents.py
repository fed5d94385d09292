"""The OpenAI Agents SDK with the settings that remove violations. Each comment names what one removes.

pytest --agent-runtime openai_agents.py
"""

import json

from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelRetrySettings,
    ModelSettings,
    OpenAIProvider,
    RetryPolicyContext,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunResultStreaming,
    RunState,
    SQLiteSession,
    function_tool,
    output_guardrail,
)
from openai import AsyncOpenAI

from pytest_agentcontracts import TurnDriver

OUT_OF_CREDIT = ("insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded")


def is_worth_retrying(context: RetryPolicyContext) -> bool:
    """turn.exhausted_quota_is_not_retried. With a policy, the runner retries instead of the client."""
    error, advice = context.normalized, context.provider_advice
    if error.error_code in OUT_OF_CREDIT or (error.retry_after or 0) > 120:
        return False
    return bool(advice and advice.suggested)


@output_guardrail
async def is_not_empty(
    _: RunContextWrapper[None], agent: Agent[None], output: str
) -> GuardrailFunctionOutput:
    """turn.empty_reply_is_not_an_answer"""
    return GuardrailFunctionOutput(output_info=None, tripwire_triggered=not output)


class OpenAIAgentsHardened(TurnDriver):
    # The SDK's own default. Its chat model overlooks cut and garbled streams, and has no setting for that.
    wire = "openai-responses"
    features = {"streaming", "sessions", "durable", "approvals"}

    async def setup(self) -> None:
        provider = self.world.provider
        self.client = AsyncOpenAI(base_url=provider.base_url, api_key=provider.api_key, max_retries=0)
        self.config = RunConfig(
            model_provider=OpenAIProvider(openai_client=self.client),
            model_settings=ModelSettings(
                timeout=900,  # stream.endless_keepalive_is_bounded
                retry=ModelRetrySettings(max_retries=2, policy=is_worth_retrying),
            ),
            tool_not_found_behavior="return_error_to_model",  # turn.unknown_tool_is_reported
            tracing_disabled=True,  # traces are exported to OpenAI's real service
        )
        self.agent: Agent[None] = Agent(
            name="Assistant",
            model=provider.model,
            tools=[
                # timeout: turn.hung_tool_is_given_up
                function_tool(one.function, needs_approval=one.needs_approval, timeout=600)
                for one in self.world.tools
            ],
            output_guardrails=[is_not_empty],
        )
        self.session = SQLiteSession("conversation", self.world.tmp_path / "sessions.db")

    async def teardown(self) -> None:
        self.session.close()
        await self.client.close()

    async def run(self, prompt: str) -> str:
        result = await self.stream(prompt)
        while result.interruptions:
            result = await self.stream(await self.ask_owner(result))
        return str(result.final_output)

    async def stream(self, start: str | RunState[None]) -> RunResultStreaming:
        result = Runner.run_streamed(
            self.agent, start, session=self.session, run_config=self.config, max_turns=self.world.max_rounds
        )
        async for _ in result.stream_events():
            pass
        return result

    async def ask_owner(self, paused: RunResultStreaming) -> RunState[None]:
        state = paused.to_state()
        for call in paused.interruptions:
            if await self.world.owner.approve(call.name or "", json.loads(call.arguments or "{}")):
                state.approve(call)
            else:
                state.reject(call)
        return state
