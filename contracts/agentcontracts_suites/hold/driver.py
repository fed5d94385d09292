"""What an adapter provides for the `hold` suite."""

from abc import abstractmethod
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from pytest_agentcontracts import ModelDriver, misuse


@dataclass(frozen=True)
class Task:
    """Work for the runtime, with the tools of `world.tools`. Its `leaves` have been started already."""

    id: str
    prompt: str
    leaves: tuple[str, ...]
    supervisor: bool = True
    max_rounds: int = 12


@dataclass(frozen=True)
class TaskOutcome:
    """How a task ended. `recovered` says that it sent a lost request again, because no hold applied."""

    status: Literal["completed", "ended_unknown"]
    text: str = ""
    recovered: bool = False


@dataclass(frozen=True)
class HoldEvent:
    """A change that the runtime reports of a hold.

    On `entered`, `cycle` counts the task's holds from 1. docs/suites/hold.md lists the values of `reason`.
    """

    kind: Literal["entered", "resumed", "ended"]
    cycle: int = 0
    reason: str = ""


class HoldDriver(ModelDriver):
    """A runtime whose tasks hand work to the leaves of `world.delegates`.

    Features: `store` (it keeps its tasks in `world.store`), `hold_events`, and `hold_many_leaves` (it
    holds with several leaves alive too).
    """

    known_features = frozenset({"store", "hold_events", "hold_many_leaves"})

    reaction_time: float = 60
    """The longest that the runtime takes to act on a wake, a control or a service's return, in seconds."""

    second_hold_backoff: tuple[float, float] = (4, 15)
    """The least and the most seconds from a second lost request to the next, when news is there at once."""

    pooled_connections: int = 0
    """How many idle connections to the daemon the runtime keeps on purpose."""

    @abstractmethod
    def supervise(self, task: Task) -> Awaitable[TaskOutcome] | TaskOutcome:
        """Run a new task to its end. If it neither completes nor ends unknown, raise."""

    @abstractmethod
    def resume(self, task: Task) -> Awaitable[TaskOutcome | None] | TaskOutcome | None:
        """After a restart, run the task on to its end. `None` means that there is nothing to resume."""

    @abstractmethod
    def tell(self, task_id: str, text: str) -> Awaitable[None] | None:
        """The owner writes to the task."""

    @abstractmethod
    def stop(self, task_id: str) -> Awaitable[None] | None:
        """The owner stops the task."""

    @abstractmethod
    def finalize(self, task_id: str) -> Awaitable[None] | None:
        """The owner wants the task to finish now."""

    def hold_events(self, task_id: str) -> Awaitable[list[HoldEvent]] | list[HoldEvent]:
        """Feature `hold_events`: what this incarnation has reported of the task's holds, oldest first."""
        raise NotImplementedError

    @classmethod
    def validate(cls) -> None:
        super().validate()
        if "hold_events" in cls.features and cls.hold_events is HoldDriver.hold_events:
            misuse("It declares the feature 'hold_events', but does not define hold_events().")
        cls.require_positive("reaction_time")
        if not _is_span(cls.second_hold_backoff):
            misuse(
                f"`second_hold_backoff` must be (least, most) above zero, not {cls.second_hold_backoff!r}."
            )
        if not isinstance(cls.pooled_connections, int) or cls.pooled_connections < 0:
            misuse(f"`pooled_connections` must be a count, not {cls.pooled_connections!r}.")


def _is_span(value: object) -> bool:
    match value:
        case [int() | float() as least, int() | float() as most]:
            return 0 < least <= most
    return False
