"""The suite's typed events: what the daemon journals, and what a generated scenario notes."""

from pytest_agentcontracts import Event, TypedEvent

from .delegates import LeafState, WakeKind
from .driver import TaskOutcome


class Probe(TypedEvent, point="delegates.probe"):
    """The runtime asks whether a leaf is alive. `result` is the leaf's state."""

    leaf: str


class Wait(TypedEvent, point="delegates.wait"):
    """The runtime waits for a leaf's news. With a `timeout` of 0 it only looks."""

    timeout: float | None


class Release(TypedEvent, point="delegates.release"):
    """The runtime ends a task's leaves."""

    task_id: str


class Spawned(TypedEvent, point="delegates.spawned"):
    """A task has been given its leaves, in this state."""

    state: LeafState


class Woke(TypedEvent, point="delegates.wake"):
    """A leaf has news."""

    leaf: str
    kind: WakeKind
    news: str


class TaskBegins(TypedEvent, point="delegates.task"):
    """A generated task begins. With `key_revoked`, the provider refuses each of its requests."""

    key_revoked: bool


class Move(TypedEvent, point="delegates.move"):
    """The scenario does something to a holding task."""


class Moved(TypedEvent, point="delegates.moved"):
    """The task has had time to react to the move `began`."""

    began: Event
    task_ended: bool


class AtRest(TypedEvent, point="delegates.at_rest"):
    """The task has returned. `surplus` counts its open connections beyond the declared pool."""

    surplus: int
    outcome: TaskOutcome | None


class ResumedAgain(TypedEvent, point="delegates.resumed_again"):
    """A successor has had time to resume a task that had ended. `done` says that it has returned."""

    done: bool
