"""A workflow started by hand."""

from pytest_agentcontracts import Suite

from . import gates, requests, running
from .driver import LaunchDriver, TurnEvent
from .exploration import EXPLORATION
from .preflight import preflight
from .workflows import Run, Workflow, WorkflowError, Workflows

SUITE = Suite(
    "launch",
    summary="A workflow started by hand",
    driver=LaunchDriver,
    contracts=[running, gates, requests],
    fakes=[Workflows],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = ["SUITE", "LaunchDriver", "Run", "TurnEvent", "Workflow", "WorkflowError", "Workflows"]
