"""The endpoint: a POST of `{"user", "conversation", "text"}` gives `{"answer"}`, or a status of 502."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from ..agent import Agent
from ..errors import TurnFailed
from ..messages import Json

Receive = Callable[[], Awaitable[Json]]


async def read_body(receive: Receive) -> bytes:
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
    return body


class Service:
    """With `detached`, a run goes on when its client leaves. Otherwise it is cancelled."""

    def __init__(self, agent: Agent, *, detached: bool = False) -> None:
        self._agent, self._detached = agent, detached

    async def __call__(self, scope: Json, receive: Receive, send: Callable[[Json], Awaitable[None]]) -> None:
        if scope["type"] != "http":
            return
        body = await read_body(receive)
        reply = await self._while_connected(self._answer(json.loads(body)), receive)
        await send({"type": "http.response.start", "status": 200 if "answer" in reply else 502})
        await send({"type": "http.response.body", "body": json.dumps(reply).encode()})

    async def _answer(self, asked: Json) -> Json:
        """A turn is played once: by the time that a write fails, its tools may have run."""
        session = f"{asked['user']}/{asked['conversation']}"
        try:
            return {"answer": await self._agent.run(asked["text"], session=session)}
        except (TurnFailed, OSError) as error:
            return {"error": str(error)}

    async def _while_connected(self, work: Coroutine[Any, Any, Json], receive: Receive) -> Json:
        """A server does not cancel a handler whose client has left. It only says so, in the next message."""
        running, leaving = asyncio.ensure_future(work), asyncio.ensure_future(receive())
        await asyncio.wait([running, leaving], return_when=asyncio.FIRST_COMPLETED)
        leaving.cancel()
        if not self._detached:
            running.cancel()
        await asyncio.wait([running])
        return {} if running.cancelled() else running.result()
