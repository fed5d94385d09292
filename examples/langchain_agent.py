"""LangChain's `create_agent` at its default settings.

pytest --agent-runtime langchain_agent.py
"""

import base64
from collections.abc import Iterable
from typing import Any

import aiosqlite
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command, Durability, Interrupt
from pydantic import SecretStr

from pytest_agentcontracts import Caller, Paused, Question, TurnDriver


class LangChain(TurnDriver):
    async def setup(self) -> None:
        self.agent = create_agent(self.model(), await self.tools())

    async def tools(self) -> list[Any]:
        return [tool.function for tool in self.world.tools]

    def model(self, provider: Any = None, **settings: Any) -> ChatOpenAI:
        provider = provider or self.world.provider
        return ChatOpenAI(
            model=provider.model,
            base_url=provider.base_url,
            api_key=SecretStr(provider.api_key),
            use_responses_api=self.wire == "openai-responses",
            streaming="streaming" in self.features,
            stream_usage=True,  # the default at OpenAI's own address
            **settings,
        )

    async def run(self, prompt: str) -> str:
        # The limit counts the graph's steps. A round has two: the model, and the tools.
        config: RunnableConfig = {"recursion_limit": 2 * self.world.max_rounds}
        state = await self.agent.ainvoke({"messages": [{"role": "user", "content": prompt}]}, config)
        return str(state["messages"][-1].text)


class LangChainSession(LangChain):
    """Streams, checkpoints to SQLite, resumes from there, and pauses before a guarded tool."""

    features = {"streaming", "events", "sessions", "durable", "resume", "approvals", "pauses"}
    features |= {"many_sessions", "images", "usage"}
    durability: Durability = "async"  # the default
    steps = 3  # of the graph, in a round: the model, the tools and each middleware that has a node

    async def setup(self) -> None:
        self.database = await aiosqlite.connect(self.world.tmp_path / "checkpoints.db")
        self.agent = create_agent(
            self.model(),
            await self.tools(),
            middleware=self.middleware(),
            checkpointer=AsyncSqliteSaver(self.database),
        )
        self.meter = UsageMetadataCallbackHandler()
        self.decisions: dict[str, dict[str, str]] = {}

    def middleware(self) -> list[AgentMiddleware[Any, Any]]:
        return [HumanInTheLoopMiddleware({one.name: one.needs_approval for one in self.world.tools})]

    def config(self, session: str) -> RunnableConfig:
        return {
            "configurable": {"thread_id": session},
            "callbacks": [self.meter],
            "recursion_limit": self.steps * self.world.max_rounds,
        }

    async def teardown(self) -> None:
        await self.database.close()

    async def run(
        self, prompt: str, caller: Caller, session: str = "conversation", images: Iterable[bytes] = ()
    ) -> str:
        pictures = [
            {"type": "image", "mime_type": "image/png", "base64": base64.b64encode(one).decode()}
            for one in images
        ]
        content = [{"type": "text", "text": prompt}, *pictures] if pictures else prompt
        start = {"messages": [{"role": "user", "content": content}]}
        return await self.finish(start, self.config(session), caller)

    async def usage(self) -> tuple[int, int]:
        counts = self.meter.usage_metadata.values()
        return sum(one["input_tokens"] for one in counts), sum(one["output_tokens"] for one in counts)

    async def resume(self) -> str | None:
        config = self.config("conversation")
        checkpoint = await self.agent.aget_state(config)
        return await self.finish(None, config) if checkpoint.tasks else None

    async def answer(self, id: str, yes: bool, caller: Caller, session: str = "conversation") -> str:
        """The graph goes on only with a decision for each call of its reply."""
        config = self.config(session)
        asked = questions_in((await self.agent.aget_state(config)).interrupts)
        if id not in [one.id for one in asked]:
            raise LookupError(f"{id} is no open question")
        self.decisions[id] = {"type": "approve" if yes else "reject"}
        if rest := [one for one in asked if one.id not in self.decisions]:
            raise Paused(rest)
        decisions = [self.decisions[one.id] for one in asked]
        return await self.finish(Command(resume={"decisions": decisions}), config, caller)

    async def finish(self, start: Any, config: RunnableConfig, caller: Caller | None = None) -> str:
        state: Any = {}
        data: Any
        async for mode, data in self.agent.astream(
            start, config, stream_mode=["messages", "updates", "values"], durability=self.durability
        ):
            if mode == "values":
                state = data
            elif caller is not None:
                await show(caller, mode, data)
        if interrupts := state.get("__interrupt__"):
            raise Paused(questions_in(interrupts))
        return str(state["messages"][-1].text)


def questions_in(interrupts: Iterable[Interrupt]) -> list[Question]:
    return [
        Question(f"{interrupt.id}-{number}", action["name"], action["args"])
        for interrupt in interrupts
        for number, action in enumerate(interrupt.value["action_requests"])
    ]


async def show(caller: Caller, mode: str, data: Any) -> None:
    """Text and results come as messages. A call is whole only in the update of the model's step."""
    if mode == "updates":
        for message in (data.get("model") or {}).get("messages", ())[-1:]:  # the others repair the history
            for call in getattr(message, "tool_calls", ()):
                await caller.call(call["id"], call["name"])
    elif isinstance(data[0], ToolMessage):
        await caller.result(data[0].tool_call_id)
    elif isinstance(data[0], AIMessage):
        await caller.text(str(data[0].text))
