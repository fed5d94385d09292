"""The suite's typed events: what the board journals, and what a generated scenario notes."""

from pytest_agentcontracts import TypedEvent

from .board import BoardTask


class Step(TypedEvent, point="board.step"):
    """The runtime tries a step. `result` is the task if that worked, and `None` if it did not."""

    step: str
    agent: str


class Effect(TypedEvent, point="board.effect"):
    """An outside effect fires. `task` is what was committed at that moment."""

    effect: str
    task: BoardTask | None


class AtRest(TypedEvent, point="board.at_rest"):
    """A generated scenario is over, and this has become of its task."""

    task: BoardTask | None
