"""What blocked members are waiting for. The gateway owns it; this is only the latest sighting."""

from dataclasses import dataclass

from .errors import NotPending
from .snapshot import Pending, Snapshot


@dataclass(frozen=True)
class Card:
    room_id: str
    member: str
    pending: Pending


class Mirror:
    def __init__(self) -> None:
        self._cards: dict[tuple[str, str], Card] = {}

    @property
    def cards(self) -> list[Card]:
        return list(self._cards.values())

    def card(self, request_id: str) -> Card:
        for card in self.cards:
            if card.pending.request_id == request_id:
                return card
        raise NotPending(f"No member is waiting on {request_id!r}.")

    def reflect(self, room_id: str, member: str, session: Snapshot | None) -> None:
        if session is None or session.pending is None:
            self._cards.pop((room_id, member), None)
        else:
            self._cards[room_id, member] = Card(room_id, member, session.pending)

    def dismiss(self, card: Card) -> None:
        """Remove this card, but not the member's next one, if a poll has seen that already."""
        self._cards = {key: other for key, other in self._cards.items() if other != card}

    def clear(self, room_id: str) -> None:
        self._cards = {key: card for key, card in self._cards.items() if card.room_id != room_id}
