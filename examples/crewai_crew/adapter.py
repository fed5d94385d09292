"""CrewAI at its default settings: a crew of one agent, with one task for each turn.

pip install -r requirements.txt
CREWAI_DISABLE_TELEMETRY=true CREWAI_TRACING_ENABLED=false pytest --agent-runtime adapter.py
"""

from crewai import LLM, Agent, Crew, Task
from crewai.hooks import ToolCallHookContext, clear_before_tool_call_hooks, register_before_tool_call_hook
from crewai.tools import tool
from crewai.types.streaming import StreamChunkType

from pytest_agentcontracts import Caller, TurnDriver


class CrewAI(TurnDriver):
    """Asks for whole replies, and asks the owner from a hook before a guarded tool."""

    features = {"approvals"}
    max_attempts = 27  # on a rate limit: 3 runs of the task, each with CrewAI's 3 attempts and the client's 3

    def setup(self) -> None:
        endpoint = self.world.provider
        self.clerk = Agent(
            role="Clerk",
            goal="Do what the customer asks.",
            backstory="You handle a shop's orders.",
            llm=LLM(
                model=endpoint.model,
                provider="openai",
                base_url=endpoint.base_url,
                api_key=endpoint.api_key,
                stream="streaming" in self.features,
            ),
            tools=[tool(one.function) for one in self.world.tools],
            max_iter=self.world.max_rounds,
        )
        clear_before_tool_call_hooks()  # hooks belong to the process, and not to a crew
        register_before_tool_call_hook(self.may_run)

    def may_run(self, call: ToolCallHookContext) -> bool:
        guarded = {one.name for one in self.world.tools if one.needs_approval}
        return call.tool_name not in guarded or self.world.owner.sync.approve(call.tool_name, call.tool_input)

    def crew(self, prompt: str) -> Crew:
        task = Task(description=prompt, expected_output="A reply to the customer.", agent=self.clerk)
        return Crew(agents=[self.clerk], tasks=[task], stream="streaming" in self.features)

    def run(self, prompt: str) -> str:
        return self.crew(prompt).kickoff().raw


class CrewAIStreaming(CrewAI):
    """A crew's stream has no event for a tool's result, so only the text is shown."""

    features = {"streaming", "approvals", "events"}

    def run(self, prompt: str, caller: Caller) -> str:
        stream = self.crew(prompt).kickoff()
        for chunk in stream:
            if chunk.chunk_type == StreamChunkType.TEXT:
                caller.sync.text(chunk.content)
        return stream.result.raw
