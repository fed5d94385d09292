"""Whoever has started a turn, and watches it: a screen, a callback, the client of a stream."""

from __future__ import annotations

from typing import Any, Literal, get_args

from .._clock.threads import Fenced
from .._kernel.fake import Blocking, Fake, Port, operation
from .._kernel.text import show
from .._kernel.verdicts import Misuse

Ending = Literal["completed", "failed", "cancelled", "paused"]


class Caller:
    """What ``run`` and ``ask`` are given under the feature ``events``. Pass on what the runtime shows::

        async def run(self, prompt, caller):
            async for event in self.agent.stream(prompt):
                if event.kind == "text":
                    await caller.text(event.delta)
            return event.answer

    Pass on all of it before ``run`` returns, and add nothing. Each method is a point, so it may be slow,
    raise, or never return: let the runtime deal with that. From plain code, call ``caller.sync.text(piece)``.
    """

    def __init__(self, port: Port, turn: int) -> None:
        self._port, self._turn = port, turn

    async def text(self, piece: str) -> None:
        """More text, which follows what has been shown."""
        await tell(self, "text", piece)

    async def retract(self) -> None:
        """The text of the model's current reply is taken back, with its calls that have no result."""
        await tell(self, "retract")

    async def call(self, id: str, name: str) -> None:
        """A call of a tool is shown."""
        await tell(self, "call", id, name)

    async def result(self, id: str) -> None:
        """That call is shown as over, whether it has worked, failed or been refused."""
        await tell(self, "result", id)

    async def end(self, how: Ending) -> None:
        """The runtime's own last event, if it has one. Only after ``"paused"`` may the turn go on."""
        await tell(self, "end", how)

    @property
    def sync(self) -> Any:
        """The same methods as plain functions."""
        return Blocking(self)


async def tell(caller: Caller, name: str, *arguments: Any) -> None:
    """Any operation of ``Callers``. The readers of protocols know more than an adapter is asked for."""
    await caller._port(name, caller._turn, *arguments)  # noqa: SLF001  (private so that adapters do not see it)


async def _unheard(operation: str, /, *args: Any, **kwargs: Any) -> None: ...


NOBODY = Caller(_unheard, -1)
"""For a request that is no turn, such as an intruder's."""


class Callers(Fake):
    """The callers of all turns. ``turn`` is the ``seq`` of the event at which ``run`` was called."""

    name = "caller"

    @classmethod
    def points(cls) -> list[str]:
        return [f"caller.{name}" for name in ("text", "retract", "call", "result", "end")]

    @classmethod
    def view(cls, port: Port) -> Any:
        return lambda turn: Caller(port, turn)

    def failure(self, point: str) -> Exception:
        return BrokenPipeError("the caller has gone")

    @operation(point=False)
    async def text(self, turn: int, piece: str) -> None:
        if not isinstance(piece, str):
            self._refuse(f"caller.text() takes a string, not {show(piece)}.")
        if piece:
            await self._pass("text", show(piece, 60), turn=turn, piece=piece)

    @operation(point=False)
    async def retract(self, turn: int, kept: int | None = None) -> None:
        """``kept`` is how many characters of the turn's text stay, where a protocol says so."""
        await self._pass("retract", "" if kept is None else f"to {kept} characters", turn=turn, kept=kept)

    @operation(point=False)
    async def call(self, turn: int, id: str, name: str) -> None:
        await self._pass("call", show(name, 60), turn=turn, id=str(id), name=str(name))

    @operation(point=False)
    async def result(self, turn: int, id: str) -> None:
        # An id may be random, and a timeline has to repeat.
        calls = self.world.journal.events("caller.call", where=lambda event: event.data["id"] == str(id))
        await self._pass("result", f"of {calls[-1].detail}" if calls else "of no call", turn=turn, id=str(id))

    @operation(point=False)
    async def end(self, turn: int, how: str) -> None:
        if how not in get_args(Ending):
            self._refuse(f"caller.end() takes one of {', '.join(get_args(Ending))}, not {show(how)}.")
        await self._pass("end", how, turn=turn, how=how)

    @operation(point=False)
    async def late_failure(self, turn: int) -> None:
        """A failure has followed the ending, in a protocol that allows that."""
        self.note("late_failure", turn=turn)

    @operation(point=False)
    async def breach(self, turn: int, rule: str, source: str, observed: str, is_fatal: bool) -> None:
        """The stream has broken a rule of its protocol."""
        facts = {"rule": rule, "source": source, "observed": observed, "is_fatal": is_fatal}
        self.note("breach", observed, turn=turn, **facts)

    async def _pass(self, what: str, detail: str, /, **data: Any) -> None:
        async def look() -> None: ...

        self.world.usage.count_arguments(data)
        await self.world.point(f"caller.{what}", look, detail=detail, data=data, failure=self.failure)

    def _refuse(self, message: str) -> None:
        """A runtime may swallow what its callback raises, so this ends the scenario instead."""
        self.world.abort(Misuse(message))
        raise Fenced
