"""The services behind a runtime's own tools, and its database."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import database, upstreams
from .exploration import EXPLORATION

SUITE = Suite(
    "service",
    summary="No effect happens twice, whatever goes wrong with the services that a driver's `upstreams` name",
    driver=TurnDriver,
    applies=lambda driver: bool(getattr(driver, "upstreams", None)),
    contracts=[upstreams, database],
    invariants=INVARIANTS,
    preflight=check_wiring,
    exploration=EXPLORATION,
)
