"""Work that an agent does on its own, and its owner's means of watching and steering it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Task:
    """`leaves` names the task's delegates. A `supervisor` has nothing to do but look after them."""

    id: str
    prompt: str
    leaves: tuple[str, ...] = ()
    supervisor: bool = True
    max_rounds: int = 12


@dataclass(frozen=True)
class Outcome:
    """`recovered` warns that a request of unknown fate was sent again, and may have been billed twice."""

    status: Literal["completed", "ended_unknown"]
    text: str = ""
    recovered: bool = False


@dataclass(frozen=True)
class HoldEvent:
    task: str
    kind: Literal["entered", "resumed", "ended"]
    cycle: int = 0
    reason: str = ""


@dataclass(frozen=True)
class Owner:
    """Where progress notes and events go."""

    notify: Callable[[str], Awaitable[None]]
    on_event: Callable[[HoldEvent], None] = lambda event: None


@dataclass
class Controls:
    """What the owner has asked of a task. It is state, not a signal, so none is missed between waits."""

    messages: list[str] = field(default_factory=list)
    stopped: bool = False
    finalizing: bool = False
    _touched: asyncio.Event = field(default_factory=asyncio.Event)

    def tell(self, text: str) -> None:
        if not text.strip():
            raise ValueError("The message is empty.")
        self.messages.append(text)
        self._touched.set()

    def stop(self) -> None:
        self.stopped = True
        self._touched.set()

    def finalize(self) -> None:
        self.finalizing = True
        self.tell("Give your final answer now.")

    async def wait(self) -> None:
        """Return once there is something to act on."""
        while not (self.messages or self.stopped):
            self._touched.clear()
            await self._touched.wait()
