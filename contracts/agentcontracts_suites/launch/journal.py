"""The suite's typed events: what the runner journals, and what a generated scenario notes."""

from pytest_agentcontracts import Event, Outcome, TypedEvent

from .driver import TurnEvent


class Start(TypedEvent, point="workflows.start"):
    """The runtime starts a workflow."""

    session: str
    name: str
    trigger: str


class TurnEnded(TypedEvent, point="workflows.turn"):
    """A turn has ended. It was `launching` if it carried a request that had been accepted."""

    session: str
    began: Event
    outcome: Outcome[list[TurnEvent]]
    launching: bool
