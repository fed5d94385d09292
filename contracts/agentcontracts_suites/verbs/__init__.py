"""Contracts for an action that takes several steps on a shared task, while others change that task.

A *verb* is such an action, as an agent issues it: "plan" may claim a task, set its plan and start it. Each
*step* is guarded, and gives nothing back if the task is no longer as the step expects. The *rival* is
whoever else changes the task meanwhile.
"""

from pytest_agentcontracts import Suite

from . import invariants, outcomes, writes
from .board import Board, BoardError, BoardTask
from .driver import VerbResult, VerbsDriver
from .exploration import EXPLORATION
from .preflight import preflight

SUITE = Suite(
    "verbs",
    summary="A composed action loses a race",
    driver=VerbsDriver,
    contracts=[outcomes, writes],
    fakes=[Board],
    invariants=[
        invariants.effect_follows_the_commit,
        invariants.steps_build_on_each_other,
        invariants.verdict_follows_the_steps,
    ],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = ["SUITE", "Board", "BoardError", "BoardTask", "VerbResult", "VerbsDriver"]
