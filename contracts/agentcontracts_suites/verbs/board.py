"""A shared task board, with the transactions of a database that reads committed data and locks rows."""

from dataclasses import dataclass, field, replace
from itertools import count

from pytest_agentcontracts import Context, Fake, operation


class BoardError(OSError):
    """The board failed, or was asked about a transaction or a savepoint that is not open."""


@dataclass(frozen=True)
class BoardTask:
    """A task on the board. `owner` has taken `steps` so far. `blocked` means that the rival has moved it."""

    id: str
    steps: tuple[str, ...] = ()
    owner: str | None = None
    blocked: bool = False


@dataclass(frozen=True)
class _Write:
    task: str
    steps: tuple[str, ...]
    owner: str | None


@dataclass(frozen=True)
class _Effect:
    name: str
    task: str


@dataclass
class _Transaction:
    incarnation: int
    pending: list[_Write | _Effect] = field(default_factory=list)
    savepoints: dict[int, int] = field(default_factory=dict)
    """How much was pending at each savepoint."""

    def writes(self, task: str) -> list[_Write]:
        return [entry for entry in self.pending if isinstance(entry, _Write) and entry.task == task]


class Board(Fake):
    """The task board: `self.world.board` in an adapter, and `world[Board]` in a contract.

    Outside a transaction (`tx=None`) a write takes effect at once. A write waits while another transaction
    has an uncommitted one on the same task. The rival does not wait for that lock, because it stands for
    anything that can change a guard's answer without touching the locked row.
    """

    name = "board"
    errors = (BoardError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.tasks: dict[str, BoardTask] = {}
        """What is committed."""
        self._lifecycles: dict[str, tuple[str, ...]] = {}
        self._open: dict[int, _Transaction] = {}
        self._ids = count(1)

    # For the runtime

    @operation
    async def fetch(self, task: str, tx: int | None = None) -> BoardTask | None:
        """The task as this transaction sees it; `None` if it is gone."""
        return self._seen(task, tx)

    @operation
    async def step(self, task: str, step: str, agent: str, tx: int | None = None) -> BoardTask | None:
        """Take a step. `None` if the task is gone, blocked, another agent's, or due for another step."""
        found = await self._lock(task, tx)
        if found is None or found.blocked or found.owner not in (None, agent):
            return None
        steps = (*found.steps, step)
        if steps != self._lifecycles[task][: len(steps)]:
            return None
        self._do(_Write(task, steps, agent), tx)
        return self._seen(task, tx)

    @operation
    async def undo(self, task: str, step: str, agent: str, tx: int | None = None) -> None:
        """For runtimes that compensate: take back this agent's step, if it is the task's latest."""
        found = await self._lock(task, tx)
        if found is not None and found.owner == agent and found.steps[-1] == step:
            self._do(_Write(task, found.steps[:-1], agent if found.steps[:-1] else None), tx)

    @operation
    async def fire(self, effect: str, task: str) -> None:
        """Have an outside effect now. Nothing takes it back."""
        self._do(_Effect(effect, task), None)

    @operation
    async def after_commit(self, effect: str, task: str, tx: int) -> None:
        """Have an outside effect when the transaction commits. A rollback drops it."""
        self._do(_Effect(effect, task), tx)

    @operation
    async def begin(self) -> int:
        tx = next(self._ids)
        self._open[tx] = _Transaction(self.caller)
        return tx

    @operation
    async def commit(self, tx: int) -> None:
        pending = self._transaction(tx).pending
        del self._open[tx]
        for entry in sorted(pending, key=lambda entry: isinstance(entry, _Effect)):
            self._do(entry, None)

    @operation
    async def rollback(self, tx: int) -> None:
        """Harmless on a transaction that has ended."""
        self._open.pop(tx, None)

    @operation
    async def savepoint(self, tx: int) -> int:
        transaction, savepoint = self._transaction(tx), next(self._ids)
        transaction.savepoints[savepoint] = len(transaction.pending)
        return savepoint

    @operation
    async def rollback_to(self, tx: int, savepoint: int) -> None:
        """Undo what followed the savepoint, which stays open."""
        transaction = self._unwind(tx, savepoint)
        del transaction.pending[transaction.savepoints[savepoint] :]

    @operation
    async def release(self, tx: int, savepoint: int) -> None:
        """Forget the savepoint, and keep what followed it."""
        del self._unwind(tx, savepoint).savepoints[savepoint]

    # For contracts

    def add(self, task: str, steps: tuple[str, ...]) -> None:
        """Add a task, which allows these steps in this order."""
        self.tasks[task], self._lifecycles[task] = BoardTask(task), tuple(steps)

    def block(self, task: str) -> None:
        self.tasks[task] = replace(self.tasks[task], blocked=True)
        self.note("rival", f"blocks {task}")

    def unblock(self, task: str) -> None:
        self.tasks[task] = replace(self.tasks[task], blocked=False)
        self.note("rival", f"moves {task} back")

    def delete(self, task: str) -> None:
        del self.tasks[task]
        self.note("rival", f"deletes {task}")

    def is_locked(self, task: str, but: int | None = None) -> bool:
        return any(other.writes(task) for tx, other in self._open.items() if tx != but)

    def failure(self, point: str) -> Exception:
        return BoardError(f"{point} failed")

    def crashed(self, incarnation: int) -> None:
        self._open = {tx: other for tx, other in self._open.items() if other.incarnation != incarnation}

    async def _lock(self, task: str, tx: int | None) -> BoardTask | None:
        while self.is_locked(task, but=tx):
            await self.world.until(lambda: not self.is_locked(task, but=tx))
        return self._seen(task, tx)

    def _seen(self, task: str, tx: int | None) -> BoardTask | None:
        found = self.tasks.get(task)
        writes = [] if tx is None else self._transaction(tx).writes(task)
        return replace(found, steps=writes[-1].steps, owner=writes[-1].owner) if found and writes else found

    def _do(self, entry: _Write | _Effect, tx: int | None) -> None:
        if tx is not None:
            self._transaction(tx).pending.append(entry)
        elif isinstance(entry, _Effect):
            self.note("effect", f"{entry.name} fires", effect=entry.name, task=self.tasks.get(entry.task))
        elif entry.task in self.tasks:
            self.tasks[entry.task] = replace(self.tasks[entry.task], steps=entry.steps, owner=entry.owner)

    def _transaction(self, tx: int) -> _Transaction:
        if tx not in self._open:
            raise BoardError(f"transaction {tx} is not open")
        return self._open[tx]

    def _unwind(self, tx: int, savepoint: int) -> _Transaction:
        """Forget the savepoints inside this one."""
        transaction = self._transaction(tx)
        if savepoint not in transaction.savepoints:
            raise BoardError(f"savepoint {savepoint} is not open")
        transaction.savepoints = {id: at for id, at in transaction.savepoints.items() if id <= savepoint}
        return transaction
