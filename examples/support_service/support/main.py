"""The endpoints. A gateway in front has checked who the user is, and says so in a header."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any
from weakref import WeakValueDictionary

import anyio
from fastapi import FastAPI, Header, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from pydantic_ai import RunContext, capture_run_conversation
from pydantic_ai.capabilities import Hooks
from pydantic_ai.messages import ToolCallPart

from . import database
from .agent import LIMITS, Reply, agent

log = logging.getLogger(__name__)
locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with database.connected() as app.state.database, agent:
        yield


app = FastAPI(lifespan=lifespan)


class Message(BaseModel):
    text: str


async def answer(
    db: database.Database, user: str, conversation: str, text: str, events: asyncio.Queue
) -> Reply:
    async def show_progress(_: RunContext[None], /, *, call: ToolCallPart, args: Any, **__: object) -> Any:
        events.put_nowait(("tool", {"name": call.tool_name}))
        return args

    progress = Hooks(before_tool_execute=show_progress)
    async with locks.setdefault((user, conversation), asyncio.Lock()):
        history = await db.history(user, conversation)
        with capture_run_conversation() as captured:
            try:
                result = await agent.run(
                    text, message_history=history, usage_limits=LIMITS, capabilities=[progress]
                )
            finally:  # a turn that has failed may have made a refund, and has been paid for
                if (done := captured.conversation) and done.usage.input_tokens:
                    await db.add_turn(user, conversation, done.messages, done.usage)
        return result.output


@app.post("/conversations/{conversation}/messages")
async def post_message(
    conversation: str, message: Message, x_user: Annotated[str, Header()], request: Request
) -> StreamingResponse:
    events: asyncio.Queue[tuple[str, object]] = asyncio.Queue()

    async def run() -> None:
        try:
            reply = await answer(request.app.state.database, x_user, conversation, message.text, events)
            events.put_nowait(("answer", reply.model_dump()))
        except Exception as error:
            log.warning("A turn failed with %s", type(error).__name__)  # its text may quote a key
            events.put_nowait(("error", {"type": type(error).__name__}))

    async def stream() -> AsyncIterator[str]:
        task, name = asyncio.create_task(run()), ""
        try:
            while name not in ("answer", "error"):
                name, data = await events.get()
                yield f"event: {name}\ndata: {json.dumps(data)}\n\n"
        finally:  # also when the client has left
            task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])

    return StreamingResponse(stream(), media_type="text/event-stream")


@app.get("/usage")
async def get_usage(x_user: Annotated[str, Header()], request: Request) -> tuple[int, int]:
    return await request.app.state.database.usage(x_user)
