"""One turn against a provider and tools that misbehave."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.preflight import check_wiring
from . import cancelling, endings, plain, replies, retries, secrets, servers, shapes, tools
from .exploration import EXPLORATION

SUITE = Suite(
    "turn",
    summary="One turn against a provider and tools that misbehave",
    driver=TurnDriver,
    contracts=[plain, retries, endings, replies, shapes, secrets, tools, servers, cancelling],
    preflight=check_wiring,
    exploration=EXPLORATION,
)
