"""The rooms of one user: what a front end calls."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Sequence

from ..store import Store
from .archive import Archive
from .errors import GatewayError, NotPending
from .gateway import Connection, Gateway
from .mirror import Card, Mirror
from .record import File, Line, Room, Seat
from .snapshot import Approval, Pending
from .turn import Limits, TurnReport, Turns


class Rooms:
    def __init__(self, connection: Connection, store: Store, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._gateway = Gateway(connection)
        self._archive = Archive(store)
        self._mirror = Mirror()
        self._turns = Turns(self._gateway, self._archive, self._mirror, self._limits)
        self._floors: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def create(self, name: str, seats: Sequence[Seat], *, legacy: bool = False) -> str:
        """Make a room. A `legacy` one is from before ids, and keeps the sessions titled by its name."""
        by_member = {seat.member: seat for seat in seats}
        if len(by_member) < len(seats):
            raise ValueError(f"A member has one seat in a room, not {[seat.member for seat in seats]}.")
        room = Room(uuid.uuid4().hex, name, by_member, legacy_name=name if legacy else None)
        await self._archive.save(room)
        return room.id

    async def rename(self, room_id: str, name: str) -> None:
        async with self._archive.edit(room_id) as room:
            room.name = name

    async def disband(self, room_id: str) -> None:
        """Forget the room. A post that is running in it raises `NoSuchRoom` at its next step."""
        await self._archive.remove(room_id)
        self._mirror.clear(room_id)
        self._floors.pop(room_id, None)

    async def ids(self) -> list[str]:
        return await self._archive.ids()

    async def log(self, room_id: str) -> list[Line]:
        return (await self._archive.load(room_id)).log

    async def post(self, room_id: str, text: str, files: Sequence[File] = ()) -> list[TurnReport]:
        """Say something, and let the members answer it and each other, for a bounded number of rounds."""
        async with self._archive.edit(room_id) as room:
            room.log.append(Line(None, text, tuple(files)))
        reports: list[TurnReport] = []
        async with self._floors[room_id]:  # two posts at once would prompt a member twice
            for _ in range(self._limits.rounds):
                failed = {report.member for report in reports if report.ending == "failed"}
                latest = await self._round(room_id, [member for member in room.seats if member not in failed])
                reports += latest
                if not any(report.ending == "replied" for report in latest):
                    break
        return reports

    def cards(self) -> list[Card]:
        return self._mirror.cards

    def needs_attention(self, room_id: str) -> bool:
        return any(card.room_id == room_id for card in self.cards())

    async def answer(self, request_id: str, values: Sequence[str]) -> None:
        """Give a value for each question of a request, or the choice for an approval."""
        card = self._mirror.card(request_id)
        _check_answer(card.pending, values)
        room = await self._archive.load(card.room_id)
        seat = room.seats[card.member]
        async with self._gateway.leased(seat):
            # A human is slow: the live id that first showed the card may be long dead.
            session = await self._turns.read(room, seat)
            if session is None or session.pending != card.pending:
                raise NotPending(f"{card.member} is no longer waiting on {request_id!r}.")
            await self._gateway.respond(session.live_id, card.pending, values)
        self._mirror.dismiss(card)

    async def _round(self, room_id: str, members: Sequence[str]) -> list[TurnReport]:
        """Late replies are posted first, so that every member hears them. One's failure stops no other."""
        reports: dict[str, TurnReport] = {}
        for step in (self._turns.harvest, self._turns.take):
            for member in [member for member in members if member not in reports]:
                room = await self._archive.load(room_id)
                try:
                    if ending := await step(room, room.seats[member]):
                        reports[member] = TurnReport(member, ending)
                except GatewayError as error:
                    reports[member] = TurnReport(member, "failed", str(error))
        return list(reports.values())


def _check_answer(pending: Pending, values: Sequence[str]) -> None:
    if isinstance(pending, Approval):
        if len(values) != 1 or values[0] not in pending.choices:
            raise ValueError(f"An approval takes one of {pending.choices}, not {list(values)}.")
    elif len(values) != len(pending.asks):
        raise ValueError(f"The request has {len(pending.asks)} question(s), but got {len(values)} value(s).")
