"""Endpoints that stream a turn as AG-UI, as the Vercel AI SDK's UI messages, and as Chat Completions.

The header `x-user` says who is asking. `GET <path>/<conversation>/stream` attaches to a run that is going on.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from ..agent import Agent
from ..errors import TurnFailed, Waiting
from ..messages import Json
from .app import Receive, read_body
from .encoders import AgUi, Chat, VercelUi

Send = Callable[[Json], Awaitable[None]]
ENCODERS: dict[str, type[AgUi | VercelUi | Chat]] = {
    "/agent": AgUi,
    "/api/chat": VercelUi,
    "/v1/chat/completions": Chat,
}


class Run:
    """A turn in a task of its own, and the log of its events, which any number of clients can follow."""

    def __init__(self, agent: Agent, user: str, path: str, asked: Json) -> None:
        self._log: list[str] = []
        self._grown = asyncio.Event()
        self.encoder = ENCODERS[path](asked, self._append)
        self.session = f"{user}/{self.encoder.conversation}"
        self.task = asyncio.create_task(self._play(agent))
        self.task.add_done_callback(lambda _: self._grown.set())

    async def _play(self, agent: Agent) -> None:
        with suppress(TurnFailed, OSError, ValueError):  # which the encoder has been told of
            try:
                await self._take_a_step(agent)
            except Waiting as waiting:
                self.encoder.ask(waiting.questions)

    async def _take_a_step(self, agent: Agent) -> None:
        if self.encoder.answers:
            await agent.answer(self.encoder.answers, session=self.session, caller=self.encoder)
        else:
            await agent.run(self.encoder.prompt, session=self.session, caller=self.encoder)

    def _append(self, event: Json | str) -> None:
        self._log.append(event if isinstance(event, str) else json.dumps(event))
        self._grown.set()

    async def events(self, seen: int) -> AsyncIterator[bytes]:
        """Those after the first `seen`. An event's id is its number, so `Last-Event-ID` is such a count."""
        while seen < len(self._log) or not self.task.done():
            if seen >= len(self._log):
                self._grown.clear()
                await self._grown.wait()
            else:
                seen += 1
                yield f"id: {seen}\ndata: {self._log[seen - 1]}\n\n".encode()


class Streams:
    """With `detached`, a run goes on when its client leaves. Otherwise it is cancelled."""

    def __init__(self, agent: Agent, *, detached: bool = False) -> None:
        self._agent, self._detached = agent, detached
        self._runs: dict[str, Run] = {}

    async def __call__(self, scope: Json, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        headers, body = dict(scope["headers"]), await read_body(receive)
        try:
            run = self._run_for(scope, headers[b"x-user"].decode(), body)
            seen = int(headers.get(b"last-event-id", 0))
        except (ValueError, LookupError, TypeError):
            await send({"type": "http.response.start", "status": 400})
        else:
            if run is None:
                await send({"type": "http.response.start", "status": 204})
            else:
                await self._follow(run, seen, receive, send)
        await send({"type": "http.response.body"})

    def _run_for(self, scope: Json, user: str, body: bytes) -> Run | None:
        if scope["method"] == "GET":
            return self._runs.get(f"{user}/{scope['path'].split('/')[-2]}")
        run = Run(self._agent, user, scope["path"], json.loads(body))
        self._runs[run.session] = run
        run.task.add_done_callback(lambda _: self._forget(run))
        return run

    def _forget(self, run: Run) -> None:
        if self._runs.get(run.session) is run:
            del self._runs[run.session]

    async def _follow(self, run: Run, seen: int, receive: Receive, send: Send) -> None:
        async def feed() -> None:
            headers = [(b"content-type", b"text/event-stream"), *run.encoder.headers]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            async for event in run.events(seen):
                await send({"type": "http.response.body", "body": event, "more_body": True})

        feeding, leaving = asyncio.create_task(feed()), asyncio.ensure_future(receive())
        await asyncio.wait([feeding, leaving], return_when=asyncio.FIRST_COMPLETED)
        feeding.cancel()
        leaving.cancel()
        if not self._detached:
            run.task.cancel()
