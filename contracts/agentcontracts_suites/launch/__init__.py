"""Contracts for a workflow that a user starts by a command, and not through the model.

The command leaves a *request* in its session. The client then sends a turn that *carries* the request, and
that turn launches the workflow. A *gate* is a condition that can refuse a launch, such as the master switch.
"""

from pytest_agentcontracts import Suite

from ..common.invariants import key_stays_secret
from . import gates, invariants, requests, running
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
    invariants=[
        key_stays_secret,
        invariants.each_start_has_its_own_command,
        invariants.every_turn_ends_once,
        invariants.launches_bypass_the_model,
    ],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = ["SUITE", "LaunchDriver", "Run", "TurnEvent", "Workflow", "WorkflowError", "Workflows"]
