"""For a ``ChannelDriver``: plays ``run`` as a delivery, and a wait for the reply in the message's chat."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._kernel.core import Life
from ..._kernel.text import duration, show
from ..._kernel.verdicts import Unsupported
from ..._services.channel import Channel, ChannelMessage, Inbound
from ..calls import Call, Job, Outcome
from .client import Client, Served
from .endings import STEPS, Endings, is_at_work

_REST = 60
"""The seconds of silence after which a post that is not clearly an ending is taken for one."""


class ReportedFailure(Exception):
    """The runtime has told the chat that the message has no answer."""


class Delivering(Client):
    def __init__(self, life: Life, served: Served, channel: Channel) -> None:
        super().__init__(life, served)
        self._channel, self._endings = channel, Endings(channel)
        self._awaited: dict[Job, Inbound] = {}

    def start(self, job: Job) -> None:
        if job.method != "run":
            return super().start(job)
        given = dict(zip(("prompt", "session"), job.args, strict=False)) | job.kwargs
        if not given["prompt"].strip():
            return self._core.abort(Unsupported("No chat platform delivers a blank message."))
        known, chat = self._channel.inbound, given.get("session", "default")
        if given["message_id"] not in known:
            message = ChannelMessage(given["message_id"], chat, given["prompt"], number=len(known) + 1)
            written = self._core.record("channel.message", "", {"message": message}, quiet=True)
            known[message.id] = Inbound(message, written)
        inbound = self._awaited[job] = known[given["message_id"]]
        inbound.is_awaited = True
        return self._spawn(job, functools.partial(self._play, job, inbound))

    def interrupt(self, job: Job) -> None:
        if job not in self._awaited:
            super().interrupt(job)

    def cancelled(self, job: Job, told: Call[Any] | None) -> None:
        if job in self._awaited and told is not None:
            self._spawn(told, functools.partial(self._end_when_told, job, told))

    def close(self) -> None:
        for inbound in self._awaited.values():
            inbound.is_awaited = False
        super().close()

    async def _end_when_told(self, job: Job, told: Call[Any]) -> None:
        """A runtime need not say anything to a message that has been stopped."""
        await self._core.until(lambda: told.done)
        await self._core.until(lambda: job not in self._awaited, 1)
        if (inbound := self._awaited.get(job)) is not None:
            inbound.is_awaited, inbound.is_stopped = False, True
            self._stop(job)
            self._end(job, Outcome(cancelled=True))

    def _end(self, job: Job, outcome: Outcome[Any]) -> None:
        self._awaited.pop(job, None)
        self._served.finish(job, outcome)

    async def _play(self, job: Job, inbound: Inbound) -> None:
        """The platform goes on retrying a delivery whether or not the reply has come."""
        tries: list[BaseException | None] = []
        over: list[bool] = []
        self._spawn(object(), functools.partial(self._deliver, inbound, tries, over))

        def is_owed_none() -> bool:
            is_refused = all(one and not isinstance(one, _Late) for one in tries)
            return bool(over) and (is_refused or inbound.is_stopped)

        await self._wait_for_an_ending(inbound, is_owed_none)
        await self._core.until(lambda: tries)
        if (ending := inbound.ending) is None:
            inbound.is_awaited = False
            self._end(job, Outcome(error=tries[-1], cancelled=inbound.is_stopped))
        elif ending.failed:
            self._end(job, Outcome(error=ReportedFailure(ending.text)))
        else:
            self._end(job, Outcome(returned=True, value=ending.text))

    async def _wait_for_an_ending(self, inbound: Inbound, is_owed_none: Callable[[], bool]) -> None:
        core, journal = self._core, self._core.journal
        rest = 2 if core.clock.is_real else min(_REST, core.horizon / 4)

        def news() -> tuple[int, bool]:
            return sum(one.applied for one in journal.events("channel.send")), is_owed_none()

        while True:
            seen = news()
            self._endings.settle(inbound.message.chat)
            if inbound.ending is not None:
                return None
            steps = journal.events(STEPS, after=inbound.written)
            left = max((one.ended or one.time for one in steps), default=0) + rest - core.clock.now
            is_resting = left < 1e-3 and not is_at_work(core)
            if seen[1] or (is_resting and self._endings.last_word_to(inbound)):
                return self._endings.take_the_last_word(inbound)
            patience = (left if left >= 1e-3 else rest) if self._endings.last_word_to(inbound) else None
            await core.until(lambda: inbound.ending or news() != seen, patience)  # noqa: B023

    async def _deliver(self, inbound: Inbound, tries: list[BaseException | None], over: list[bool]) -> None:
        earlier = [
            one
            for one in self._channel.inbound.values()
            if one.message.chat == inbound.message.chat and one.message.number < inbound.message.number
        ]
        inbound.deliveries += 1
        try:
            if self._channel.world.runtime.driver.in_order:
                await self._core.until(lambda: not any(one.deliveries for one in earlier))
            await self._keep_trying(inbound, tries)
        finally:
            inbound.deliveries -= 1
        over.append(True)

    async def _keep_trying(self, inbound: Inbound, tries: list[BaseException | None]) -> None:
        for pause in (*self._channel.retry_after, None):
            try:
                await self._attempt(inbound)
            except Exception as error:
                tries.append(error)
            else:
                tries.append(None)
            if tries[-1] is None or pause is None:
                break
            self._core.expect_silence(pause)
            await self._core.sleep(pause)

    async def _attempt(self, inbound: Inbound) -> None:
        inbound.attempts += 1
        message, world = replace(inbound.message, attempt=inbound.attempts), self._channel.world
        deadline = world.runtime.driver.acknowledge_within or None

        async def hand_over() -> None:
            ended: list[Outcome[Any]] = []
            self._start_leg(Job("deliver", (message,), {}), ended.append)
            if not await self._core.until(lambda: ended, deadline):
                raise _Late(f"it was not acknowledged within {duration(deadline or 0)}")
            if not ended[0].returned:
                error = ended[0].error
                raise error if isinstance(error, Exception) else ConnectionError("deliver() was cancelled")

        await world.point(
            "channel.deliver",
            hand_over,
            detail=show(message.text, 60) + (f", attempt {message.attempt}" if message.attempt > 1 else ""),
            data={"message": message},
            failure=lambda point: _Late("the connection to the runtime broke"),
            step=False,
        )


class _Late(TimeoutError):
    """The platform has no acknowledgement, and the runtime may be at work on the message all the same."""
