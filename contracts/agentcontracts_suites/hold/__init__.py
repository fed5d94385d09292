"""Contracts for a supervisor whose model request was sent, and whose reply was lost.

The supervisor has handed work to a delegate, its *leaf*, which a daemon runs. Sending the request again
could be billed twice and start that work twice. So the task *holds*: it waits until the leaf has news, a
*wake*, and then asks the model a new question.
"""

from pytest_agentcontracts import Suite

from ..common.invariants import key_stays_secret, no_effect_twice, only_ordered_calls_run
from . import endings, events, exceptions, invariants, restarts, waiting
from .delegates import DeadSocket, Delegates, Refused, Wake
from .driver import HoldDriver, HoldEvent, Task, TaskOutcome
from .exploration import EXPLORATION
from .preflight import preflight

SUITE = Suite(
    "hold",
    summary="A paid request whose outcome nobody knows",
    driver=HoldDriver,
    contracts=[waiting, exceptions, endings, restarts, events],
    fakes=[Delegates],
    invariants=[
        no_effect_twice,
        only_ordered_calls_run,
        key_stays_secret,
        invariants.lost_request_is_not_sent_again,
        invariants.ended_task_stays_ended,
        invariants.wake_is_told_once,
        invariants.waits_only_with_cause,
        invariants.repeated_holds_back_off,
        invariants.news_names_its_leaf,
        invariants.news_comes_with_tools,
    ],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = [
    "SUITE",
    "DeadSocket",
    "Delegates",
    "HoldDriver",
    "HoldEvent",
    "Refused",
    "Task",
    "TaskOutcome",
    "Wake",
]
