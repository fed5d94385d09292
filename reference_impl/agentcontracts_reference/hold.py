"""What a turn does when nobody knows whether its request ran.

Sending the request again can pay twice and start the work twice. Giving up kills a leaf that is doing
fine. So a supervisor with one live leaf *holds*: it waits until it has something new to tell the model.
"""

import asyncio
from contextlib import suppress
from typing import Literal

from .agent import Agent, Turn
from .delegates import Delegates, Wake
from .errors import OutcomeUnknown, TransientError, TurnFailed
from .messages import Message
from .retry import RetryPolicy
from .session import Session
from .task import Controls, HoldEvent, Owner, Task

_BACKOFF_STEP = 5.0
_LONGEST_BACKOFF = 15.0
_REACHABILITY_ATTEMPTS = 10


class EndedUnknown(TurnFailed):
    """The task is over, with no further request. The message is the reason."""


class _Lost(Exception):
    """Carries an unknown outcome past the retry policy, which would send the request again."""


class SupervisedTurn(Turn):
    """A task's turn. The session's `hold.phase` tells a successor where it stood.

    It is "sent" from just before a request until its reply is stored, and "holding" from the decision
    to wait until the news is stored.
    """

    def __init__(
        self,
        agent: Agent,
        session: Session,
        task: Task,
        *,
        delegates: Delegates,
        controls: Controls,
        owner: Owner,
    ) -> None:
        super().__init__(agent, session)
        self.max_rounds = task.max_rounds
        self._task = task
        self._state = session.hold
        self._delegates = delegates
        self._controls = controls
        self._owner = owner

    async def next_reply(self) -> Message:
        while True:
            if self._state.phase == "sent":
                await self._hold_or_recover()
            if self._state.phase == "holding":
                await self._hold()
            self._read_messages()
            with suppress(_Lost):
                reply = await super().next_reply()
                self._state.phase = "clear"  # stored together with the reply
                return reply

    async def ask(self, messages: list[Message]) -> Message:
        self._state.phase = "sent"
        await self.session.save()  # first: after a crash in mid-request, the outcome is unknown too
        return await self.agent.retry.run(lambda: self._send(messages))

    async def _send(self, messages: list[Message]) -> Message:
        if self._controls.stopped:
            raise TurnFailed("The owner stopped the task.")
        try:
            return await self.agent.provider.ask(self.agent.system, messages, self.agent.toolbox.tools)
        except OutcomeUnknown as error:
            raise _Lost from error

    async def _hold_or_recover(self) -> None:
        if await self._has_one_live_leaf():
            self._state.phase = "holding"
            self._state.cycle += 1
            with suppress(OSError):  # a full disk is no reason to kill the leaf: hold in memory
                await self.session.save()
        else:
            await RetryPolicy(attempts=_REACHABILITY_ATTEMPTS).run(self._reach_provider)
            self._state.recovered = True

    async def _has_one_live_leaf(self) -> bool:
        """With two, news from one says nothing of what the lost request did to the other."""
        if not self._task.supervisor:
            return False
        states = {leaf: await self._delegates.state(leaf) for leaf in self._task.leaves}
        alive = [leaf for leaf, state in states.items() if state == "running"]
        if len(alive) != 1 or None in states.values():
            return False
        self._state.leaf = alive[0]
        return True

    async def _reach_provider(self) -> None:
        if not await self.agent.provider.is_reachable():
            raise TransientError("The provider cannot be reached.")

    async def _hold(self) -> None:
        if self.session.rounds >= self.max_rounds:
            raise self._end("round_limit")
        self._report("entered")
        with suppress(Exception):  # a note that cannot be delivered must not end the hold
            await self._owner.notify(f"A request's outcome is unknown. Holding for {self._state.leaf}.")
        wake = await self._wake_or_control()
        if self._controls.stopped:
            raise self._end("control")
        if self._controls.finalizing:
            raise self._end("finalize")
        await self._spend(wake)
        self._report("resumed", "wake" if wake else "owner_input")

    async def _wake_or_control(self) -> Wake | None:
        waking = asyncio.create_task(self._next_wake())
        steering = asyncio.create_task(self._controls.wait())
        try:
            await asyncio.wait([waking, steering], return_when=asyncio.FIRST_COMPLETED)
        finally:
            waking.cancel()
            steering.cancel()
            await asyncio.gather(waking, steering, return_exceptions=True)
        try:
            return None if waking.cancelled() else waking.result()
        except PermissionError:
            raise self._end("wait_refused") from None

    async def _next_wake(self) -> Wake:
        """A chatty leaf and a broken provider would otherwise make a tight loop of paid requests."""
        await asyncio.sleep(min(_BACKOFF_STEP * (self._state.cycle - 1), _LONGEST_BACKOFF))
        return await self._delegates.next_wake(self._state.leaf, after=self._state.spent_wake)

    async def _spend(self, wake: Wake | None) -> None:
        """The news and the mark that it is used land in one write, before the model sees it."""
        self._read_messages()
        if wake:
            news = f"Leaf {self._state.leaf} ({wake.kind}): {wake.news}"
            self.session.messages.append(Message("user", news))
            self._state.spent_wake = wake.id
        self._state.phase = "clear"
        try:
            await self.session.save()
        except OSError:
            raise self._end("ack_failed") from None

    def _read_messages(self) -> None:
        self.session.messages += [Message("user", text) for text in self._controls.messages]
        self._controls.messages.clear()

    def _end(self, reason: str) -> EndedUnknown:
        self._state.phase = "ended"  # stored as the turn is abandoned
        self._report("ended", reason)
        return EndedUnknown(reason)

    def _report(self, kind: Literal["entered", "resumed", "ended"], reason: str = "") -> None:
        self._owner.on_event(HoldEvent(self._task.id, kind, self._state.cycle, reason))
