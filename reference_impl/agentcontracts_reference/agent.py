"""The turn loop: ask the model, run the tools that it calls, ask again."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from .compaction import SUMMARISE, deeper_cut, transcript, visible, with_summary
from .errors import (
    ContextOverflow,
    ProviderError,
    Rejected,
    RoundLimitReached,
    TurnFailed,
    UnknownQuestion,
    Waiting,
)
from .messages import Image, Message
from .provider import Provider
from .retry import RetryPolicy
from .screen import Caller, screen, shown_to
from .session import Session
from .store import Records
from .tools import Approver, Tool, Toolbox

MOST_RESUMES = 5


class Agent:
    """Runs turns in named, durable sessions. To cancel a turn, cancel the task that awaits it.

    A turn returns the model's answer once it is stored. It raises `TurnFailed`, or the store's `OSError`.
    However it ends, its tools have stopped by then, and the session can take another turn.

    `fallback` is asked whenever `provider` has failed for good. With `summarise`, the model is asked for a
    summary of the messages that no longer fit; otherwise they are only hidden from it. A history of more
    than `most_messages` is summarised without waiting for an overflow.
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
        fallback: Provider | None = None,
        summarise: bool = False,
        most_messages: float = math.inf,
    ) -> None:
        self.provider = provider
        self.fallback = fallback
        self.summarise = summarise
        self.most_messages = most_messages
        self.store = store
        self.toolbox = Toolbox(tools, approve)
        self.system = system
        self.max_rounds = max_rounds
        self.retry = retry or RetryPolicy()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(
        self,
        prompt: str,
        *,
        session: str = "default",
        images: Iterable[Image] = (),
        caller: Caller | None = None,
        message_id: str | None = None,
    ) -> str:
        """`caller` is shown the text, the calls and the ending as they come.

        A `message_id` that the session knows starts no turn. It gets that message's ending, or takes up its
        turn if a crash has interrupted that.
        """
        async with shown_to(caller):
            if message_id is not None:
                return await self._run_once(
                    message_id, Message("user", prompt, images=tuple(images)), session
                )
            return await self._run(prompt, session, images)

    async def _run(self, prompt: str, session: str, images: Iterable[Image]) -> str:
        message = Message("user", prompt, images=tuple(images))
        async with self.session(session) as history:
            history.drop_if_unanswered(message)
            return await Turn(self, history).begin(message)

    async def _run_once(self, id: str, prompt: Message, name: str) -> str:
        """The id is stored in the write that stores its prompt, so a crash leaves both or neither."""
        async with self.session(name) as stored:
            if id not in stored.received:
                stored.note_arrival(id, prompt)
                return await Turn(self, stored).begin(prompt)
            return await Turn(self, stored).resume() if stored.is_open(id) else stored.answer_to(id)

    async def answer(
        self, answers: Mapping[str, bool], *, session: str = "default", caller: Caller | None = None
    ) -> str:
        """Go on with a turn that has raised `Waiting`. Its questions close in the turn's next write."""
        async with shown_to(caller), self.session(session) as paused:
            screen().waiting |= {*paused.questions.values()}
            for question, yes in answers.items():
                if question not in paused.questions:
                    raise UnknownQuestion("No such question is open.")
                paused.verdicts[paused.questions.pop(question)] = yes
            return await Turn(self, paused).resume()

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
        """The attempt is counted in the first write, so a turn that kills its process is given up."""
        self.session.resumes += 1
        if self.session.resumes > MOST_RESUMES:
            await self.abandon()
            raise TurnFailed(f"The turn has been interrupted {self.session.resumes} times, and is given up.")
        self.session.answer_interrupted()
        return await self._finish()

    async def _finish(self) -> str:
        try:
            await self.session.save()
            return await self._play_rounds()
        except Waiting:
            raise
        except Rejected:
            self.session.withhold_unaccepted()
            await self.abandon()
            raise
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
        await self._shorten_in_time()
        messages, cut, summary = self.session.messages, self.session.cut, self.session.summary
        while True:
            try:
                reply = await self.ask(with_summary(summary, visible(messages, cut)))
            except ContextOverflow:
                deeper = deeper_cut(messages, cut)
                if deeper is None:
                    raise
                if self.agent.summarise:
                    summary = await self._summarise(summary, messages[cut:deeper])
                cut = deeper
            else:
                self.session.cut, self.session.summary = cut, summary  # only a cut that helped is kept
                await screen().keep(reply.text)
                return reply

    async def _shorten_in_time(self) -> None:
        """The history still fits, so a summary that fails costs nothing, and the next round tries again."""
        session = self.session
        is_long = len(session.messages) - session.cut > self.agent.most_messages
        if is_long and (shorter := deeper_cut(session.messages, session.cut)):
            old = session.messages[session.cut : shorter]
            with suppress(ProviderError):
                summary = await self._summarise(session.summary, old)
                session.cut, session.summary = shorter, summary

    async def _summarise(self, earlier: str, dropped: list[Message]) -> str:
        """A summary that fails, is empty or stops short fails the turn, and so replaces nothing."""
        agent, request = self.agent, [transcript(earlier, dropped)]
        return (await agent.retry.run(lambda: agent.provider.ask(SUMMARISE, request, ()))).text

    async def ask(self, messages: list[Message]) -> Message:
        """Only the request goes to the fallback, so no tool runs again. Each round begins with the first."""
        try:
            return await self._ask_at(self.agent.provider, messages)
        except ProviderError as error:
            if self.agent.fallback is None or isinstance(error, ContextOverflow):
                raise
        return await self._ask_at(self.agent.fallback, messages)

    async def _ask_at(self, provider: Provider, messages: list[Message]) -> Message:
        agent, tools, on_cancel = self.agent, self.agent.toolbox.tools, self.session.add_stopped_text
        if screen().is_watched:
            provider = replace(provider, on_text=screen().show)
        return await agent.retry.run(lambda: provider.ask(agent.system, messages, tools, on_cancel))
