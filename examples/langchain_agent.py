"""LangChain's `create_agent` at its default settings.

pytest --agent-runtime langchain_agent.py
"""

from typing import Any

import aiosqlite
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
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
        )

    async def run(self, prompt: str) -> str:
        # The limit counts the graph's steps. A round has two: the model, and the tools.
        config: RunnableConfig = {"recursion_limit": 2 * self.world.max_rounds}
        state = await self.agent.ainvoke({"messages": [{"role": "user", "content": prompt}]}, config)
        return str(state["messages"][-1].text)


class LangChainSession(LangChain):
    """Streams, checkpoints to SQLite, resumes from there, and asks before a guarded tool."""

    features = {"streaming", "sessions", "durable", "resume", "approvals"}

    async def setup(self) -> None:
        self.database = await aiosqlite.connect(self.world.tmp_path / "checkpoints.db")
        self.agent = create_agent(
            self.model(),
            [tool.function for tool in self.world.tools],
            middleware=[HumanInTheLoopMiddleware({one.name: one.needs_approval for one in self.world.tools})],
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
        state = await self.agent.ainvoke(start, self.config)
        while interrupts := state.get("__interrupt__"):
            state = await self.agent.ainvoke(await self.ask_owner(interrupts[0]), self.config)
        return str(state["messages"][-1].text)

    async def ask_owner(self, interrupt: Interrupt) -> Command[Any]:
        decisions = []
        for action in interrupt.value["action_requests"]:
            approved = await self.world.owner.approve(action["name"], action["args"])
            decisions.append({"type": "approve" if approved else "reject"})
        return Command(resume={"decisions": decisions})
