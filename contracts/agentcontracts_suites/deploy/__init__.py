"""The runtime as it is deployed: as several replicas, and replaced every day."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.deploys import has_shutdown
from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import replicas, restarts, shutdowns

SUITE = Suite(
    "deploy",
    summary="No turn is lost and no effect is repeated on two replicas, in a deploy, or in many restarts",
    driver=TurnDriver,
    applies=lambda driver: "durable" in driver.features or has_shutdown(driver),
    contracts=[replicas, shutdowns, restarts],
    invariants=INVARIANTS,
    preflight=check_wiring,
)
