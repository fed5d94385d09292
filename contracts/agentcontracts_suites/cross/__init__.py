"""Each thing that a runtime can be doing, with each thing that can go wrong meanwhile."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import pairs
from .conversations import EXPLORATION

SUITE = Suite(
    "cross",
    summary="Each kind of trouble meets each activity, at each of its steps. The invariants hold, the turn "
    "ends, and the next one completes",
    driver=TurnDriver,
    contracts=[pairs],
    invariants=INVARIANTS,
    preflight=check_wiring,
    exploration=EXPLORATION,
)
