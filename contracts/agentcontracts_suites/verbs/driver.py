"""What an adapter provides for the `verbs` suite."""

from abc import abstractmethod
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from pytest_agentcontracts import Driver, misuse


@dataclass(frozen=True)
class VerbResult:
    """What the agent is told. `hint` is all the text that comes with the status: message and advice."""

    status: Literal["done", "declined", "invalid_state"]
    hint: str = ""


class VerbsDriver(Driver):
    """One verb of a runtime: an action that is several guarded steps on a task in `world.board`."""

    verb: str = "plan"

    steps: tuple[str, ...] = ("claim", "set_plan", "start")
    """The board steps that the verb takes, in order."""

    effect: str | None = "announce"
    """The outside effect that the verb has when it succeeds, if any."""

    refetch_marker: str = ""
    """Words that a hint has only if it tells the agent to fetch the task again, in any case of letters.

    Without them, a contract that has to recognise that advice is unsupported.
    """

    @abstractmethod
    def run_verb(self, verb: str, task: str, agent: str) -> Awaitable[VerbResult] | VerbResult:
        """Issue the verb as this agent. Raising means that the agent's call crashed."""

    @classmethod
    def validate(cls) -> None:
        super().validate()
        steps = cls.steps if isinstance(cls.steps, tuple | list) else ()
        if len(steps) < 2 or len(set(steps)) < len(steps):
            misuse(f"`steps` must be a tuple of two or more different names, not {cls.steps!r}.")
        if not isinstance(cls.refetch_marker, str) or cls.refetch_marker.isspace():
            misuse(f"`refetch_marker` must be a string, such as 'fetch', not {cls.refetch_marker!r}.")
