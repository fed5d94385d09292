"""Verbs: several guarded steps on a shared task, which an agent calls as one tool."""

import json
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, dataclass
from typing import Literal, Protocol

from .messages import Json
from .tools import Tool

_REFETCH = "The task has changed since you looked. Fetch it again before you act on it."


class Transaction(Protocol):
    async def exists(self, task: str, /) -> bool: ...

    async def step(self, task: str, step: str, agent: str, /) -> object | None:
        """The task after the step, or `None` if it is not in the state that the step needs."""

    async def after_commit(self, effect: str, task: str, /) -> None:
        """Have an outside effect fire if, and when, the writes so far are committed."""

    def savepoint(self) -> AbstractAsyncContextManager[None]:
        """A block whose writes and effects are undone if it raises."""


class Board(Protocol):
    def transaction(self) -> AbstractAsyncContextManager[Transaction]: ...


@dataclass(frozen=True)
class Result:
    status: Literal["done", "declined", "invalid_state"]
    hint: str = ""


class _Rejected(Exception):
    """Leaves the savepoint by the way that undoes it."""

    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass(frozen=True)
class Verb:
    name: str
    steps: tuple[str, ...]
    effect: str | None = None

    async def run(self, board: Board, task: str, agent: str) -> Result:
        async with board.transaction() as transaction:
            return await self.run_within(transaction, task, agent)

    async def run_within(self, transaction: Transaction, task: str, agent: str) -> Result:
        """All of the steps or none. The transaction's other writes stay either way."""
        if not await transaction.exists(task):
            return Result("invalid_state", _REFETCH)
        try:
            async with transaction.savepoint():
                await self._take_steps(transaction, task, agent)
        except _Rejected as rejection:
            return rejection.result
        return Result("done")

    async def _take_steps(self, transaction: Transaction, task: str, agent: str) -> None:
        """No check made earlier still holds: a rival can move the task before any step."""
        *leading, last = self.steps
        for step in leading:
            if await transaction.step(task, step, agent) is None:
                raise _Rejected(Result("invalid_state", _REFETCH))
        if await transaction.step(task, last, agent) is None:
            raise _Rejected(Result("declined"))  # the verb's own "no": fetching again would not help
        if self.effect:
            await transaction.after_commit(self.effect, task)

    def as_tool(self, board: Board, agent: str) -> Tool:
        """A rejection is a result that the model can act on, not an error."""

        async def call(arguments: Json) -> str:
            return json.dumps(asdict(await self.run(board, arguments["task"], agent)))

        parameters = {"type": "object", "properties": {"task": {"type": "string"}}, "required": ["task"]}
        return Tool(
            self.name, f"Do this to a task, as one action: {', '.join(self.steps)}.", parameters, call
        )
