"""Contracts for a workflow that a user starts by a command, and not through the model.

The command leaves a *request* in its session. The client then sends a turn that *carries* the request, and
that turn launches the workflow. A *gate* is a condition that can refuse a launch, such as the master switch.
"""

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
