"""The suite's typed events: what the board journals, and what a generated scenario notes."""

from pytest_agentcontracts import Event, Outcome, TypedEvent

from .board import BoardTask
from .driver import VerbResult


class Step(TypedEvent, point="board.step"):
    """The runtime tries a step. `result` is the task if that worked, and `None` if it did not."""

    step: str
    agent: str


class Effect(TypedEvent, point="board.effect"):
    """An outside effect fires. `task` is what was committed at that moment."""

    effect: str
    task: BoardTask | None


class VerbEnded(TypedEvent, point="board.verdict"):
    """One agent's verb has ended. `call` is the event at which it began."""

    agent: str
    outcome: Outcome[VerbResult]
    call: Event


class AtRest(TypedEvent, point="board.at_rest"):
    """The scenario is over. `steps` and `effect` are those that the driver declares."""

    task: BoardTask | None
    steps: tuple[str, ...]
    effect: str | None
