"""The daemon that runs a task's delegates, its *leaves*."""

from dataclasses import dataclass
from itertools import count
from typing import Literal

from pytest_agentcontracts import Context, Fake, operation

LeafState = Literal["running", "succeeded", "released"]
WakeKind = Literal["succeeded", "attention", "progress"]


class DeadSocket(ConnectionError):
    """The daemon cannot be reached. That says nothing about its leaves."""


class Refused(PermissionError):
    """The daemon has answered, and the answer is no."""


@dataclass(frozen=True)
class Wake:
    """News from a leaf. Ids grow from 1."""

    id: int
    leaf: str
    kind: WakeKind
    news: str


class Delegates(Fake):
    """The daemon: `self.world.delegates` in an adapter, and `world[Delegates]` in a contract.

    `wait` gives the same wake again until the runtime marks it as used. It can do that with `ack`, or by
    storing the wake's id and passing it as `after`.
    """

    name = "delegates"
    errors = (DeadSocket, Refused)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.states: dict[str, LeafState] = {}
        self.connections: dict[int, int] = {}
        """The incarnation that holds each open connection. A broken one has to be closed too."""
        self._broken: set[int] = set()
        self._leaves: dict[str, tuple[str, ...]] = {}
        self._offered: list[Wake] = []
        self._connection_ids, self._wake_ids = count(1), count(1)

    # For the runtime

    @operation
    async def connect(self) -> int:
        connection = next(self._connection_ids)
        self.connections[connection] = self.caller
        return connection

    @operation
    async def close(self, connection: int) -> None:
        self.connections.pop(connection, None)

    @operation
    async def probe(self, connection: int, leaf: str) -> LeafState | None:
        """The leaf's state; `None` if the daemon does not know it."""
        self._use(connection)
        return self.states.get(leaf)

    @operation
    async def wait(
        self, connection: int, leaf: str, after: int = 0, timeout: float | None = None
    ) -> Wake | None:
        """The leaf's oldest unacknowledged wake with an id above `after`; `None` if the timeout passes."""

        def due() -> Wake | None:
            return next((wake for wake in self._offered if wake.leaf == leaf and wake.id > after), None)

        def gone() -> bool:
            return self.states.get(leaf) in (None, "released")

        await self.world.until(lambda: due() or gone() or not self._works(connection), timeout)
        self._use(connection)
        if gone():
            raise Refused(f"there is no leaf {leaf!r}")
        return due()

    @operation
    async def ack(self, connection: int, wake_id: int) -> None:
        """Durably mark a wake as used."""
        self._use(connection)
        self._offered = [wake for wake in self._offered if wake.id != wake_id]

    @operation
    async def release(self, connection: int, task_id: str) -> None:
        """End the task's leaves, whatever they are doing."""
        self._use(connection)
        for leaf in self._leaves.get(task_id, ()):
            self.states[leaf] = "released"

    # For contracts

    def spawn(self, task_id: str, leaves: tuple[str, ...], state: LeafState = "running") -> None:
        self.note("spawned", state=state).quiet = True
        self._leaves[task_id] = leaves
        self.states.update(dict.fromkeys(leaves, state))

    def wake(self, leaf: str, kind: WakeKind, news: str) -> None:
        self._offered.append(Wake(next(self._wake_ids), leaf, kind, news))
        if kind == "succeeded" and self.states[leaf] == "running":
            self.states[leaf] = "succeeded"
        self.note("wake", f"{leaf} ({kind}): {news}", leaf=leaf, kind=kind, news=news)

    def hang_up(self) -> None:
        """Break every open connection."""
        self._broken.update(self.connections)
        self.note("hang_up")

    def failure(self, point: str) -> Exception:
        return DeadSocket("the daemon's socket is dead")

    def crashed(self, incarnation: int) -> None:
        self.connections = {id: holder for id, holder in self.connections.items() if holder != incarnation}

    def _works(self, connection: int) -> bool:
        return connection in self.connections and connection not in self._broken

    def _use(self, connection: int) -> None:
        if not self._works(connection):
            raise DeadSocket(f"connection {connection} is dead")
