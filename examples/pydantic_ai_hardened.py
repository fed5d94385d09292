"""Pydantic AI with the settings and hooks that remove violations. Each comment names what one removes.

pytest --agent-runtime pydantic_ai_hardened.py
"""

from typing import Any, NoReturn

from pydantic_ai import RunContext
from pydantic_ai.capabilities import (
    Hooks,
    RaiseContentFilterError,
    RetryOnModelErrors,
)
from pydantic_ai.conversation import Conversation
from pydantic_ai.exceptions import (
    AgentRunError,
    ModelRequestRejectedError,
    OutputTokenLimitExceeded,
    ToolFailed,
)
from pydantic_ai.messages import ModelResponse, UserPromptPart
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai_agent import PydanticAISession

from pytest_agentcontracts import Caller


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


class PydanticAIHardened(PydanticAISession):
    async def setup(self) -> None:
        await super().setup()
        self.agent = self.new_agent(
            # stream.cut_stream_is_not_success, stream.cut_call_never_runs
            OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True),
            tool_timeout=600,  # turn.hung_tool_is_given_up
            model_settings={
                "first_event_timeout": 600,  # stream.endless_keepalive_is_bounded
                "max_retries": 0,  # with RetryOnModelErrors: turn.exhausted_quota_is_not_retried
            },
            capabilities=[
                RetryOnModelErrors(),
                RaiseContentFilterError(),  # turn.cut_off_answer_is_not_complete[content-filter]
                Hooks(after_model_request=refuse_cut_off, tool_execute_error=tell_the_model),
            ],
        )

    async def go_on(self, session: str, caller: Caller, **given: Any) -> object:
        try:
            return await super().go_on(session, caller, **given)
        except ModelRequestRejectedError:  # saving this turn would keep what the provider refuses
            raise
        except AgentRunError as error:
            # session.finished_work_is_remembered
            if error.conversation and has_done_work(error.conversation):
                await self.store.save(error.conversation)
            raise
