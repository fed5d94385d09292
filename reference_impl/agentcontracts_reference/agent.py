"""The turn loop: ask the model, run the tools that it calls, ask again."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

from .compaction import deeper_cut, visible
from .errors import ContextOverflow, RoundLimitReached
from .messages import Image, Message
from .provider import Provider
from .retry import RetryPolicy
from .session import Session
from .store import Records
from .tools import Approver, Tool, Toolbox


class Agent:
    """Runs turns in named, durable sessions. To cancel a turn, cancel the task that awaits it.

    A turn returns the model's answer once it is stored. It raises `TurnFailed`, or the store's `OSError`.
    However it ends, its tools have stopped by then, and the session can take another turn.
    """

    def __init__(
        self,
        provider: Provider,
        store: Records,
        tools: Iterable[Tool] = (),
        *,
        approve: Approver | None = None,
        system: str = "",
        max_rounds: int = 12,
        retry: RetryPolicy | None = None,
    ) -> None:
        self.provider = provider
        self.store = store
        self.toolbox = Toolbox(tools, approve)
        self.system = system
        self.max_rounds = max_rounds
        self.retry = retry or RetryPolicy()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, prompt: str, *, session: str = "default", images: Iterable[Image] = ()) -> str:
        async with self.session(session) as history:
            return await Turn(self, history).begin(Message("user", prompt, images=tuple(images)))

    async def resume(self, *, session: str = "default") -> str | None:
        """Finish the turn that a crash interrupted. `None` if there is none."""
        async with self.session(session) as history:
            if not history.turn_open:
                return None
            return await Turn(self, history).resume()

    @asynccontextmanager
    async def session(self, name: str) -> AsyncIterator[Session]:
        """Sole use of a session; other turns queue. Read afresh, as a failed write leaves a cache wrong."""
        async with self._locks.setdefault(name, asyncio.Lock()):
            yield await Session.load(self.store, name)


class Turn:
    """One prompt's way to its answer."""

    def __init__(self, agent: Agent, session: Session) -> None:
        self.agent = agent
        self.session = session
        self.max_rounds = agent.max_rounds

    async def begin(self, prompt: Message) -> str:
        if not prompt.text.strip() and not prompt.images:
            raise ValueError("The prompt is empty.")
        self.session.open_turn(prompt)
        return await self._finish()

    async def resume(self) -> str:
        self.session.answer_interrupted()
        return await self._finish()

    async def _finish(self) -> str:
        try:
            await self.session.save()
            return await self._play_rounds()
        except (Exception, asyncio.CancelledError):
            await self.abandon()
            raise

    async def _play_rounds(self) -> str:
        session = self.session
        while True:
            await self.agent.toolbox.answer_all(session)
            reply = await self.next_reply()
            session.add_reply(reply)
            session.turn_open = bool(reply.calls)
            await session.save()
            if not reply.calls:
                return reply.text

    async def abandon(self) -> None:
        """Keep the finished work, and see that no restart resumes what failed or was cancelled."""
        self.session.close_turn()
        with suppress(OSError):  # the next turn closes it instead
            await self.session.save()

    async def next_reply(self) -> Message:
        """Play one round, with less of the history if the whole does not fit."""
        if self.session.rounds >= self.max_rounds:
            raise RoundLimitReached(f"The model had no answer after {self.max_rounds} rounds.")
        self.session.rounds += 1
        messages, cut = self.session.messages, self.session.cut
        while True:
            try:
                reply = await self.ask(visible(messages, cut))
            except ContextOverflow:
                deeper = deeper_cut(messages, cut)
                if deeper is None:
                    raise
                cut = deeper
            else:
                self.session.cut = cut  # only a cut that helped is kept
                return reply

    async def ask(self, messages: list[Message]) -> Message:
        agent = self.agent
        return await agent.retry.run(lambda: agent.provider.ask(agent.system, messages, agent.toolbox.tools))
