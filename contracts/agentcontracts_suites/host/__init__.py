"""Contracts for a session host: a server between clients and an agent engine.

A client sends a *prompt*, and gets a *receipt* with its id. The host hands it to the engine as a
*submission*, which may be queued, then *promoted* out of the queue, and consumed by a *run*. A run has
*settled* once it and all its tools have stopped, and the engine gives *proof* of that on request.

Images are *staged* as uploads, which a prompt then *redeems*. Their bytes are *charged* against a quota for
as long as the engine may read them. The *gauge* is the host's own count of those bytes.
"""

from pytest_agentcontracts import Suite

from . import (
    capabilities,
    deadlines,
    endings,
    invariants,
    queued,
    references,
    refusals,
    shutdown,
    staging,
    states,
)
from .core import SUITE as CORE_SUITE
from .core import HostCoreDriver
from .driver import HostDriver
from .engine import Engine
from .exploration import EXPLORATION
from .preflight import preflight
from .settings import Settings
from .transport import Transport
from .vocabulary import TOOL_ACTIVITY, HostEvent, HostSettings, Image, Prompt, Refused, Report, Result

SUITE = Suite(
    "host",
    summary="Who owns a prompt, and the bytes that it holds",
    driver=HostDriver,
    contracts=[capabilities, staging, references, queued, refusals, endings, shutdown, deadlines],
    fakes=[Engine, Transport, Settings],
    invariants=[
        invariants.prompt_is_submitted_once,
        states.prompt_ends_once,
        invariants.success_is_earned,
        invariants.stop_that_succeeds_has_stopped,
        invariants.gated_events_stay_gated,
    ],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = [
    "CORE_SUITE",
    "SUITE",
    "TOOL_ACTIVITY",
    "Engine",
    "HostCoreDriver",
    "HostDriver",
    "HostEvent",
    "HostSettings",
    "Image",
    "Prompt",
    "Refused",
    "Report",
    "Result",
    "Settings",
    "Transport",
]
