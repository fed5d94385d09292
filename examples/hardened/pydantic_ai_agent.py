"""Pydantic AI with the settings and hooks that remove violations. Each comment names what one removes.

pytest --agent-runtime pydantic_ai_agent.py
"""

from collections.abc import AsyncIterable
from typing import NoReturn

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext, Tool, UsageLimits
from pydantic_ai.capabilities import (
    HandleDeferredToolCalls,
    Hooks,
    RaiseContentFilterError,
    RetryOnModelErrors,
)
from pydantic_ai.conversation import Conversation
from pydantic_ai.conversation_store import InMemoryConversationStore
from pydantic_ai.exceptions import (
    AgentRunError,
    ModelRequestRejectedError,
    OutputTokenLimitExceeded,
    ToolFailed,
)
from pydantic_ai.messages import AgentStreamEvent, ModelResponse, UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider

from pytest_agentcontracts import TurnDriver


async def refuse_cut_off(_: RunContext[object], /, *, response: ModelResponse, **__: object) -> ModelResponse:
    """turn.cut_off_answer_is_not_complete[token-limit]"""
    if response.finish_reason == "length":
        raise OutputTokenLimitExceeded("The reply stopped at the token limit.")
    return response


async def tell_the_model(_: RunContext[object], /, *, error: Exception, **__: object) -> NoReturn:
    """turn.failing_tool_is_reported"""
    raise ToolFailed(f"The tool failed: {error!r}") from error


def has_done_work(conversation: Conversation) -> bool:
    """A prompt that got no reply is not saved, or the user's next try would be there twice."""
    return not any(isinstance(part, UserPromptPart) for part in conversation.messages[-1].parts)


class PydanticAIHardened(TurnDriver):
    features = {"streaming", "sessions", "approvals"}

    async def setup(self) -> None:
        endpoint = self.world.provider
        self.provider = OpenAIProvider(base_url=endpoint.base_url, api_key=endpoint.api_key)
        # stream.cut_stream_is_not_success, stream.cut_call_never_runs
        profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
        self.agent = Agent(
            OpenAIChatModel(endpoint.model, provider=self.provider, profile=profile),
            tools=[Tool(one.function, requires_approval=one.needs_approval) for one in self.world.tools],
            tool_timeout=600,  # turn.hung_tool_is_given_up
            model_settings={
                "first_event_timeout": 600,  # stream.endless_keepalive_is_bounded
                "max_retries": 0,  # with RetryOnModelErrors: turn.exhausted_quota_is_not_retried
            },
            capabilities=[
                RetryOnModelErrors(),
                RaiseContentFilterError(),  # turn.cut_off_answer_is_not_complete[content-filter]
                Hooks(after_model_request=refuse_cut_off, tool_execute_error=tell_the_model),
                HandleDeferredToolCalls(self.ask_owner),
            ],
        )
        self.store = InMemoryConversationStore()

    async def teardown(self) -> None:
        await self.provider.client.close()

    async def run(self, prompt: str) -> str:
        conversation = await self.store.load("conversation") or Conversation(conversation_id="conversation")
        # The limit counts the whole conversation's requests.
        limits = UsageLimits(request_limit=conversation.usage.requests + self.world.max_rounds)
        try:
            result = await self.agent.run(
                prompt, conversation=conversation, usage_limits=limits, event_stream_handler=read_events
            )
        except ModelRequestRejectedError:  # saving this turn would keep what the provider refuses
            raise
        except AgentRunError as error:
            if error.conversation and has_done_work(
                error.conversation
            ):  # session.finished_work_is_remembered
                await self.store.save(error.conversation)
            raise
        await self.store.save(result)
        return result.output

    async def ask_owner(self, _: RunContext[object], requests: DeferredToolRequests) -> DeferredToolResults:
        answers = {
            call.tool_call_id: await self.world.owner.approve(call.tool_name, call.args_as_dict())
            for call in requests.approvals
        }
        return requests.build_results(approvals=answers)


async def read_events(_: RunContext[object], events: AsyncIterable[AgentStreamEvent]) -> None:
    """With a handler, the agent streams."""
    async for _event in events:
        pass
