"""LangChain's `create_agent` at its default settings.

pytest --agent-runtime langchain_agent.py
"""

import base64
from collections.abc import Iterable
from typing import Any

import aiosqlite
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command, Interrupt
from pydantic import SecretStr

from pytest_agentcontracts import TurnDriver


class LangChain(TurnDriver):
    async def setup(self) -> None:
        self.agent = create_agent(self.model(), [tool.function for tool in self.world.tools])

    def model(self) -> ChatOpenAI:
        provider = self.world.provider
        return ChatOpenAI(
            model=provider.model,
            base_url=provider.base_url,
            api_key=SecretStr(provider.api_key),
            streaming="streaming" in self.features,
            stream_usage=True,  # the default at OpenAI's own address
        )

    async def run(self, prompt: str) -> str:
        # The limit counts the graph's steps. A round has two: the model, and the tools.
        config: RunnableConfig = {"recursion_limit": 2 * self.world.max_rounds}
        state = await self.agent.ainvoke({"messages": [{"role": "user", "content": prompt}]}, config)
        return str(state["messages"][-1].text)


class LangChainSession(LangChain):
    """Streams, checkpoints to SQLite, resumes from there, and asks before a guarded tool."""

    features = {"streaming", "sessions", "durable", "resume", "approvals", "many_sessions", "images", "usage"}

    async def setup(self) -> None:
        self.database = await aiosqlite.connect(self.world.tmp_path / "checkpoints.db")
        self.agent = create_agent(
            self.model(),
            [tool.function for tool in self.world.tools],
            middleware=[HumanInTheLoopMiddleware({one.name: one.needs_approval for one in self.world.tools})],
            checkpointer=AsyncSqliteSaver(self.database),
        )
        self.meter = UsageMetadataCallbackHandler()

    def config(self, session: str) -> RunnableConfig:
        return {
            "configurable": {"thread_id": session},
            "callbacks": [self.meter],
            "recursion_limit": 3 * self.world.max_rounds,  # the middleware is a third step in each round
        }

    async def teardown(self) -> None:
        await self.database.close()

    async def run(self, prompt: str, session: str = "conversation", images: Iterable[bytes] = ()) -> str:
        pictures = [
            {"type": "image", "mime_type": "image/png", "base64": base64.b64encode(one).decode()}
            for one in images
        ]
        content = [{"type": "text", "text": prompt}, *pictures] if pictures else prompt
        return await self.finish({"messages": [{"role": "user", "content": content}]}, self.config(session))

    async def usage(self) -> tuple[int, int]:
        counts = self.meter.usage_metadata.values()
        return sum(one["input_tokens"] for one in counts), sum(one["output_tokens"] for one in counts)

    async def resume(self) -> str | None:
        config = self.config("conversation")
        checkpoint = await self.agent.aget_state(config)
        return await self.finish(None, config) if checkpoint.tasks else None

    async def finish(self, start: Any, config: RunnableConfig) -> str:
        state = await self.agent.ainvoke(start, config)
        while interrupts := state.get("__interrupt__"):
            state = await self.agent.ainvoke(await self.ask_owner(interrupts[0]), config)
        return str(state["messages"][-1].text)

    async def ask_owner(self, interrupt: Interrupt) -> Command[Any]:
        decisions = []
        for action in interrupt.value["action_requests"]:
            approved = await self.world.owner.approve(action["name"], action["args"])
            decisions.append({"type": "approve" if approved else "reject"})
        return Command(resume={"decisions": decisions})
