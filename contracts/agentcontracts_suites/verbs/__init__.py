"""A composed action loses a race."""

from pytest_agentcontracts import Suite

from . import outcomes, writes
from .board import Board, BoardError, BoardTask
from .driver import VerbResult, VerbsDriver
from .exploration import EXPLORATION

SUITE = Suite(
    "verbs",
    summary="A composed action loses a race",
    driver=VerbsDriver,
    contracts=[outcomes, writes],
    fakes=[Board],
    exploration=EXPLORATION,
)

__all__ = ["SUITE", "Board", "BoardError", "BoardTask", "VerbResult", "VerbsDriver"]
