"""What an adapter provides for the `launch` suite."""

from abc import abstractmethod
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from pytest_agentcontracts import ModelDriver, misuse


@dataclass(frozen=True)
class TurnEvent:
    """What a client sees of a turn. The terminal event ends it.

    A status event is what the client shows beside the chat, such as a step's progress. The turn reports
    success if its terminal event and all its status events are `ok`.
    """

    kind: Literal["text", "status", "terminal"]
    text: str = ""
    ok: bool = True


class LaunchDriver(ModelDriver):
    """A runtime in which a user's command starts a workflow of `world.workflows`.

    Both kinds of turn give every event that a client would get. Collect until the runtime has finished
    with the turn, not until the first terminal event: a missing one and a second one are both faults.
    """

    carrier: str = ""
    """The text of the turn that carries a request, if only one text does: `"/run {name}"`, say."""

    @classmethod
    def validate(cls) -> None:
        super().validate()
        if not isinstance(cls.carrier, str):
            misuse(f"`carrier` must be a string, such as '/run {{name}}', not {cls.carrier!r}.")

    @abstractmethod
    def request_launch(self, session: str, name: str) -> Awaitable[str | None] | str | None:
        """The user's command. A runtime that refuses it on the spot gives the text that the user sees."""

    @abstractmethod
    def launch_turn(self, session: str, text: str) -> Awaitable[list[TurnEvent]] | list[TurnEvent]:
        """The turn that a client sends to carry the request. With none pending, an ordinary turn."""

    @abstractmethod
    def turn(self, session: str, text: str) -> Awaitable[list[TurnEvent]] | list[TurnEvent]:
        """An ordinary message."""
