"""The runtime's client side: several agents in one room, each with a session on a gateway."""

from .errors import GatewayError, NoSuchRoom, NotPending, RoomError, RoomUnreadable
from .gateway import Connection
from .mirror import Card
from .record import File, Line, Seat
from .rooms import Rooms
from .turn import Limits, TurnReport

__all__ = [
    "Card",
    "Connection",
    "File",
    "GatewayError",
    "Limits",
    "Line",
    "NoSuchRoom",
    "NotPending",
    "RoomError",
    "RoomUnreadable",
    "Rooms",
    "Seat",
    "TurnReport",
]
