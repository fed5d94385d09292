"""The OpenAI Agents SDK with the settings that remove violations. Each comment names what one removes.

pytest --agent-runtime openai_agents_hardened.py
"""

from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelRetrySettings,
    ModelSettings,
    RetryPolicyContext,
    RunContextWrapper,
    function_tool,
    output_guardrail,
)
from openai_agents import OpenAIAgentsResponsesSession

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


class OpenAIAgentsHardened(OpenAIAgentsResponsesSession):
    """On the SDK's default wire. Its chat model overlooks cut streams, and has no setting for that."""

    async def setup(self) -> None:
        await super().setup()
        self.client.max_retries = 0
        self.config.model_settings = ModelSettings(
            timeout=900,  # stream.endless_keepalive_is_bounded
            retry=ModelRetrySettings(max_retries=2, policy=is_worth_retrying),
        )
        self.config.tool_not_found_behavior = "return_error_to_model"  # turn.unknown_tool_is_reported
        self.agent.output_guardrails = [is_not_empty]
        self.agent.tools = [
            # timeout: turn.hung_tool_is_given_up
            function_tool(one.function, needs_approval=one.needs_approval, timeout=600)
            for one in self.world.tools
        ]
