"""A service's clients: they leave in the middle of a run, or are not who they should be."""

from pytest_agentcontracts import ChannelDriver, ServiceDriver, Suite

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import clients
from .exploration import EXPLORATION

SUITE = Suite(
    "endpoint",
    summary="A client disconnects, or names a conversation that is not theirs",
    driver=ServiceDriver,
    applies=lambda driver: not issubclass(driver, ChannelDriver),
    contracts=[clients],
    invariants=INVARIANTS,
    preflight=check_wiring,
    exploration=EXPLORATION,
)
