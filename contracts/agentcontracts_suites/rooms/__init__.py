"""A member's turn over a fragile gateway."""

from pytest_agentcontracts import Suite

from . import finding, late, questions, replies, submitting
from .driver import Attachment, Line, Member, Question, RoomsDriver, Turn
from .exploration import EXPLORATION
from .gateway import Gateway
from .preflight import preflight
from .rpc import RpcError

SUITE = Suite(
    "rooms",
    summary="A member's turn over a fragile gateway",
    driver=RoomsDriver,
    contracts=[finding, submitting, replies, questions, late],
    fakes=[Gateway],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = ["SUITE", "Attachment", "Gateway", "Line", "Member", "Question", "RoomsDriver", "RpcError", "Turn"]
