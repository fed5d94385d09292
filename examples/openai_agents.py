"""The OpenAI Agents SDK at its default settings, on both of its wires.

pytest --agent-runtime openai_agents.py
"""

import json

from agents import (
    Agent,
    OpenAIProvider,
    RunConfig,
    Runner,
    RunResultStreaming,
    RunState,
    Session,
    SQLiteSession,
    StreamEvent,
    ToolCallItem,
    ToolCallOutputItem,
    TResponseInputItem,
    function_tool,
)
from openai import AsyncOpenAI

from pytest_agentcontracts import Caller, Paused, Question, TurnDriver

Start = str | list[TResponseInputItem] | RunState[None]


class OpenAIAgents(TurnDriver):
    wire = "openai-chat"

    async def setup(self) -> None:
        provider = self.world.provider
        self.client = AsyncOpenAI(base_url=provider.base_url, api_key=provider.api_key)
        self.config = RunConfig(
            model_provider=OpenAIProvider(
                openai_client=self.client, use_responses=self.wire == "openai-responses"
            ),
            tracing_disabled=True,  # traces are exported to OpenAI's real service
        )
        self.agent: Agent[None] = Agent(
            name="Assistant",
            model=provider.model,
            tools=[
                function_tool(one.function, needs_approval=one.needs_approval) for one in self.world.tools
            ],
        )

    async def teardown(self) -> None:
        await self.client.close()

    async def run(self, prompt: str) -> str:
        result = await Runner.run(self.agent, prompt, run_config=self.config, max_turns=self.world.max_rounds)
        return str(result.final_output)


class OpenAIAgentsResponses(OpenAIAgents):
    wire = "openai-responses"


class OpenAIAgentsSession(OpenAIAgents):
    """Streams, keeps the conversation in the SDK's `SQLiteSession`, and pauses before a guarded tool."""

    features = {"streaming", "sessions", "durable", "approvals", "pauses", "many_sessions", "events"}

    async def setup(self) -> None:
        await super().setup()
        self.sessions: dict[str, SQLiteSession] = {}

    async def teardown(self) -> None:
        for session in self.sessions.values():
            session.close()
        await super().teardown()

    async def run(self, prompt: str, caller: Caller, session: str = "conversation") -> str:
        return await self.stream(prompt, caller, session)

    async def answer(self, id: str, yes: bool, caller: Caller, session: str = "conversation") -> str:
        """A paused run is kept as text, as in the SDK's guide. Calls with no decision yet pause it again."""
        saved = self.world.tmp_path / f"{session}.json"
        state: RunState[None] = await RunState.from_string(self.agent, saved.read_text())
        call = {one.call_id: one for one in state.get_interruptions()}[id]
        saved.unlink()
        if yes:
            state.approve(call)
        else:
            state.reject(call)
        return await self.stream(state, caller, session)

    def history(self, session: str) -> Session:
        if session not in self.sessions:
            self.sessions[session] = SQLiteSession(session, self.world.tmp_path / "sessions.db")
        return self.sessions[session]

    def begin(self, start: Start, session: str) -> RunResultStreaming:
        history, most = self.history(session), self.world.max_rounds
        return Runner.run_streamed(self.agent, start, session=history, run_config=self.config, max_turns=most)

    async def stream(self, start: Start, caller: Caller, session: str) -> str:
        result = self.begin(start, session)
        async for event in result.stream_events():
            await show(caller, event)
        if result.interruptions:
            (self.world.tmp_path / f"{session}.json").write_text(result.to_state().to_string())
            raise Paused(
                [
                    Question(one.call_id or "", one.name or "", json.loads(one.arguments or "{}"))
                    for one in result.interruptions
                ]
            )
        return str(result.final_output)


class OpenAIAgentsResponsesSession(OpenAIAgentsSession):
    wire = "openai-responses"


async def show(caller: Caller, event: StreamEvent) -> None:
    if event.type == "raw_response_event":
        if event.data.type == "response.output_text.delta" or event.data.type == "response.refusal.delta":
            await caller.text(event.data.delta)
    elif event.type == "run_item_stream_event":
        if isinstance(event.item, ToolCallItem):
            await caller.call(event.item.call_id or "", event.item.tool_name or "")
        elif isinstance(event.item, ToolCallOutputItem):
            await caller.result(event.item.call_id or "")
