"""An agent behind the Agent2Agent protocol, on the official SDK. It stands in for your server.

It needs `a2a-sdk[http-server,sqlite]` and `openai`, and reads `OPENAI_BASE_URL` and `OPENAI_API_KEY`.
"""

import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore, TaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, ListTasksRequest, TaskState
from openai import AsyncOpenAI
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette

MAX_ROUNDS = 12
CARD = AgentCard(
    name="Orders",
    description="Settles orders.",
    version="1.0.0",
    supported_interfaces=[
        AgentInterface(url="http://localhost:8000/", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="settle", name="Settle", description="Settles one order.", tags=["orders"])],
)


class Orders(AgentExecutor):
    """A tool has a `name`, a `description`, a JSON Schema in `parameters`, and an async `call(arguments)`."""

    def __init__(self, client: AsyncOpenAI, model: str, tools: Iterable[Any]) -> None:
        self.client, self.model, self.tools = client, model, {tool.name: tool for tool in tools}

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The SDK fails the task if this raises, and cancels this when the task is cancelled."""
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.start_work()
        answer = await self.answer(context.get_user_input())
        await updater.add_artifact([new_text_part(answer)])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def answer(self, prompt: str) -> str:
        messages: list[Any] = [{"role": "user", "content": prompt}]
        offered: list[Any] = [
            {
                "type": "function",
                "function": {"name": one.name, "description": one.description, "parameters": one.parameters},
            }
            for one in self.tools.values()
        ]
        for _ in range(MAX_ROUNDS):
            reply = await self.client.chat.completions.create(
                model=self.model, messages=messages, tools=offered
            )
            messages.append(message := reply.choices[0].message)
            if not message.tool_calls:
                return message.content or ""
            for call in message.tool_calls:
                result = await self.tools[call.function.name].call(json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        raise RuntimeError(f"No answer after {MAX_ROUNDS} rounds")


async def fail_interrupted_tasks(store: TaskStore) -> None:
    """The SDK leaves a task that a crash cut off as it is, so its client would poll for ever.

    This is right for one process with no logins. With more, a task needs a lease that shows who works on it.
    """
    context = ServerCallContext()
    for state in (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING):
        while tasks := (await store.list(ListTasksRequest(status=state), context)).tasks:
            for task in tasks:
                task.status.state = TaskState.TASK_STATE_FAILED
                await store.save(task, context)


def create_app(database: Path, model: str, tools: Iterable[Any]) -> Starlette:
    engine, client = create_async_engine(f"sqlite+aiosqlite:///{database}"), AsyncOpenAI()
    store = DatabaseTaskStore(engine)
    handler = DefaultRequestHandler(Orders(client, model, tools), store, CARD)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        await fail_interrupted_tasks(store)
        yield
        await handler.aclose()
        await client.close()
        await engine.dispose()

    routes = [*create_agent_card_routes(CARD), *create_jsonrpc_routes(handler, "/")]
    return Starlette(routes=routes, lifespan=lifespan)
