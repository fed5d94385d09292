"""A point: the one place where an operation meets the fence, the journal and the faults."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._clock.threads import Fenced
from .faults import Fault, Rule
from .journal import Event
from .verdicts import Violation

if TYPE_CHECKING:
    from .._engine.world import World


class Passage:
    """One operation on its way through a point."""

    def __init__(
        self, world: World, event: Event, failure: Callable[[str], Exception], timeout: float | None
    ) -> None:
        self._world, self._event, self._failure = world, event, failure
        self._deadline = None if timeout is None else event.time + timeout

    async def run(self, effect: Callable[[], Awaitable[Any]], rules: Sequence[Rule]) -> Any:
        event = self._event
        if rules:
            event.fault = rules[0].fault
        try:
            for rule in rules:
                if rule.fault.kind == "answer":
                    event.result = rule.fault.value
                    return event.result
                if not rule.fault.after:
                    await self._suffer(rule)
            event.result = await effect()
            event.applied = True
            for rule in rules:
                if rule.fault.after:
                    await self._suffer(rule)
        except BaseException as error:
            if self._world.verdict_at is None and not isinstance(error, Fenced):  # else it was our doing
                event.error = error
            raise
        finally:
            event.ended = self._world.clock.now
        return event.result

    async def _suffer(self, rule: Rule) -> None:
        fault = rule.fault
        match fault.kind:
            case "fail":
                raise _fresh(fault.value) if fault.value else self._failure(self._event.point)
            case "delay":
                await self._delay(fault)
            case "hang":
                await self._wait(lambda: False)
            case "hold":
                await self._wait(lambda: not rule.holds(self._event))
            case "crash":
                self._world.crash()
                raise Fenced
            case "meanwhile":
                fault.value()
                self._world.admit()

    async def _delay(self, fault: Fault) -> None:
        self._world.expect_silence(fault.value)
        try:
            await self._wait(lambda: False, fault.value)
        except asyncio.CancelledError as error:
            if isinstance(error, Fenced) or not fault.deaf:
                raise

    async def _wait(self, over: Callable[[], bool], seconds: float | None = None) -> None:
        left = None if self._deadline is None else self._deadline - self._world.now
        if left is None or (seconds is not None and seconds <= left):
            if not await self._world.until(over, seconds) and seconds is None:
                # Only a plain test gets here: its own thread waits no longer than the horizon.
                self._world.abort(Violation("the call is given up", "it waits for ever", self._event))
                raise Fenced
        elif not await self._world.until(over, left):
            raise TimeoutError("the client's timeout passed")


def _fresh(error: Exception) -> Exception:
    """A scripted error may strike in many scenarios, and must not gather their tracebacks."""
    try:
        return copy.copy(error)
    except Exception:
        return error.with_traceback(None)
