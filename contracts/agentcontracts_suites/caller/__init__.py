"""What the caller is shown, and callers that are slow, fail or leave."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import attaching, faults, showing

SUITE = Suite(
    "caller",
    summary="What the caller is shown is true, and a caller that is slow, fails or leaves does no harm",
    driver=TurnDriver,
    needs={"events"},
    applies=lambda driver: "events" in driver.features,
    contracts=[showing, faults, attaching],
    invariants=INVARIANTS,
    preflight=check_wiring,
)
