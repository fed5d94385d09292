"""The reply arrives in pieces, or stops arriving."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import breaks, errors, outages, pieces
from .exploration import EXPLORATION

SUITE = Suite(
    "stream",
    summary="The reply arrives in pieces, or stops arriving",
    driver=TurnDriver,
    needs={"streaming"},
    contracts=[pieces, breaks, errors, outages],
    invariants=INVARIANTS,
    preflight=check_wiring,
    exploration=EXPLORATION,
)
