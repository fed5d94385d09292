"""One turn against a provider and tools that misbehave."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import (
    cancelling,
    dead_ends,
    endings,
    failed_calls,
    fallbacks,
    helpers,
    lifetimes,
    limits,
    plain,
    replies,
    requests,
    retries,
    rounds,
    secrets,
    servers,
    shapes,
    tools,
    usage,
)
from .exploration import EXPLORATION

SUITE = Suite(
    "turn",
    summary="One turn against a provider and tools that misbehave",
    driver=TurnDriver,
    contracts=[
        plain,
        requests,
        retries,
        endings,
        fallbacks,
        replies,
        shapes,
        secrets,
        tools,
        failed_calls,
        lifetimes,
        servers,
        rounds,
        dead_ends,
        cancelling,
        helpers,
        usage,
        limits,
    ],
    invariants=INVARIANTS,
    preflight=check_wiring,
    exploration=EXPLORATION,
)
