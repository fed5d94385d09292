"""A turn that ends at a question, and an answer that a later request brings."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import late, repeated

SUITE = Suite(
    "pauses",
    summary="One yes runs its call once, however late, how often and where it arrives",
    driver=TurnDriver,
    needs={"pauses"},
    applies=lambda driver: "pauses" in driver.features,
    contracts=[late, repeated],
    invariants=INVARIANTS,
    preflight=check_wiring,
)
