"""The adapter of a session host."""

from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from typing import Annotated

from annotated_types import MinLen

from pytest_agentcontracts import Driver, misuse

from .vocabulary import HostEvent, Prompt, Refused, Result

Id = Annotated[str, MinLen(1)]

_METHODS = {
    "uploads": ("begin", "append", "finish", "discard", "quota_in_use", "switch_session"),
    "references": ("find",),
    "capabilities": ("replay",),
}


class HostDriver(Driver):
    """Plays the host's clients, and the application that owns it.

    In `setup`, build the host from `world.settings`, on `world.engine`, `world.transport` and `world.store`.
    A client's request that the host declines raises `Refused`. Seven methods are required; the others
    belong to the feature that their docstring names.

    `store`: the host keeps its records in `world.store`, and not in `world.tmp_path`.
    `admission_deadline`: the host bounds the time from acceptance to start, less the time in the queue.
    `run_deadline`: it aborts a run that goes on, or stays silent, for as long.
    """

    known_features = frozenset({*_METHODS, "store", "admission_deadline", "run_deadline"})
    errors = (Refused,)

    reaction_time: float = 2.0
    """The longest that the host takes to act on what it has been told, in seconds."""
    chunk_size: int = 96 * 1024
    frame_limit: int = 256 * 1024
    upload_lease: float = 120.0
    sets_quota: bool = True
    """Whether the host can be given the quota of `world.settings`."""

    @abstractmethod
    def connect(self, connection: str) -> Awaitable[None] | None:
        """A client has opened this connection, and has sent nothing yet."""

    @abstractmethod
    def hello(
        self, connection: str, capabilities: tuple[str, ...]
    ) -> Awaitable[Sequence[str]] | Sequence[str]:
        """Greet the host. Gives the operations that it lists, under the names of this class's methods."""

    @abstractmethod
    def close(self, connection: str) -> Awaitable[None] | None:
        """The transport reports that the connection has closed."""

    @abstractmethod
    def prompt(self, connection: str, prompt: Prompt) -> Awaitable[Id] | Id:
        """Wait for the receipt, and give its id. Where a receipt has several ids, join them."""

    @abstractmethod
    def result(self, connection: str, prompt: str) -> Awaitable[Result | None] | Result | None:
        """None if the host does not know the id."""

    @abstractmethod
    def abort(self, connection: str) -> Awaitable[bool] | bool:
        """The user's stop button. True if the host says that a turn was running."""

    @abstractmethod
    def stop(self) -> Awaitable[None] | None:
        """Shut the host down, but not its process. Raise if the host says that it failed."""

    def find(self, connection: str, reference: str) -> Awaitable[Result | None] | Result | None:
        """`references`: the result of the prompt that had this client reference."""
        raise NotImplementedError

    def replay(
        self, connection: str, capabilities: tuple[str, ...]
    ) -> Awaitable[Sequence[HostEvent]] | Sequence[HostEvent]:
        """`capabilities`: ask for the session's past events."""
        raise NotImplementedError

    def begin(self, connection: str, media_type: str, size: int, sha256: str) -> Awaitable[Id] | Id:
        """`uploads`: open an upload, and give its id. `sha256` is in hex."""
        raise NotImplementedError

    def append(self, connection: str, upload: str, offset: int, chunk: bytes) -> Awaitable[None] | None:
        """`uploads`: `offset` is a multiple of `chunk_size`, so dividing gives a sequence number."""
        raise NotImplementedError

    def finish(self, connection: str, upload: str) -> Awaitable[None] | None:
        """`uploads`: all chunks have been sent."""
        raise NotImplementedError

    def discard(self, connection: str, upload: str) -> Awaitable[None] | None:
        """`uploads`: the client no longer wants it."""
        raise NotImplementedError

    def quota_in_use(self) -> Awaitable[int] | int:
        """`uploads`: the bytes that count against the process's quota: each image's own, or more.

        Read the counter itself: this is called while the host waits for a write, and after its stop.
        """
        raise NotImplementedError

    def switch_session(self) -> Awaitable[None] | None:
        """`uploads`: replace the session, stopped or not, with a new one in the same process."""
        raise NotImplementedError

    @classmethod
    def validate(cls) -> None:
        super().validate()
        cls.require_positive("reaction_time", "chunk_size", "frame_limit", "upload_lease")
        if cls.upload_lease < 10 * cls.reaction_time:
            misuse("Uploads would expire mid-contract: keep `reaction_time` within `upload_lease` / 10.")
        for feature in sorted(_METHODS.keys() & set(cls.features)):
            missing = [
                f"{name}()" for name in _METHODS[feature] if getattr(cls, name) is getattr(HostDriver, name)
            ]
            if missing:
                misuse(f"It declares the feature {feature!r}, but does not define {', '.join(missing)}.")
