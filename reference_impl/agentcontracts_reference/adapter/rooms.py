"""The driver for the `rooms` suite."""

from agentcontracts_suites.rooms import Attachment, Line, Member, Question, RoomsDriver, Turn

from ..rooms import Card, File, Limits, Rooms, Seat
from ..rooms.snapshot import Approval


class ReferenceRooms(RoomsDriver):
    features = {"questions", "leases", "attachments", "profiles", "legacy_rooms"}

    async def setup(self) -> None:
        limits = Limits(self.turn_deadline, self.turn_cap, self.poll_interval, self.max_rounds)
        self.client = Rooms(self.world.gateway, self.world.store, limits)

    async def create_room(self, name: str, members: list[Member]) -> str:
        return await self.client.create(name, _seats(members))

    async def adopt_legacy_room(self, name: str, members: list[Member]) -> str:
        return await self.client.create(name, _seats(members), legacy=True)

    async def rename_room(self, room: str, name: str) -> None:
        await self.client.rename(room, name)

    async def disband_room(self, room: str) -> None:
        await self.client.disband(room)

    async def rooms(self) -> list[str]:
        return await self.client.ids()

    async def post(self, room: str, text: str, attachments: list[Attachment]) -> list[Turn]:
        reports = await self.client.post(room, text, [File.of(file.name, file.data) for file in attachments])
        return [Turn(report.member, failed=report.ending == "failed") for report in reports]

    async def log(self, room: str) -> list[Line]:
        return [Line(line.member, line.text) for line in await self.client.log(room)]

    async def questions(self) -> list[Question]:
        return [_question(card) for card in self.client.cards()]

    async def answer(self, request_id: str, values: list[str]) -> None:
        await self.client.answer(request_id, values)

    async def needs_attention(self, room: str) -> bool:
        return self.client.needs_attention(room)


def _seats(members: list[Member]) -> list[Seat]:
    return [Seat(member.name, member.remote) for member in members]


def _question(card: Card) -> Question:
    room, asked = card.room_id, card.pending
    if isinstance(asked, Approval):
        return Question(room, asked.request_id, "approval", asked.description, asked.choices, asked.command)
    return Question(room, asked.request_id, "question", asked.asks[0].text, asked.asks[0].choices)
