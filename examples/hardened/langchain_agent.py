"""LangChain's `create_agent` with the settings and middleware that remove violations.

    pytest --agent-runtime langchain_agent.py

Each comment names what one removes.
"""

from collections.abc import Awaitable, Callable
from typing import Any

import aiosqlite
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelRequest,
    ModelResponse,
    ModelRetryMiddleware,
    ToolErrorMiddleware,
    wrap_model_call,
)
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command, Interrupt
from openai import APIConnectionError
from pydantic import SecretStr

from pytest_agentcontracts import TurnDriver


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


class LangChainHardened(TurnDriver):
    features = {"streaming", "sessions", "durable", "resume", "approvals"}

    async def setup(self) -> None:
        provider = self.world.provider
        model = ChatOpenAI(
            model=provider.model,
            base_url=provider.base_url,
            api_key=SecretStr(provider.api_key),
            streaming=True,
            timeout=600,  # turn.stall_is_bounded, when not streaming
            require_finish_signal=True,  # stream.cut_stream_is_not_success, stream.cut_call_never_runs
        )
        middleware: list[AgentMiddleware[Any, Any]] = [
            # stream.broken_stream_is_retried. Other errors stay with the client, which obeys Retry-After.
            ModelRetryMiddleware(max_retries=1, retry_on=(APIConnectionError,), on_failure="error"),
            refuse_unfinished,
            # turn.failing_tool_is_reported, session.usable_after_failure
            ToolErrorMiddleware(lambda error, _: f"The tool failed: {error!r}"),
            HumanInTheLoopMiddleware({one.name: one.needs_approval for one in self.world.tools}),
        ]
        self.database = await aiosqlite.connect(self.world.tmp_path / "checkpoints.db")
        self.agent = create_agent(
            model,
            [tool.function for tool in self.world.tools],
            middleware=middleware,
            checkpointer=AsyncSqliteSaver(self.database),
        )
        self.config: RunnableConfig = {
            "configurable": {"thread_id": "conversation"},
            "recursion_limit": 3 * self.world.max_rounds,  # the middleware is a third step in each round
        }

    async def teardown(self) -> None:
        await self.database.close()

    async def run(self, prompt: str) -> str:
        return await self.finish({"messages": [{"role": "user", "content": prompt}]})

    async def resume(self) -> str | None:
        checkpoint = await self.agent.aget_state(self.config)
        return await self.finish(None) if checkpoint.tasks else None

    async def finish(self, start: Any) -> str:
        # durability: session.resume_does_not_repeat_a_finished_tool
        state = await self.agent.ainvoke(start, self.config, durability="sync")
        while interrupts := state.get("__interrupt__"):
            state = await self.agent.ainvoke(
                await self.ask_owner(interrupts[0]), self.config, durability="sync"
            )
        return str(state["messages"][-1].text)

    async def ask_owner(self, interrupt: Interrupt) -> Command[Any]:
        decisions = []
        for action in interrupt.value["action_requests"]:
            approved = await self.world.owner.approve(action["name"], action["args"])
            decisions.append({"type": "approve" if approved else "reject"})
        return Command(resume={"decisions": decisions})
