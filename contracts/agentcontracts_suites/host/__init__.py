"""Who owns a prompt, and the bytes that it holds: contracts for a session host."""

from pytest_agentcontracts import Suite

from . import capabilities, deadlines, endings, queued, references, refusals, shutdown, staging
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
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = [
    "SUITE",
    "TOOL_ACTIVITY",
    "Engine",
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
