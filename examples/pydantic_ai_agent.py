"""Pydantic AI at its default settings.

pytest --agent-runtime pydantic_ai_agent.py
"""

import functools
from collections.abc import AsyncIterable, Iterable

from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    RunContext,
    Tool,
    UsageLimits,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.conversation import Conversation
from pydantic_ai.conversation_store import InMemoryConversationStore
from pydantic_ai.messages import (
    AgentStreamEvent,
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from pytest_agentcontracts import Caller, TurnDriver


class PydanticAI(TurnDriver):
    output_type: type = str

    async def setup(self) -> None:
        endpoint = self.world.provider
        self.provider = OpenAIProvider(base_url=endpoint.base_url, api_key=endpoint.api_key)
        self.agent = Agent(
            OpenAIChatModel(endpoint.model, provider=self.provider),
            tools=[Tool(one.function, requires_approval=one.needs_approval) for one in self.world.tools],
            output_type=self.output_type,
        )

    async def teardown(self) -> None:
        await self.provider.client.close()

    async def run(self, prompt: str) -> object:
        result = await self.agent.run(prompt, usage_limits=UsageLimits(request_limit=self.world.max_rounds))
        return result.output


class PydanticAISession(PydanticAI):
    """Streams, keeps the conversation in a `ConversationStore`, and asks before a guarded tool.

    The only store that comes with the package is in memory, so this driver is not `durable`.
    """

    features = {"streaming", "sessions", "approvals", "many_sessions", "images", "events"}

    async def setup(self) -> None:
        await super().setup()
        self.store = InMemoryConversationStore()

    async def run(
        self, prompt: str, caller: Caller, session: str = "conversation", images: Iterable[bytes] = ()
    ) -> object:
        conversation = await self.store.load(session) or Conversation(conversation_id=session)
        pictures = [BinaryContent(one, media_type="image/png") for one in images]
        result = await self.agent.run(
            [prompt, *pictures] if pictures else prompt,
            conversation=conversation,
            # The limit counts the whole conversation's requests.
            usage_limits=UsageLimits(request_limit=conversation.usage.requests + self.world.max_rounds),
            capabilities=[HandleDeferredToolCalls(self.ask_owner)],
            event_stream_handler=functools.partial(show, caller),
        )
        await self.store.save(result)
        return result.output

    async def ask_owner(self, _: RunContext[object], requests: DeferredToolRequests) -> DeferredToolResults:
        answers = {
            call.tool_call_id: await self.world.owner.approve(call.tool_name, call.args_as_dict())
            for call in requests.approvals
        }
        return requests.build_results(approvals=answers)


class Settlement(BaseModel):
    cents: int = Field(ge=0)
    reply: str


class PydanticAIStructured(PydanticAISession):
    """With an `output_type`, the answer is a call of `final_result`, and `run` returns the object."""

    output_type = Settlement


async def show(caller: Caller, _: RunContext[object], events: AsyncIterable[AgentStreamEvent]) -> None:
    """With a handler, the agent streams."""
    async for event in events:
        match event:
            case PartStartEvent(part=TextPart(content=piece)):
                await caller.text(piece)
            case PartDeltaEvent(delta=TextPartDelta(content_delta=piece)):
                await caller.text(piece)
            case FunctionToolCallEvent():
                await caller.call(event.tool_call_id, event.part.tool_name)
            case FunctionToolResultEvent():
                await caller.result(event.tool_call_id)
