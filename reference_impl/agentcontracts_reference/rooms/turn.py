"""One member's turn: find its session, deliver the news, wait, and post the reply."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .alarm import Alarm, listening
from .archive import Archive
from .errors import DeadLiveId, GatewayError, NoSuchSession
from .gateway import Gateway
from .mirror import Mirror
from .record import Line, OpenTurn, Room, Seat
from .snapshot import Snapshot

Ending = Literal["replied", "passed", "late", "failed"]


@dataclass(frozen=True)
class Limits:
    deadline: float = 180
    """Seconds that a turn lasts with no sign of life."""
    cap: float = 1200
    """Seconds that a turn lasts at most."""
    poll: float = 5
    rounds: int = 3


@dataclass(frozen=True)
class TurnReport:
    member: str
    ending: Ending
    reason: str = ""


@dataclass
class Turns:
    """A turn is saved as open before its submit, and stays so until its reply is posted.

    So a late member, a lost response and a crash all leave the same mark, and one harvest mends them all.
    """

    gateway: Gateway
    archive: Archive
    mirror: Mirror
    limits: Limits

    async def take(self, room: Room, seat: Seat) -> Ending | None:
        """Offer the member a turn. `None` means that it has nothing to hear, or is not free to."""
        news = room.news_for(seat.member)
        if seat.open_turn is not None or not news:
            return None
        async with self.gateway.leased(seat), listening(self.gateway, self.limits.poll) as alarm:
            session = await self.read(room, seat) or await self.gateway.create(
                seat.member, room.session_title
            )
            if session.occupied:  # a prompt would interrupt it
                return None
            turn = OpenTurn(began=len(session.messages), covers=len(room.log))
            async with self.archive.edit(room.id) as room:
                seat = room.seats[seat.member]
                seat.stored_id, seat.open_turn = session.stored_id, turn
            await self._deliver(room, seat, session.live_id, news)
            finished = await self._watch(room, seat, turn, alarm)
        if finished is None:
            return "late"
        return "replied" if await self._close(room, seat, finished) else "passed"

    async def harvest(self, room: Room, seat: Seat) -> None:
        """Close a turn that was left open, if the member is done or its session is gone."""
        if seat.open_turn is None:
            return
        async with self.gateway.leased(seat):
            session = await self.read(room, seat)
        if session is None or not session.occupied:
            await self._close(room, seat, session)

    async def read(self, room: Room, seat: Seat) -> Snapshot | None:
        session = await self.gateway.find(seat, room.session_title)
        self.archive.require(room.id)
        self.mirror.reflect(room.id, seat.member, session)
        return session

    async def _deliver(self, room: Room, seat: Seat, live_id: str, news: Sequence[Line]) -> None:
        """Only a dead live id proves that the prompt did not arrive, so only that is retried, and once."""
        try:
            await self._send(live_id, news)
        except DeadLiveId:
            session = await self.read(room, seat)
            if session is None:
                raise
            await self._send(session.live_id, news)

    async def _send(self, live_id: str, news: Sequence[Line]) -> None:
        # Staged files die with the live id, so they are part of each attempt.
        for file in (file for line in news for file in line.files):
            await self.gateway.call("attach", live_id=live_id, name=file.name, data=file.base64)
        await self.gateway.call("submit", live_id=live_id, text=_prompt(news))

    async def _watch(self, room: Room, seat: Seat, turn: OpenTurn, alarm: Alarm) -> Snapshot | None:
        """The session once the member is done, or `None` if time runs out first."""
        now = asyncio.get_running_loop().time
        cap, deadline = now() + self.limits.cap, now() + self.limits.deadline
        failure: GatewayError | None = None
        while now() < min(deadline, cap):
            await alarm.wait()
            try:
                session, failure = await self.read(room, seat), None
            except GatewayError as error:  # the member works on, whether or not we can see it
                failure = error
                continue
            if session is None:
                raise NoSuchSession(f"The session of {seat.member} was deleted during its turn.")
            if session.occupied:
                deadline = now() + self.limits.deadline
            elif any(message.role == "assistant" for message in session.messages[turn.began :]):
                return session
        if failure is not None:
            raise failure
        return None

    async def _close(self, room: Room, seat: Seat, session: Snapshot | None) -> str | None:
        async with self.archive.edit(room.id) as current:
            return current.close_turn(seat.member, session)


def _prompt(news: Sequence[Line]) -> str:
    lines = "\n".join(f"{line.member or 'The user'}: {line.text}" for line in news)
    return f"New in the room:\n{lines}\n\nReply, or say (pass) if you have nothing to add."
