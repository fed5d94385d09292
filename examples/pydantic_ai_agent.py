"""Pydantic AI at its default settings.

pytest --agent-runtime pydantic_ai_agent.py
"""

import functools
from collections.abc import AsyncIterable, Iterable
from typing import Any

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
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider

from pytest_agentcontracts import Caller, Paused, Question, TurnDriver


class PydanticAI(TurnDriver):
    output_type: type = str

    async def setup(self) -> None:
        endpoint = self.world.provider
        self.provider = OpenAIProvider(base_url=endpoint.base_url, api_key=endpoint.api_key)
        self.agent = self.new_agent()

    def new_agent(self, profile: OpenAIModelProfile | None = None, **settings: Any) -> Agent[Any, Any]:
        pause = [DeferredToolRequests] if "pauses" in self.features else []
        return Agent(
            OpenAIChatModel(self.world.provider.model, provider=self.provider, profile=profile),
            tools=[Tool(one.function, requires_approval=one.needs_approval) for one in self.world.tools],
            output_type=[self.output_type, *pause],
            **settings,
        )

    async def teardown(self) -> None:
        await self.provider.client.close()

    async def run(self, prompt: str) -> object:
        result = await self.agent.run(prompt, usage_limits=UsageLimits(request_limit=self.world.max_rounds))
        return result.output


class PydanticAISession(PydanticAI):
    """Streams, keeps the conversation in a `ConversationStore`, and pauses before a guarded tool.

    The only store that comes with the package is in memory, so this driver is not `durable`.
    """

    features = {"streaming", "sessions", "approvals", "pauses", "many_sessions", "images", "events"}

    async def setup(self) -> None:
        await super().setup()
        self.store = InMemoryConversationStore()
        self.waiting: dict[str, tuple[DeferredToolRequests, dict[str, Any]]] = {}

    async def run(
        self, prompt: str, caller: Caller, session: str = "conversation", images: Iterable[bytes] = ()
    ) -> object:
        pictures = [BinaryContent(one, media_type="image/png") for one in images]
        return await self.go_on(session, caller, user_prompt=[prompt, *pictures] if pictures else prompt)

    async def answer(self, id: str, yes: bool, caller: Caller, session: str = "conversation") -> object:
        """The run goes on only with a decision for each call of its reply."""
        requests, decisions = self.waiting[session]
        if id not in [one.id for one in questions_in(requests)]:
            raise LookupError(f"{id} is no open question")
        decisions[id] = yes
        if rest := [one for one in questions_in(requests) if one.id not in decisions]:
            raise Paused(rest)
        del self.waiting[session]
        return await self.go_on(
            session, caller, deferred_tool_results=DeferredToolResults(approvals=decisions)
        )

    async def go_on(self, session: str, caller: Caller, **given: Any) -> object:
        conversation = await self.store.load(session) or Conversation(conversation_id=session)
        result = await self.agent.run(
            conversation=conversation,
            # The limit counts the whole conversation's requests.
            usage_limits=UsageLimits(request_limit=conversation.usage.requests + self.world.max_rounds),
            event_stream_handler=functools.partial(show, caller),
            **given,
        )
        await self.store.save(result)
        if isinstance(result.output, DeferredToolRequests):
            self.waiting[session] = result.output, {}
            raise Paused(questions_in(result.output))
        return result.output


def questions_in(requests: DeferredToolRequests) -> list[Question]:
    return [Question(call.tool_call_id, call.tool_name, call.args_as_dict()) for call in requests.approvals]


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
