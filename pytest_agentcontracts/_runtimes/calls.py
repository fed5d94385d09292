"""A contract's calls on the driver, and how they end."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from .._kernel.core import Core
from .._kernel.event import Event
from .._kernel.text import describe_error, duration, show
from .._kernel.verdicts import Misuse, Violation

T = TypeVar("T")

_UNSET: Any = None

BEHIND_IT = "because the application raised"
"""Begins the note on a client's error that tells what went wrong in the service."""


@dataclass(eq=False)
class Outcome(Generic[T]):
    """How a call on the runtime ended. ``await attempt(call)`` returns one.

    If ``returned`` is true, ``value`` is what it returned. Otherwise it raised ``error``, was ``cancelled``,
    or ``crashed`` with the runtime. ``event`` is the line of the timeline at which it ended, and
    ``str(outcome)`` is a phrase for a failure::

        check(outcome.returned, expected="the turn completes", observed=f"it {outcome}", at=outcome.event)
    """

    returned: bool = False
    value: T = _UNSET
    error: BaseException | None = None
    cancelled: bool = False
    crashed: bool = False
    event: Event = _UNSET

    def __str__(self) -> str:
        if self.returned:
            return f"returned {show(self.value)}"
        if self.crashed:
            return "died in a crash"
        if self.cancelled or not self.error:
            return "was cancelled"
        for note in getattr(self.error, "__notes__", ()):
            if note.startswith(BEHIND_IT):
                return f"raised {type(self.error).__name__}, {note}"
        return f"raised {describe_error(self.error)}"


@dataclass(frozen=True, eq=False)
class Job:
    """One of the driver's methods with its arguments, for whichever process runs the driver."""

    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Call(Generic[T]):
    """A call on the driver, such as ``runtime.run("Hi")``. It runs from the moment it is made.

    ``await call`` gives its value, and is a violation if it ends in any other way. ``await attempt(call)``
    gives its ``Outcome``, however it ends. Meanwhile ``done`` says whether it is over, ``cancel()`` stops it
    as a user would, and ``event`` is the line of the timeline at which it began. Reading ``outcome`` before
    it is ``done`` is an error.
    """

    def __init__(self, core: Core, job: Job, cancel: Callable[[Call[Any]], Event]) -> None:
        self.job, self.method = job, job.method
        self._core, self._cancel = core, cancel
        self.event: Event = _UNSET
        self._outcome: Outcome[T] | None = None

    @property
    def done(self) -> bool:
        return self._outcome is not None

    @property
    def outcome(self) -> Outcome[T]:
        if self._outcome is None:
            raise Misuse(f"{self.method}() has not ended yet: use `await attempt(call)`.")
        return self._outcome

    def end(self, outcome: Outcome[T]) -> None:
        self._outcome = outcome

    def cancel(self) -> Event:
        """Cancel it as the user would: by the driver's ``cancel``, or else by cancelling its task."""
        return self._cancel(self)

    async def wait(self) -> Outcome[T]:
        core = self._core
        while not self.done:
            left = core.quiet_since + core.horizon - core.clock.now
            if left < 1e-3:
                raise Violation(
                    f"{self.method}() ends",
                    f"it hangs: {duration(core.horizon)} passed, and it neither ended nor touched the world",
                    core.journal.last,
                    way="hangs",
                )
            await core.until(lambda: self.done, left)
        return self.outcome

    def __await__(self) -> Generator[Any, None, T]:
        return succeed(self).__await__()


@overload
def start(call: Call[T]) -> Call[T]: ...
@overload
def start(call: Awaitable[T] | T) -> Call[T]: ...
def start(call: object) -> Call[Any]:
    """Leave a call on the runtime running, and return its ``Call``.

    A call runs whether or not it is awaited, so this only says what you mean, to readers and to type
    checkers::

        turn = start(runtime.run("Hi"))
        await world.until(world.journal.tool_calls)
        turn.cancel()
        outcome = await attempt(turn)
    """
    if not isinstance(call, Call):
        raise Misuse(f"Expected a call on the runtime, such as runtime.run('Hi'), not {show(call)}.")
    return call


@overload
async def attempt(call: Call[T]) -> Outcome[T]: ...
@overload
async def attempt(call: Awaitable[T] | T) -> Outcome[T]: ...
async def attempt(call: object) -> Outcome[Any]:
    """Wait for a call on the runtime that may fail, and return its ``Outcome``.

    The runtime's exception is not raised, so use this in place of ``pytest.raises``::

        outcome = await attempt(runtime.run("Hi"))
        check(not outcome.returned, expected="the turn fails", observed=f"it {outcome}")

    A call that neither ends nor touches the world for twice the driver's ``max_wait`` is a violation.
    """
    return await start(call).wait()


@overload
async def succeed(call: Call[T]) -> T: ...
@overload
async def succeed(call: Awaitable[T] | T) -> T: ...
async def succeed(call: object) -> Any:
    """Wait for a call on the runtime that has to return, and return its value.

    If it raises, hangs, is cancelled or dies in a crash, the contract is violated. It is the same as awaiting
    the call, but a type checker accepts it for a method that may be plain or async::

        answer = await succeed(runtime.run("Hi"))
    """
    started = start(call)
    outcome = await started.wait()
    if not outcome.returned:
        raise Violation(f"{started.method}() completes", f"it {outcome}", outcome.event, way="failed")
    return outcome.value
