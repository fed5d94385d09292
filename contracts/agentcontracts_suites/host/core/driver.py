"""The adapter of a host that is judged from outside."""

from abc import abstractmethod
from collections.abc import Awaitable

from pytest_agentcontracts import ModelDriver

from ..driver import Id
from ..vocabulary import Refused, Result


class HostCoreDriver(ModelDriver):
    """Plays a client of a server that takes a prompt now and has its answer later, as an A2A server does.

    In `setup`, start the server with `world.provider` as its model. Give it `world.tools` if it can take
    tools: the contracts about a tool's effect are unsupported without them. A restart needs no method. The
    harness kills the server, and calls `setup` on a new driver.

    The feature `durable` says that a prompt's id and its result outlive a restart. Keep them in
    `world.tmp_path` or `world.store`. With `replicas`, two servers run on that storage at once, and any
    call may go to either. Define `shutdown` to have deploys judged.
    """

    known_features = frozenset({"durable", "replicas"})
    errors = (Refused,)

    reaction_time: float = 5.0
    """The longest that the host takes to act on a cancel, in seconds."""

    @abstractmethod
    def submit(self, text: str) -> Awaitable[Id] | Id:
        """Send a prompt, and give its id without waiting for its end.

        A host that takes one prompt at a time raises `Refused("busy")` while it has another.
        """

    @abstractmethod
    def status(self, prompt: str) -> Awaitable[Result | None] | Result | None:
        """The prompt's state, with its answer in `text`. None if the host does not know the id."""

    @abstractmethod
    def cancel(self, prompt: str) -> Awaitable[None] | None:
        """Ask for this prompt to be cancelled. Raise `Refused("conflict")` if the host declines."""

    @classmethod
    def validate(cls) -> None:
        super().validate()
        cls.require_positive("reaction_time")
