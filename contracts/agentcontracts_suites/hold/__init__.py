"""A paid request whose outcome nobody knows."""

from pytest_agentcontracts import Suite

from . import endings, events, exceptions, restarts, waiting
from .delegates import DeadSocket, Delegates, Refused, Wake
from .driver import HoldDriver, HoldEvent, Task, TaskOutcome
from .exploration import EXPLORATION
from .preflight import preflight

SUITE = Suite(
    "hold",
    summary="A paid request whose outcome nobody knows",
    driver=HoldDriver,
    contracts=[waiting, exceptions, endings, restarts, events],
    fakes=[Delegates],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = [
    "SUITE",
    "DeadSocket",
    "Delegates",
    "HoldDriver",
    "HoldEvent",
    "Refused",
    "Task",
    "TaskOutcome",
    "Wake",
]
