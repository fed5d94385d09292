"""LangChain's `create_agent` with the settings and middleware that remove violations.

    pytest --agent-runtime langchain_hardened.py

Each comment names what one removes.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolErrorMiddleware,
    wrap_model_call,
)
from langchain_agent import LangChainSession
from langchain_openai import ChatOpenAI


@wrap_model_call
async def refuse_unfinished(
    request: ModelRequest, ask: Callable[[ModelRequest], Awaitable[ModelResponse]]
) -> ModelResponse:
    """turn.cut_off_answer_is_not_complete, turn.truncated_call_never_runs,
    turn.empty_reply_is_not_an_answer
    """
    response = await ask(request)
    message = response.result[-1]
    if (reason := message.response_metadata.get("finish_reason")) in ("length", "content_filter"):
        raise RuntimeError(f"The reply stopped short: {reason}")
    if not message.text and not getattr(message, "tool_calls", None):
        raise RuntimeError("The reply has no text and no usable call")
    return response


class LangChainHardened(LangChainSession):
    durability = "sync"  # session.resume_does_not_repeat_a_finished_tool

    def model(self, provider: Any = None, **settings: Any) -> ChatOpenAI:
        return super().model(
            timeout=600,  # turn.stall_is_bounded, when not streaming
            require_finish_signal=True,  # stream.cut_stream_is_not_success, stream.cut_call_never_runs
        )

    def middleware(self) -> list[AgentMiddleware[Any, Any]]:
        return [
            refuse_unfinished,
            # turn.failing_tool_is_reported, session.usable_after_failure
            ToolErrorMiddleware(lambda error, _: f"The tool failed: {error!r}"),
            *super().middleware(),
        ]
