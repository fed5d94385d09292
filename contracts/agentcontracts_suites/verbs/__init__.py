"""A composed action loses a race."""

from pytest_agentcontracts import Suite

from . import outcomes, writes
from .board import Board, BoardError, BoardTask
from .driver import VerbResult, VerbsDriver
from .exploration import EXPLORATION
from .preflight import preflight

SUITE = Suite(
    "verbs",
    summary="A composed action loses a race",
    driver=VerbsDriver,
    contracts=[outcomes, writes],
    fakes=[Board],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = ["SUITE", "Board", "BoardError", "BoardTask", "VerbResult", "VerbsDriver"]
